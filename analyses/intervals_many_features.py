"""Interval scores on tables with many features, with one random forest under every method.

python analyses/intervals_many_features.py [--splits 50] [--cache DIR]
"""

import argparse

import interval_peers as peers
import pandas as pd
from interval_data import MANY_FEATURES
from interval_runs import geometric_mean, print_table, ratios, run

from pbie_bayes import BaggedBinningRegressor


def ours(X, y, X_test, seed):
    estimators = {"same forest": peers.base_forest(X, seed), "default": None}
    return {
        label: BaggedBinningRegressor(base, random_state=seed).fit(X, y).predict_interval(X_test)
        for label, base in estimators.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=50)
    parser.add_argument("--cache")
    args = parser.parse_args()
    runs = [
        run(peer, MANY_FEATURES, args.splits, args.cache) for peer in (peers.mapie, peers.crepes)
    ]
    scores = pd.concat([run(ours, MANY_FEATURES, args.splits), *runs])
    found = ratios(scores, "same forest")
    table = pd.DataFrame(
        {
            "÷ MAPIE CV+": found["MAPIE CV+"],
            "÷ crepes, best of four": found.filter(like="crepes").max(axis=1),
            "default ÷ MAPIE CV+": ratios(scores, "default")["MAPIE CV+"],
        }
    )
    table.loc["geometric mean"] = geometric_mean(table)
    covered = scores.pivot_table("coverage", "table", "method")[["same forest", "default"]]
    covered = covered.map("{:.1%}".format).add_prefix("coverage, ")
    print_table(table.map("{:.3f}".format).join(covered).fillna(""), "Table")
    print("By crepes variant:", geometric_mean(found.filter(like="crepes")).round(3).to_dict())


if __name__ == "__main__":
    main()
