"""The time to predict one row and learn it, beside a refit and beside MAPIE's step.

python analyses/speed_online.py [--million]

`--million` also streams a million rows, which takes some minutes.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from online_peers import fit_mapie, mapie_step
from scipy.special import expit
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

from pbie_bayes import BaggedBinningRegressor, PBIEClassifier, TimeDecayLogisticRegression, save
from pbie_bayes.datasets import make_pbie_data

ROWS = 2_000
clock = time.process_time


def per_step(model, predict, X, y, rows):
    """Seconds to predict a row and learn it. The rows span a refit, which is so shared out."""
    single = [X[i : i + 1] for i in rows]
    begun = clock()
    for i, row in zip(rows, single, strict=True):
        predict(row)
        model.partial_fit(row, y[i : i + 1])
    return (clock() - begun) / len(rows)


def seconds(function, repeats):
    times = []
    for _ in range(repeats):
        begun = clock()
        function()
        times.append(clock() - begun)
    return min(times)


def show(work, own, peer, other):
    print(
        f"| {work} | {1e3 * own:.2f} ms | {peer}: {1e3 * other:.1f} ms | {other / own:.1f} |",
        flush=True,
    )


def forecasters():
    for expert in (None, "specification"):
        data = make_pbie_data(
            ROWS + 301, expert=expert, n_features=10, drift="rotation", random_state=0
        )
        X, y = data.X, data.y
        models = [PBIEClassifier(time_column="time", expert_column=expert and "expert")]
        models += [] if expert else [TimeDecayLogisticRegression(half_life=100, time_column="time")]
        for model in models:
            refit = seconds(lambda: model.fit(X[:ROWS], y[:ROWS]), 3)  # noqa: B023
            per_step(model, model.predict_proba, X, y, [ROWS])
            step = per_step(model, model.predict_proba, X, y, range(ROWS + 1, len(y)))
            show(
                f"`{type(model).__name__}`{', with an expert' * bool(expert)}",
                step,
                "a refit",
                refit,
            )


def intervals():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((ROWS + 601, 3))
    y = X @ [1, -1, 0.5] + 0.1 * rng.standard_normal(len(X)).cumsum() + rng.standard_normal(len(X))
    model = BaggedBinningRegressor().fit(X[:ROWS], y[:ROWS])
    per_step(model, model.predict_interval, X, y, [ROWS])
    step = per_step(model, model.predict_interval, X, y, range(ROWS + 1, len(y)))
    for name, base in (
        ("a linear model", LinearRegression()),
        ("a forest", RandomForestRegressor(50)),
    ):
        peer = fit_mapie(base, X[: ROWS // 4], y[: ROWS // 4])
        other = seconds(lambda: mapie_step(peer, X[-1:], y[-1:]), 10)  # noqa: B023
        show("`BaggedBinningRegressor`", step, f"MAPIE round {name}", other)


def million():
    print("\n| Model | Rows learned | Per row, in batches of 2,000 | One row alone | Saved model |")
    print("|---|---|---|---|---|")
    rng = np.random.default_rng(0)
    X = np.c_[rng.standard_normal((1_000_100, 3)), np.arange(1_000_100)]
    signal = X[:, 0] * np.cos(X[:, 3] / 2e4) + X[:, 1]
    for model, y in (
        (PBIEClassifier(time_column=3), rng.random(len(X)) < expit(signal)),
        (BaggedBinningRegressor(time_column=3), rng.normal(signal)),
    ):
        model.fit(X[:ROWS], y[:ROWS])
        start = ROWS
        for stop in (10_000, 100_000, 1_000_000):
            begun = clock()
            for i in range(start, stop, 2_000):
                model.partial_fit(X[i : min(i + 2_000, stop)], y[i : min(i + 2_000, stop)])
            batched, start = (clock() - begun) / (stop - start), stop + 100
            alone = per_step(model, model.predict, X, y, range(stop, start))
            with tempfile.TemporaryDirectory() as folder:
                save(model, path := Path(folder) / "model.nc")
                size = path.stat().st_size
            figures = f"{1e6 * batched:.0f} µs | {1e3 * alone:.2f} ms | {size / 1e3:,.0f} kB"
            print(f"| `{type(model).__name__}` | {stop:,} | {figures} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--million", action="store_true")
    args = parser.parse_args()
    print("| Predict one row and learn it | Ours | Peer | Times faster |\n|---|---|---|---|")
    forecasters()
    intervals()
    if args.million:
        million()
