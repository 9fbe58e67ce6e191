"""The bagged regressor with nine features, side by side with the quantile forest and CatBoost.

python analyses/speed_intervals.py

Every library has its default threads. Times are the best of several runs.
"""

import timeit

import numpy as np
from interval_peers import TAILS, catboost
from quantile_forest import RandomForestQuantileRegressor

from pbie_bayes import BaggedBinningRegressor


def table(n):
    """Training rows, their responses, and as many new rows."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2 * n, 9))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + np.abs(X[:, 2]) + rng.normal(0, 0.5, 2 * n)
    return X[:n], y[:n], X[n:]


def race(work, ours, name, peer, repeats):
    mine, theirs = (min(timeit.repeat(f, number=1, repeat=repeats)) for f in (ours, peer))
    peer_time = f"{name}: {1000 * theirs:,.1f} ms"
    print(f"| {work} | {1000 * mine:,.1f} ms | {peer_time} | {theirs / mine:.1f}× |")


def compare(n, repeats):
    X, y, new = table(n)
    model = BaggedBinningRegressor()
    race(
        f"Fit and predict, {n:,} rows",
        lambda: model.fit(X, y).predict_interval(new),
        "CatBoost",
        lambda: catboost(X, y, new, 0, threads=-1),
        repeats,
    )
    forest = RandomForestQuantileRegressor(min_samples_leaf=5).fit(X, y)
    work = f"`predict_interval`, {n:,} rows"
    race(
        work,
        lambda: model.predict_interval(new),
        "quantile forest",
        lambda: forest.predict(new, TAILS),
        5,
    )


def main():
    X, y, new = table(300)
    BaggedBinningRegressor().fit(X, y).predict_interval(new)
    print("| Work | pbie-bayes | Peer | As fast |\n|---|---|---|---|")
    for n, repeats in ((300, 3), (2000, 2), (10_000, 1)):
        compare(n, repeats)


if __name__ == "__main__":
    main()
