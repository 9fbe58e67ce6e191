"""The study on two cores against one.

python analyses/speed_study.py [--seeds N]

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

from pbie_bayes import load, studies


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2, help="the published study has 30")
    time_study(parser.parse_args().seeds)
