"""Time `read_table` beside pandas, on one table saved in several ways.

python analyses/speed_reading.py [--rows 2000 20000 200000]

pandas is told the separator, the decimal mark and the dates' column and order; `read_table` finds
them. Each figure is the best of several runs, in processor time.
"""

import argparse
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd

from pbie_bayes import read_table

GERMAN = {"sep": ";", "decimal": ","}
FORMS = {
    "CSV": ("csv", {}, {"parse_dates": ["day"]}),
    "CSV with `;`, `1,5` and `31.01.2025`": (
        "csv",
        GERMAN | {"date_format": "%d.%m.%Y"},
        GERMAN | {"parse_dates": ["day"], "dayfirst": True},
    ),
    "Parquet": ("parquet", {}, {}),
    "Excel": ("excel", {}, {"engine": "calamine"}),
}


def table(n):
    rng = np.random.default_rng(n)
    rows = pd.DataFrame(rng.normal(size=(n, 10)).round(4)).add_prefix("x")
    return rows.assign(
        x9=rows["x9"].mask(rng.random(n) < 0.1),
        region=rng.choice(["north", "south", "east", "west"], n),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 999, n)), "D"),
        expert=rng.random(n).round(2),
        event=rng.integers(0, 2, n),
    )


def seconds(work):
    first = timeit.timeit(work, number=1)
    repeat = int(np.clip(0.5 / first, 2, 30))
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=repeat))


def compare(n, folder, kind, writing, reading):
    if kind == "excel" and n > 20_000:
        return ""
    path = folder / f"rows.{kind.replace('excel', 'xlsx')}"
    getattr(table(n), f"to_{kind}")(path, index=False, **writing)
    peer = getattr(pd, f"read_{kind}")
    pd.testing.assert_frame_equal(read_table(path), peer(path, **reading), check_dtype=False)
    ours, theirs = seconds(lambda: read_table(path)), seconds(lambda: peer(path, **reading))
    return f"{1e3 * ours:.3g} ms, {ours / theirs:.1f} times pandas's"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000, 20_000, 200_000])
    sizes = parser.parse_args().rows
    print("| File |", " | ".join(f"{n:,} rows" for n in sizes), f"|\n|---|{'---|' * len(sizes)}")
    with tempfile.TemporaryDirectory() as scratch:
        for name, form in FORMS.items():
            cells = [compare(n, Path(scratch), *form) for n in sizes]
            print(f"| {name} |", " | ".join(cells), "|", flush=True)
