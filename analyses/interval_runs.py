"""Score a method on seeded splits, keeping each peer's scores on disk if asked."""

import json
from pathlib import Path

import interval_data
import numpy as np
import pandas as pd

from pbie_bayes import metrics


def score(method, table, seed):
    """One row for each set of 90% intervals that the method gives on one split."""
    X, y, X_test, y_test = interval_data.split(table, seed)
    rows = []
    for label, found in method(X, y, X_test, seed).items():
        bounds, quantiles = found if isinstance(found, tuple) else (found, None)
        covered = (bounds[:, 0] <= y_test) & (y_test <= bounds[:, 1])
        row = {
            "table": interval_data.name(table),
            "seed": seed,
            "method": label,
            "coverage": covered.mean(),
            "width": metrics.mean_width(bounds),
            "score": metrics.interval_score(y_test, bounds, 0.9),
        }
        if quantiles is not None:
            row |= {"crps": crps(y_test, quantiles), "fifths": by_fifth(table, X_test, covered)}
        rows.append(row)
    return rows


def crps(y, quantiles):
    """Twice the mean pinball loss of quantiles at evenly spaced shares."""
    shares, error = (
        (np.arange(quantiles.shape[1]) + 0.5) / quantiles.shape[1],
        y[:, None] - quantiles,
    )
    return 2 * np.maximum(shares * error, (shares - 1) * error).mean()


def by_fifth(table, X_test, covered):
    """Covered rows and all rows in each fifth of each feature. Tied values share a fifth."""
    edges = np.quantile(interval_data.many_features(table)[0], [0.2, 0.4, 0.6, 0.8], axis=0)
    fifth = (X_test[:, None, : edges.shape[1]] > edges).sum(axis=1) + 5 * np.arange(edges.shape[1])
    hits = covered.repeat(fifth.shape[1])
    return [np.bincount(fifth.ravel(), w, 5 * fifth.shape[1]).tolist() for w in (hits, None)]


def worst_fifth(counts):
    """The least coverage, pooled over splits, of a fifth with at least a tenth of the rows."""
    hits, rows = np.sum(list(counts), axis=0)
    large = rows >= rows[:5].sum() / 10
    return (hits[large] / rows[large]).min()


def run(method, tables, splits, cache=None):
    """Scores on splits 0, 1, ... of each table. Empty the cache folder after editing a peer."""
    rows = []
    for table in tables:
        for seed in range(splits):
            if cache is None:
                rows += score(method, table, seed)
                continue
            parts = table if isinstance(table, tuple) else [str(table)]
            path = Path(cache, f"{method.__name__}-{'-'.join(parts)}-{seed}.json")
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(score(method, table, seed)))
            rows += json.loads(path.read_text())
    return pd.DataFrame(rows)


def ratios(scores, ours, of="score"):
    """Our mean score over each peer's, by table, on the splits where the peer's is finite."""
    scores = scores.assign(score=scores[of])
    own = scores[scores.method == ours].set_index(["table", "seed"]).score.rename("ours")
    peers = scores[scores.method != ours].join(own, on=["table", "seed"], how="inner")
    peers = peers[np.isfinite(peers.score)]
    means = peers.groupby(["table", "method"], sort=False)[["ours", "score"]].mean()
    return (means.ours / means.score).unstack(sort=False)


def geometric_mean(frame):
    """By column."""
    return np.exp(np.log(frame).mean())


def print_table(frame, corner=""):
    """Print a frame of strings as Markdown."""
    print(f"| {corner} | " + " | ".join(map(str, frame.columns)) + " |")
    print("|---" * (frame.shape[1] + 1) + "|")
    for label, row in frame.iterrows():
        print(f"| {label} | " + " | ".join(map(str, row)) + " |")
    print()
