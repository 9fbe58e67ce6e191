import base64
import re

import pandas as pd
import pytest
import xarray as xr
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

from pbie_bayes import datasets, load, save, studies
from pbie_bayes.report import report_html
from pbie_bayes.studies.formats import latex, markdown

NAME = "=<b>$x_1$ & 5%|"


@pytest.fixture(scope="module")
def result():
    table = datasets.load_support().iloc[:150]
    regime = studies.from_table(
        table.drop(columns="outcome"), table["outcome"], 150, expert_column="expert"
    )
    models = {NAME: DummyClassifier(), "broken": LogisticRegression(max_iter=-1)}
    return studies.run_study(models, {"../wards": regime}, seeds=1, n_jobs=1, progress=False)


def test_every_standard_model_runs_on_a_table_with_text_and_gaps(result):
    comparison = result["comparison"].isel(regime=0, seed=0)
    failure = comparison["failure"].to_series()
    assert failure.index[failure != ""].tolist() == ["broken"]
    assert len(failure) == 2 + 3 + 2 * 10 + 1
    brier = comparison["test"].sel(metric="brier").to_series()
    assert brier["neural network"] != brier["network + temperature"]
    gaps = result["differences"]["difference"].sel(sample="test", regime="../wards").to_series()
    assert gaps["logistic"] == brier[NAME] - brier["logistic"]


def test_the_report_comes_from_the_stored_result_and_keeps_names_as_text(result, tmp_path):
    save(result, tmp_path / "result.nc")
    stored = load(tmp_path / "result.nc")
    xr.testing.assert_equal(stored, result)
    html = report_html(stored)
    assert "<b>" not in html
    assert "InvalidParameterError" in html
    pictures = [base64.b64decode(code).decode() for code in re.findall(r"base64,([^\"]+)", html)]
    assert len(pictures) == 4
    assert all("$x_1$" in picture for picture in pictures)


def test_tables_stay_in_their_folder_and_hold_no_formula(result, tmp_path):
    studies.write_tables(result, tmp_path)
    assert {file.name for file in tmp_path.glob("table4*")} == {
        f"table4-1-test.{kind}" for kind in ("csv", "md", "tex")
    }
    table = pd.read_csv(tmp_path / "table4-1-test.csv")
    assert table["Model"][0] == "'" + NAME
    brier = result["comparison"]["test"].sel(metric="brier", model=NAME).item()
    assert table["Brier"][0] == pytest.approx(brier)


def test_markup_is_escaped():
    frame = pd.DataFrame({"λ": [NAME, "[a](b)\n\\input{c}"]})
    assert markdown(frame).splitlines()[2:] == [
        r"| =\<b\>\$x_1\$ \& 5%\| |",
        r"| [a]\(b) \\input{c} |",
    ]
    assert latex(frame).splitlines()[2:6] == [
        r"$\lambda$ \\",
        r"\midrule",
        r"=\textless{}b\textgreater{}\$x\_1\$ \& 5\%\textbar{} \\",
        r"{[}a{]}(b) \textbackslash{}input\{c\} \\",
    ]
