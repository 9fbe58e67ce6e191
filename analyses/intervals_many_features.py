"""Scores on tables with several features, with groups, and of counts, beside the peers.

python analyses/intervals_many_features.py [--splits 6] [--group-splits 10] [--cache DIR]

The peers take about ten minutes; `--cache` keeps their scores.
"""

import argparse
import logging

import interval_peers as peers
import pandas as pd
from interval_data import COUNTS, GROUPED, MANY_FEATURES
from interval_runs import geometric_mean, print_table, ratios, run, worst_fifth

from pbie_bayes import BaggedBinningRegressor


def ours(X, y, X_test, seed):
    model = BaggedBinningRegressor(random_state=seed).fit(X, y)
    return {"ours": (model.predict_interval(X_test), model.predict_quantiles(X_test, peers.SHARES))}


def ours_with_groups(X, y, X_test, seed):
    model = BaggedBinningRegressor(group_column=X.shape[1] - 1, random_state=seed)
    return {"ours": model.fit(X, y).predict_interval(X_test)}


def report(quotients, shares):
    """Print ratios and coverages by table, and their means over each half of the tables."""
    half = len(quotients) // 2
    parts = {"first half": slice(half), "second half": slice(half, None), "all": slice(None)}
    shares = shares.loc[quotients.index]
    means = {
        name: (geometric_mean(quotients[rows]), shares[rows].mean()) for name, rows in parts.items()
    }
    for name, (quotient, share) in means.items():
        quotients.loc[name], shares.loc[name] = quotient, share
    print_table(quotients.map("{:.2f}".format).join(shares.map("{:.1%}".format)), "Table")


def independent_rows(tables, splits, cache):
    runs = [run(peer, tables, splits, cache) for peer in (peers.catboost, peers.ngboost)]
    scores = pd.concat([run(ours, tables, splits), *runs])
    by_table, crps = scores.groupby(["method", "table"]), ratios(scores, "ours", "crps")
    quotients = {
        "Score ÷ CatBoost": ratios(scores, "ours")["CatBoost"],
        "CRPS ÷ CatBoost": crps["CatBoost"],
        "CRPS ÷ NGBoost": crps["NGBoost"],
        "CRPS ÷ the better": crps.max(axis=1),
    }
    fifths = by_table.fifths.apply(worst_fifth)
    shares = {"Coverage": by_table.coverage.mean()["ours"], "Worst fifth": fifths["ours"]}
    report(pd.DataFrame(quotients), pd.DataFrame(shares | {"CatBoost's": fifths["CatBoost"]}))


def new_groups(splits, cache):
    runs = run(ours_with_groups, GROUPED, splits), run(peers.mapie_groups, GROUPED, splits, cache)
    scores = pd.concat(runs)
    shares = scores.pivot_table("coverage", "table", "method", sort=False)
    report(ratios(scores, "ours").add_prefix("Score ÷ "), shares.add_prefix("Coverage, "))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=6)
    parser.add_argument("--group-splits", type=int, default=10)
    parser.add_argument("--cache")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    independent_rows(MANY_FEATURES, args.splits, args.cache)
    independent_rows(COUNTS, args.splits, args.cache)
    new_groups(args.group_splits, args.cache)


if __name__ == "__main__":
    main()
