"""`pbie crosscheck` on the example, beside another version. Run it on a quiet machine.

    python analyses/crosscheck_speed.py OTHER_CHECKOUT [--warm-up]

Each side is timed as a user meets it, in a new process. The figure is that of a second run, with
PyTensor's and numba's caches filled: `--warm-up` runs each side once beforehand to fill them.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path


def seconds(checkout):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pbie_bayes", "crosscheck"]
        environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
        start = timeit.default_timer()
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
        return timeit.default_timer() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--warm-up", action="store_true")
    args = parser.parse_args()
    sides = Path(__file__).parents[1], args.other
    for side in sides if args.warm_up else ():
        seconds(side)
    ours, theirs = map(seconds, sides)
    print("| Work | This version | The other | Ratio |\n|---|--:|--:|--:|")
    work = "`pbie crosscheck` on the example, second run"
    print(f"| {work} | {ours:.1f} s | {theirs:.1f} s | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
