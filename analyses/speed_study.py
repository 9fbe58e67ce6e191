"""The study on two cores against one, and the metrics against scikit-learn.

python analyses/speed_study.py [--quick]

It times `pbie reproduce --regime low` as a user runs it: a new process and an empty cache, with
the report and the tables. numba compiles beforehand, and is not timed.
"""

import argparse
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import metrics as peer

from pbie_bayes import load, metrics, studies


def seconds(work: Callable[[], object], repeat: int = 1) -> float:
    return min(timeit.repeat(work, number=1, repeat=repeat))


def time_study(seeds: int) -> None:
    studies.compare_intervals(seeds=1, n_jobs=1, progress=False)
    studies.compare(studies.forecasters(), seeds=1, n_jobs=1, progress=False)
    with tempfile.TemporaryDirectory() as scratch:

        def reproduce(jobs: int) -> None:
            command = [Path(sys.executable).with_name("pbie"), "reproduce", "--regime", "low"]
            command += [f"--seeds={seeds}", f"--jobs={jobs}", f"--out={scratch}/{jobs}"]
            subprocess.run(command, check=True, capture_output=True)

        one, two, cached = (seconds(partial(reproduce, jobs)) for jobs in (1, 2, 2))
        same = load(f"{scratch}/1/result.nc").equals(load(f"{scratch}/2/result.nc"))
    print(f"| Low regime, {seeds} seeds | One core | Two cores | Ratio |\n|---|---|---|---|")
    for name, fixed in (("The whole command", 0), ("Its cells", cached)):
        first, second = one - fixed, two - fixed
        print(f"| {name} | {first:.1f} s | {second:.1f} s | {first / second:.2f} |")
    print(f"\nWith every cell cached: {cached:.1f} s. The results are identical: {same}.\n")


def time_metrics(sizes: list[int]) -> None:
    pairs = {
        metrics.brier_score: peer.brier_score_loss,
        metrics.log_loss: peer.log_loss,
        metrics.auroc: peer.roc_auc_score,
    }
    print("| Metric | Rows | Ours | scikit-learn | Ratio |\n|---|---|---|---|---|")
    for n in sizes:
        rng = np.random.default_rng(0)
        p = rng.random(n)
        y = (rng.random(n) < p).astype(int)
        for pair in pairs.items():
            ours, theirs = (1000 * seconds(partial(score, y, p), 5) for score in pair)
            cells = pair[0].__name__, f"{n:,}", f"{ours:.3g} ms", f"{theirs:.3g} ms"
            print("|", " | ".join(cells), f"| {theirs / ours:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one seed and small inputs")
    quick = parser.parse_args().quick
    time_study(1 if quick else 30)
    time_metrics([200] if quick else [200, 1_000_000])
