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
    return [
        {
            "table": interval_data.name(table),
            "seed": seed,
            "method": label,
            "coverage": metrics.coverage(y_test, bounds),
            "width": metrics.mean_width(bounds),
            "score": metrics.interval_score(y_test, bounds, 0.9),
        }
        for label, bounds in method(X, y, X_test, seed).items()
    ]


def run(method, tables, splits, cache=None):
    """Scores on splits 0, 1, ... of each table. Empty the cache folder after editing a peer."""
    rows = []
    for table in tables:
        for seed in range(splits):
            if cache is None:
                rows += score(method, table, seed)
                continue
            parts = [table] if isinstance(table, str) else map(str, table)
            path = Path(cache, f"{method.__name__}-{'-'.join(parts)}-{seed}.json")
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(score(method, table, seed)))
            rows += json.loads(path.read_text())
    return pd.DataFrame(rows)


def ratios(scores, ours):
    """Our mean score over each peer's, by table, on the splits where the peer's is finite."""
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
