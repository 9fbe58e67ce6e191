"""Write the files of format_2/. It was run once, for version 0.2.0, and refuses to run again.

python tests/results/make_format_2.py
"""

import contextlib
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import pbie_bayes as pb
from pbie_bayes.cli import main

FOLDER = Path(__file__).resolve().with_name("format_2")
GERMAN = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y", "index": False}
TIMED = {"time_column": "day", "expert_column": "view"}
GROUPED = {"group_column": "site", "strata_column": "ward"}
MODELS = {
    "default": (pb.PBIEClassifier(**TIMED), "x z ward stay day view"),
    "grouped": (pb.PBIEClassifier(group_column="site"), "x z ward site"),
    "published": (pb.PublishedPBIEClassifier(**TIMED, random_state=0), "x z ward day view"),
    "base": (pb.TimeDecayLogisticRegression(time_column="day", half_life=90), "x day"),
    "bagged": (pb.BaggedBinningRegressor(time_column="day", random_state=0), "x day"),
    "bagged_many": (pb.BaggedBinningRegressor(**GROUPED, random_state=0), "x z ward site"),
    "split": (pb.BinningRegressor(calibration="split", random_state=0), "x z ward"),
    "transductive": (pb.BinningRegressor(calibration="transductive", random_state=0), "x"),
}
COLUMNS = "--outcome won --time day --expert view --features x ward"
COMMANDS = {
    "forecast": f"forecast fixture.csv {COLUMNS}",
    "intervals": "intervals fixture.csv --x x --y amount --method split",
    "crosscheck": f"crosscheck fixture.csv {COLUMNS} --draws 100 --chains 2",
    "prediction": "predict forecast rows.csv",
    "update": "update forecast later.csv",
    "verification": "verify",
}


def simulate(n):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, n))
    p = 1 / (1 + np.exp(-x - 2 * x * z))
    columns = {
        "x": x.round(2),
        "z": np.where(rng.random(n) < 0.1, np.nan, z.round(2)),
        "ward": rng.choice(["east", "wést"], n),
        "site": rng.integers(0, 30, n),
        "stay": pd.to_timedelta(rng.integers(1, 99, n), "h"),
        "day": pd.date_range("2025-01-01", periods=n),
        "view": np.where(rng.random(n) < 0.1, np.nan, (1 + 98 * p).round()),
        "won": np.where(rng.random(n) < p, "yes", "no"),
        "amount": (x + np.exp(z / 2) * rng.normal(size=n)).round(2),
    }
    return pd.DataFrame(columns)


def predictions(model, rows):
    point = model.predict_proba(rows)[:, 1] if hasattr(model, "classes_") else model.predict(rows)
    found = np.column_stack([point, model.predict_interval(rows, 0.8)])
    return pd.DataFrame(found, columns=["point", "lower", "upper"])


def write():
    rows = simulate(175)
    for name, part in {"fixture": rows[:150], "later": rows[150:170], "rows": rows[170:]}.items():
        part.to_csv(f"{name}.csv", **GERMAN)
    table, expected = pb.read_table("fixture.csv"), []
    for name, (model, columns) in MODELS.items():
        y = "won" if hasattr(model, "predict_proba") else "amount"
        model.fit(table[columns.split()], table[y])
        if name in ("base", "bagged"):
            later = pb.read_table("later.csv", like=model)
            model.partial_fit(later[columns.split()], later[y])
        pb.save(model, f"{name}_model.nc")
        expected.append(
            predictions(model, pb.read_table("rows.csv", like=model)).assign(model=name)
        )
    pd.concat(expected).to_csv("expected.csv", index=False)
    for kind, command in COMMANDS.items():
        if main([*command.split(), "--out", kind]) == 2:
            raise SystemExit(f"pbie {command} failed")
        shutil.move(f"{kind}/result.nc", f"{kind}_result.nc")
        (Path(kind) / "report.html").unlink()


if __name__ == "__main__":
    if FOLDER.exists():
        raise SystemExit(f"{FOLDER} exists, and its files must stay as they were written.")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write()
        shutil.copytree(".", FOLDER, ignore=shutil.ignore_patterns("fixture.csv", *COMMANDS))
        FOLDER.chmod(0o755)
