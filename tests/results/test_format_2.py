"""Files written in format 2. Every later version must open them: never write them again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pbie_bayes import load, read_table
from pbie_bayes.report import write_report

FOLDER = Path(__file__).with_name("format_2")
EXPECTED = pd.read_csv(FOLDER / "expected.csv")
KINDS = ["forecast", "intervals", "crosscheck", "prediction", "update", "verification"]


@pytest.mark.parametrize("name", EXPECTED["model"].unique())
def test_a_stored_model_predicts_what_it_did(name):
    model = load(FOLDER / f"{name}_model.nc")
    rows = read_table(FOLDER / "rows.csv", like=model)
    point = model.predict_proba(rows)[:, 1] if hasattr(model, "classes_") else model.predict(rows)
    found = np.column_stack([point, model.predict_interval(rows, 0.8)])
    expected = EXPECTED.loc[EXPECTED["model"] == name, ["point", "lower", "upper"]]
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)


def test_a_stored_model_learns_later_rows():
    model = load(FOLDER / "default_model.nc")
    later = read_table(FOLDER / "later.csv", like=model)
    assert model.partial_fit(later.drop(columns="won"), later["won"]).n_rows_ == 170


@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_result_opens_and_gives_its_report(kind, tmp_path):
    result = load(FOLDER / f"{kind}_result.nc")
    assert (result.attrs["kind"], result.attrs["format_version"]) == (kind, 2)
    write_report(result, tmp_path / "report.html")
    assert "</html>" in (tmp_path / "report.html").read_text()
