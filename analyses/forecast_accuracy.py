"""PBIEClassifier against its peers: the accuracy tables of docs/benchmarks.md.

python analyses/forecast_accuracy.py DATA_FOLDER [--seeds 30] [--only simulated ...]
"""

import argparse

import numpy as np
import pandas as pd
from forecast_peers import (
    EXPERTS,
    UNSEEN_TABLES,
    classification_tables,
    covered,
    expert_table,
    forward_split,
    load_tables,
    ours,
    peer_forecasts,
    random_split,
    show,
    simulated_expert,
)

from pbie_bayes import backtest
from pbie_bayes.datasets import make_pbie_data


def squared_errors(train, y, test, truth, **options):
    forecasts = peer_forecasts(train, y, test, **options)
    forecasts["ours"] = ours(train).fit(train, y).predict_proba(test)[:, 1]
    return {name: np.mean((p - truth) ** 2) for name, p in forecasts.items()}


def against_best(errors):
    mean = pd.DataFrame(errors).mean()
    best = mean.drop("ours").idxmin()
    return f"{mean['ours']:.4f} | {mean[best]:.4f} ({best}) | {mean['ours'] / mean[best]:.3f}"


def simulated(folder, seeds):
    def row(expert):
        errors, alone, held = [], [], []
        for seed in seeds:
            data, new = simulated_expert(expert, seed, 10_000)
            errors.append(squared_errors(data.X, data.y, new.X, new.p_true))
            deaf = ours(data.X, use_intuition=False).fit(data.X, data.y)
            alone.append(np.mean((deaf.predict_proba(new.X)[:, 1] - new.p_true) ** 2))
            held.append(covered(ours(data.X).fit(data.X, data.y), new.take(np.arange(2_000))))
        own = np.mean([e["ours"] for e in errors]) / np.mean(alone)
        return f"{expert or 'none'} | {against_best(errors)} | {own:.3f} | {np.mean(held):.1%}"

    header = "Expert | Excess Brier | Best peer | Ratio | Ratio to own, no expert | 95% covers"
    show(header, map(row, (None, *EXPERTS)))


def experts(folder, seeds):
    def row(name, n, split):
        X, y = expert_table(folder, name)
        errors = [squared_errors(*split(X, y, n, seed)) for seed in seeds]
        return f"{name} | {n:,}, {split.__name__.removesuffix('_split')} | {against_best(errors)}"

    runs = [("support2", 160, random_split), ("support2", 1000, random_split)]
    runs += [(name, 160, how) for name in ("ufc", "rain") for how in (random_split, forward_split)]
    show("Table | Training rows | Brier | Best peer | Ratio", (row(*run) for run in runs))


def tables(folder, seeds):
    def rows(named):
        ratios = []
        for name, (X, y) in named.items():
            errors = [squared_errors(*random_split(X, y, 160, s), forest=True) for s in seeds]
            mean = pd.DataFrame(errors).mean()
            ratios.append(mean["ours"] / mean[["tuned logistic", "random forest"]].to_numpy())
            yield f"{name} | {mean['ours']:.4f} | {ratios[-1][0]:.3f} | {ratios[-1][1]:.3f}"
        logistic, forest = np.exp(np.log(ratios).mean(axis=0))
        yield f"**geometric mean** | | **{logistic:.3f}** | **{forest:.3f}**"

    for named in (classification_tables(folder), load_tables(UNSEEN_TABLES)):
        show("Table | Brier | Ratio to tuned logistic | Ratio to random forest", rows(named))


def drift(folder, seeds):
    def simulated_row(kind):
        errors = np.zeros(2)
        for seed in seeds:
            data = make_pbie_data(1000, expert=None, drift=kind, random_state=seed)
            new = data.fresh(10_000, seed)
            for k, half_life in enumerate(("auto", None)):
                model = ours(data.X, half_life=half_life).fit(data.X, data.y)
                errors[k] += np.mean((model.predict_proba(new.X)[:, 1] - new.p_true) ** 2)
        return f"{kind or 'no drift'}, excess Brier", *errors / len(seeds)

    def real_row(name):
        X, y = expert_table(folder, name)
        scores = (float(backtest(ours(X, half_life=h), X, y).brier) for h in ("auto", None))
        return f"{name}, backtested Brier", *scores

    found = [*map(simulated_row, ("rotation", "jump", None)), *map(real_row, ("elec2", "weather"))]
    rows = (f"{name} | {auto:.4f} | {off:.4f} | {auto / off:.3f}" for name, auto, off in found)
    show("Data | Chosen half-life | No decay | Ratio", rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (simulated, experts, tables, drift)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    for name in args.only:
        parts[name](args.folder, range(args.seeds))
