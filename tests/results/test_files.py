import csv
import errno
import subprocess
import sys

import pandas as pd
import pytest

from pbie_bayes.results.files import atomic_outputs, atomic_write, write_csv


def test_no_output_is_replaced_until_all_are_written(tmp_path):
    def write_until_the_disk_fills():
        with atomic_outputs(tmp_path) as scratch:
            (scratch / "result.nc").write_text("new")
            raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "result.nc").write_text("old")
    with pytest.raises(OSError, match="No space"):
        write_until_the_disk_fills()
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"result.nc": "old"}


def test_a_process_that_dies_mid_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    script = (
        "import os, sys; from pbie_bayes.results.files import atomic_write\n"
        "with atomic_write(sys.argv[1]) as scratch: scratch.write_text('ne'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 9
    assert path.read_text() == "old"


def test_a_private_file_stays_private(tmp_path):
    path = tmp_path / "model.nc"
    path.touch(mode=0o600)
    with atomic_write(path) as scratch:
        scratch.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_text_never_becomes_a_formula(tmp_path):
    text = ["=1+1", "@SUM(A1)", "-2+3", " +A1", "a\r=1", "-1.5", None]
    write_csv(pd.DataFrame({"=name": text, "x": -1.0}), tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(newline="") as stream:
        first, second = zip(*csv.reader(stream), strict=True)
    assert first == ("'=name", "'=1+1", "'@SUM(A1)", "'-2+3", "' +A1", "a\r=1", "-1.5", "")
    assert set(second) == {"x", "-1.0"}
