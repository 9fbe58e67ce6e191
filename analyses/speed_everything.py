"""Time every public function and every command, at the usual size and beyond.

python analyses/speed_everything.py [--quick] [--only functions|commands]

The table is simulated here, with text, gaps, dates and correlated features: nothing was tuned on
it. Functions are timed warm, as the best of a few runs. Commands are timed as new processes.
speed_reading.py times `read_table`.
"""

import argparse
import copy
import subprocess
import sys
import tempfile
import timeit
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from forecast_peers import encode, tuned_logistic
from quantile_forest import RandomForestQuantileRegressor
from scipy.special import expit
from sklearn import calibration
from sklearn import metrics as peer_metrics
from sklearn.linear_model import LogisticRegression

import pbie_bayes as pb
from pbie_bayes import metrics
from pbie_bayes.checks import evaluate_forecaster
from pbie_bayes.report import write_report

ROLES = {"time_column": "day", "expert_column": "expert"}
ROLE_OPTIONS = ["--outcome", "event", "--time", "day", "--expert", "expert"]


def table(n):
    rng = np.random.default_rng(n)
    numbers = rng.normal(size=(n, 10)) + rng.normal(size=(n, 1))
    log_odds = numbers @ rng.normal(0, 0.4, 10) + np.abs(numbers[:, 0]) - 1
    rows = pd.DataFrame(numbers.round(4)).add_prefix("x")
    return rows.assign(
        x9=rows["x9"].mask(rng.random(n) < 0.1),
        region=rng.choice(["north", "south", "east", "west"], n),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 999, n)), "D"),
        expert=expit(log_odds + rng.normal(size=n)).round(2),
        event=1 * (rng.random(n) < expit(log_odds)),
        amount=rng.gamma(3, np.exp(numbers[:, 0] / 3)).round(3),
    )


def seconds(work):
    """The best of as many runs as fit in about a second, after one that is not counted."""
    first = timeit.timeit(work, number=1)
    return min(timeit.repeat(work, number=1, repeat=int(np.clip(1 / first, 1, 30))))


def shown(time):
    return f"{1e3 * time:.3g} ms" if time < 1 else f"{time:.3g} s"


def forecasters(rows, folder):
    X, y = rows.drop(columns=["event", "amount"]), rows["event"]
    new = X.drop(columns="day")
    plain = encode(*[X.drop(columns="day")] * 2)[0]
    tuned, simple = tuned_logistic(), LogisticRegression()
    default, published = pb.PBIEClassifier(**ROLES), pb.PublishedPBIEClassifier(**ROLES)
    base = pb.TimeDecayLogisticRegression()
    yield "`PBIEClassifier.fit`", lambda: default.fit(X, y), lambda: tuned.fit(plain, y)
    yield "`.predict_proba`", lambda: default.predict_proba(new), None
    yield "`.predict_proba`, one row", lambda: default.predict_proba(new[:1]), None
    yield "`.predict_interval`", lambda: default.predict_interval(new), None
    yield "`.explain`", lambda: default.explain(new), None
    yield "`.effects`", lambda: default.effects(new), None
    later = X[-20:].assign(day=X["day"].max() + pd.Timedelta(days=1))
    yield (
        "`.partial_fit`, 20 rows, with a copy",
        lambda: copy.deepcopy(default).partial_fit(later, y[-20:]),
        None,
    )
    sites = X.assign(site=np.arange(len(X)) % (len(X) // 10))
    grouped = pb.PBIEClassifier(**ROLES, group_column="site")
    yield "`.fit`, groups of ten", lambda: grouped.fit(sites, y), None
    yield "`PublishedPBIEClassifier.fit`", lambda: published.fit(X, y), None
    yield "`.predict_interval` (phase 7)", lambda: published.predict_interval(new), None
    yield (
        "`TimeDecayLogisticRegression.fit`",
        lambda: base.fit(plain, y),
        lambda: simple.fit(plain, y),
    )
    yield "`backtest`, 20 origins", lambda: pb.backtest(default, X, y), None
    file, pickled = folder / "model.nc", folder / "model.joblib"
    yield "`save` a model", lambda: pb.save(default, file), lambda: joblib.dump(default, pickled)
    yield "`load` a model", lambda: pb.load(file), lambda: joblib.load(pickled)
    result = evaluate_forecaster(default, X, y)[1]
    yield "`save` a result", lambda: pb.save(result, folder / "result.nc"), None
    yield "`load` a result", lambda: pb.load(folder / "result.nc"), None
    yield "`write_report`", lambda: write_report(result, folder / "report.html"), None


def regressors(rows, folder):
    x, X, y = rows[["x0"]], rows[[f"x{j}" for j in range(9)]], rows["amount"]
    one, bagged = pb.BinningRegressor(), pb.BaggedBinningRegressor()
    forest, tails = RandomForestQuantileRegressor(min_samples_leaf=5), [0.05, 0.95]
    grid = np.linspace(0, 10, 20)
    yield "`BinningRegressor.fit`", lambda: one.fit(x, y), None
    yield "`.predict_interval`", lambda: one.predict_interval(x), None
    yield "`.predict_venn_band`, 20 points", lambda: one.predict_venn_band(x, grid), None
    yield "`BaggedBinningRegressor.fit`", lambda: bagged.fit(x, y), lambda: forest.fit(x, y)
    for name, new in (("", x), (", one row", x[:1])):
        yield (
            f"`.predict_interval`{name}",
            lambda new=new: bagged.predict_interval(new),
            lambda new=new: forest.predict(new, tails),
        )
    yield (
        "`.predict_quantiles`",
        lambda: bagged.predict_quantiles(x, tails),
        lambda: forest.predict(x, tails),
    )
    yield "`.predict_cdf`, 20 points", lambda: bagged.predict_cdf(x, grid), None
    yield "`.predict_p`", lambda: bagged.predict_p(x, y), None
    yield "`.predict_set`", lambda: bagged.predict_set(x), None
    yield "`.fit`, nine features", lambda: bagged.fit(X, y), lambda: forest.fit(X, y)
    yield (
        "`.predict_interval`, nine features",
        lambda: bagged.predict_interval(X),
        lambda: forest.predict(X, tails),
    )
    for role, column in (("group", "expert"), ("time", "day"), ("strata", "region")):
        model = pb.BaggedBinningRegressor(**{f"{role}_column": column})
        wider = rows[[*X, column]]
        yield f"`.fit`, `{role}_column`", lambda m=model, t=wider: m.fit(t, y), None
    later = rows.tail(20).assign(x0=rows["x0"] + 0.01)
    yield (
        "`.partial_fit`, 20 rows, with a copy",
        lambda: copy.deepcopy(bagged).partial_fit(later[X.columns], later["amount"]),
        None,
    )


def scores(rows, folder):
    y, p = rows["event"].to_numpy(), rows["expert"].to_numpy()
    for ours, theirs in (
        (metrics.brier_score, peer_metrics.brier_score_loss),
        (metrics.log_loss, peer_metrics.log_loss),
        (metrics.auroc, peer_metrics.roc_auc_score),
        (metrics.expected_calibration_error, calibration.calibration_curve),
        (metrics.reliability_table, None),
        (metrics.isotonic_decomposition, None),
        (metrics.score_forecasts, None),
    ):
        yield f"`{ours.__name__}`", lambda f=ours: f(y, p), theirs and (lambda f=theirs: f(y, p))


def checks(rows, folder):
    X, y, model = rows.drop(columns=["event", "amount"]), rows["event"], pb.PBIEClassifier(**ROLES)
    yield "`crosscheck`", lambda: pb.crosscheck(model, X, y), None
    yield "`check_propositions`", lambda: pb.check_propositions(model, X, y), None


def functions(sizes, folder):
    print("| Call |", " | ".join(f"{n:,} rows" for n in sizes), f"|\n|---|{'---|' * len(sizes)}")
    for area in (forecasters, regressors, scores, checks):
        runs = sizes[:2] if area is checks else sizes
        for calls in zip(*(area(table(n), folder / str(n)) for n in runs), strict=True):
            cells = [""] * len(sizes)
            for k, (_, ours, theirs) in enumerate(calls):
                time = seconds(ours)
                cells[k] = shown(time) + (f" ({seconds(theirs) / time:.2g}×)" if theirs else "")
            print(f"| {calls[0][0]} |", " | ".join(cells), "|", flush=True)


def commands(sizes, folder):
    def run(*words):
        command = [Path(sys.executable).with_name("pbie"), *words]
        return shown(
            timeit.timeit(
                lambda: subprocess.run(command, check=True, capture_output=True), number=1
            )
        )

    def lines(n):
        file, out = folder / f"{n}.csv", folder / str(n)
        rows, later = table(n).drop(columns="amount"), folder / "later.csv"
        rows.to_csv(file, index=False)
        rows.tail(20).assign(day=rows["day"].max() + pd.Timedelta(days=1)).to_csv(
            later, index=False
        )
        return {
            "--help": run("--help"),
            "forecast": run("forecast", file, *ROLE_OPTIONS, "--out", out),
            "predict": run("predict", out / "model.nc", file, "--out", out / "new"),
            "update": run("update", out / "model.nc", later, "--out", out / "update"),
            "report": run("report", out / "result.nc"),
            "intervals": run("intervals", file, "--x", "x0", "--y", "x1", "--out", out),
            "crosscheck": run("crosscheck", file, *ROLE_OPTIONS, "--out", out),
        }

    lines(100)  # compiles, and fills the disk cache
    timed = [lines(n) for n in sizes]
    print(
        "\n| Command |", " | ".join(f"{n:,} rows" for n in sizes), f"|\n|---|{'---|' * len(sizes)}"
    )
    for name in timed[0]:
        print(f"| `pbie {name}` |", " | ".join(times[name] for times in timed), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="the smallest size only")
    parser.add_argument("--only", choices=["functions", "commands"])
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    sizes = [200] if args.quick else [200, 2_000, 20_000]
    with tempfile.TemporaryDirectory() as scratch:
        for n in sizes:
            (Path(scratch) / str(n)).mkdir()
        for part in (functions, commands):
            if args.only in (None, part.__name__):
                part(sizes, Path(scratch))
