"""Coverage and interval scores on one feature, beside the conformal libraries.

python analyses/intervals_one_feature.py DATA [--splits 10] [--all-peers] [--cache DIR]

DATA is the folder with tables.json. `--all-peers` adds MAPIE, crepes and crpsconfreg, which
take many minutes; `--cache` keeps the peers' scores.
"""

import argparse
import logging
import warnings

import interval_data
import interval_peers as peers
import numpy as np
import pandas as pd
from interval_runs import geometric_mean, print_table, ratios, run

from pbie_bayes import BaggedBinningRegressor, BinningRegressor, metrics
from pbie_bayes.binning import UnboundedWarning
from pbie_bayes.datasets import GENERATORS

LEVELS = [0.8, 0.9, 0.95]


def bagged(X, y, X_test, seed):
    return {"bagged": BaggedBinningRegressor(random_state=seed).fit(X, y).predict_interval(X_test)}


def one_partition(X, y, X_test, seed):
    models = (BinningRegressor(calibration=c, random_state=seed) for c in ("split", "transductive"))
    with warnings.catch_warnings(action="ignore", category=UnboundedWarning):
        return {model.calibration: model.fit(X, y).predict_interval(X_test) for model in models}


def coverage_row(table, splits):
    shares, single = [], run(one_partition, [table], splits).groupby("method").coverage.mean()
    for seed in range(splits):
        X, y, X_test, y_test = interval_data.split(table, seed)
        model = BaggedBinningRegressor(random_state=seed).fit(X, y)
        shares.append(metrics.coverage(y_test, model.predict_interval(X_test, LEVELS)))
    bagged = {f"bagged {level:.0%}": s for level, s in zip(LEVELS, np.mean(shares, 0), strict=True)}
    return bagged | {f"{name} 90%": share for name, share in single.items()}


def print_coverage(tables, splits):
    rows = pd.DataFrame({interval_data.name(t): coverage_row(t, splits) for t in tables}).T
    rows.loc["mean"] = rows.mean()
    print_table(rows.map("{:.1%}".format), "Coverage")


def print_ratios(tables, args):
    runs = [run(method, tables, args.splits) for method in (bagged, one_partition)]
    methods = [peers.quantile_forests]
    methods += [peers.mapie, peers.crepes, peers.crpsconfreg] * args.all_peers
    runs += [run(method, tables, args.splits, args.cache) for method in methods]
    scores = pd.concat(runs)
    found = ratios(scores, "bagged")
    found.loc["geometric mean"] = geometric_mean(found)
    print_table(found.map("{:.3f}".format), "Bagged score ÷")
    print("Mean coverage:", scores.groupby("method").coverage.mean().round(3).to_dict())
    infinite = scores[np.isinf(scores.score)].groupby("method").size().to_dict()
    print("Splits with an infinite interval, left out of the ratios:", infinite, end="\n\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--all-peers", action="store_true")
    parser.add_argument("--cache")
    args = parser.parse_args()
    logging.disable(logging.WARNING)  # MAPIE logs every crossed pair of quantiles
    listed = interval_data.listed(args.data)
    print_coverage([*listed, *GENERATORS], args.splits)
    print_ratios(listed, args)
    print("Tables on which nothing was chosen:\n")
    print_coverage(interval_data.UNSEEN, args.splits)
    print_ratios(interval_data.UNSEEN, args)


if __name__ == "__main__":
    main()
