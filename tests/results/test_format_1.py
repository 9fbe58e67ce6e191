"""Files written in format 1. Every later version must open them: never write them again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pbie_bayes import load
from pbie_bayes.report import write_report
from pbie_bayes.results import settings_of

FOLDER = Path(__file__).with_name("format_1")
ROWS = pd.read_csv(FOLDER / "rows.csv")
EXPECTED = pd.read_csv(FOLDER / "expected.csv")
MODELS = ["default", "published", "base", "bagged", "bagged_many", "split", "knn"]


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_predicts_what_it_did(name):
    model = load(FOLDER / f"{name}_model.nc")
    point = model.predict_proba(ROWS)[:, 1] if hasattr(model, "classes_") else model.predict(ROWS)
    found = np.column_stack([point, model.predict_interval(ROWS, 0.8)])
    expected = EXPECTED.loc[EXPECTED["model"] == name, ["point", "lower", "upper"]]
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("kind", ["crosscheck", "forecast", "intervals"])
def test_a_stored_result_opens_and_gives_its_report(kind, tmp_path):
    result = load(FOLDER / f"{kind}_result.nc")
    assert (result.attrs["kind"], result.attrs["format_version"]) == (kind, 1)
    assert settings_of(result)["source"] == "fixture.csv"
    write_report(result, tmp_path / "report.html")
    assert "fixture.csv" in (tmp_path / "report.html").read_text()
