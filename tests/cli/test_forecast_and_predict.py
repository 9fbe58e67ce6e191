import errno
import shutil

import numpy as np
import pandas as pd
import pytest

from pbie_bayes import BinningRegressor, load, read_table, save
from pbie_bayes.cli import main, outputs

ROLES = ["--outcome", "fate", "--time", "day", "--expert", "view", "--positive", "died"]


def pbie(*argv):
    return main([str(word) for word in argv])


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    dose = rng.normal(size=90).round(2)
    chance = 1 / (1 + np.exp(-2 * dose))
    return pd.DataFrame(
        {
            "code": [f"{i:03}" for i in range(90)],
            "day": pd.date_range("2025-01-01", periods=90),
            "dose <b>": dose,
            "band": rng.choice(["$1-$2", "=High"], 90),
            "view": chance.round(2),
            "fate": np.where(rng.random(90) < chance, "died", "lived"),
        }
    )


@pytest.fixture(scope="module")
def fitted(tmp_path_factory, table):
    """A folder with old.csv, new.csv and the outputs of `pbie forecast` under out/."""
    folder = tmp_path_factory.mktemp("forecast")
    table[:80].to_csv(folder / "old.csv", index=False)
    table[80:].drop(columns="fate").to_csv(folder / "new.csv", index=False)
    argv = [folder / "old.csv", *ROLES, "--predict", folder / "new.csv", "--out", folder / "out"]
    assert pbie("forecast", *argv) == 0
    return folder


@pytest.fixture
def out(fitted, tmp_path):
    return shutil.copytree(fitted / "out", tmp_path / "out")


def test_predictions_follow_the_input_columns_and_are_of_the_chosen_event(out, table):
    written = pd.read_csv(out / "predictions.csv", dtype={"code": str})
    assert list(written) == [*table.columns[:-1], "probability", "lower", "upper"]
    assert written["code"].tolist() == table["code"][80:].tolist()
    assert set(written["band"]) == {"$1-$2", "'=High"}
    assert written["probability"].corr(written["view"]) > 0.9
    assert load(out / "model.nc").classes_.tolist() == ["lived", "died"]


def test_plain_arviz_opens_the_result(out):
    import arviz

    with arviz.from_netcdf(out / "result.nc") as result:
        assert set(result.children) >= {"calibration", "coefficients", "effects", "experts"}
        assert result["calibration"]["obs"].to_numpy().tolist() == list(range(40, 80))


def test_the_report_is_rebuilt_from_the_result_alone(out, tmp_path):
    assert pbie("report", out / "result.nc", "--out", tmp_path) == 0
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert html == (out / "report.html").read_text(encoding="utf-8")
    assert "dose &lt;b&gt;" in html
    assert len(html) < 500_000


def test_predict_forgives_order_case_and_spelling(out, table, tmp_path):
    new = table[80:].iloc[:, ::-1].assign(band=table["band"].str.upper() + " ", Lower=1)
    new.rename(columns=str.upper).to_csv(tmp_path / "new.csv", sep=";", decimal=",", index=False)
    assert pbie("predict", out / "model.nc", tmp_path / "new.csv", "--out", tmp_path) == 0
    found, expected = (pd.read_csv(folder / "predictions.csv") for folder in (tmp_path, out))
    pd.testing.assert_frame_equal(found.iloc[:, -3:], expected.iloc[:, -3:])
    assert "LOWER_input" in found
    assert load(tmp_path / "result.nc").attrs["kind"] == "prediction"


def test_predicting_into_the_folder_of_a_fit_keeps_its_result(fitted, out):
    before = contents(out)
    assert pbie("predict", out, fitted / "new.csv", "--out", out) == 0
    assert contents(out) == before


def test_predict_serves_an_interval_model(tmp_path, capsys):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"Wait": rng.random(200)})
    model = BinningRegressor(random_state=0).fit(X, X["Wait"] + rng.random(200))
    save(model, tmp_path / "model.nc")
    (tmp_path / "new.csv").write_text("name,wait\na,0.5\nb,\n")
    assert pbie("predict", tmp_path, tmp_path / "new.csv", "--level", 0.8, "--out", tmp_path) == 0
    written = read_table(tmp_path / "predictions.csv")[["prediction", "lower", "upper"]]
    row = pd.DataFrame({"Wait": [0.5]})
    expected = [[*model.predict(row), *model.predict_interval(row, 0.8)[0]], [np.nan] * 3]
    np.testing.assert_array_equal(written, expected)
    assert "No prediction for 1 row with no 'Wait'" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("column", "cell", "options", "message"),
    [
        ("fate", "died", ["--outcome", "fait"], "Did you mean 'fate'?"),
        ("view", 70, [], "data row 3: '70.0' is outside [0, 1]"),
        ("day", "soon", [], "data row 3: 'soon' is not a readable date"),
        ("dose <b>", "high", [], "data row 3: 'high' is not a number"),
        ("fate", "died", ["--level", "90"], "try 0.9"),
        ("fate", "died", ["--predict", "absent.csv"], "No such file"),
    ],
)
def test_bad_input_gets_one_line_and_costs_nothing(
    out, table, tmp_path, capsys, column, cell, options, message
):
    bad, before = table.astype(object), contents(out)
    bad.loc[2, column] = cell
    bad.to_csv(tmp_path / "bad.csv", index=False)
    assert pbie("forecast", tmp_path / "bad.csv", *ROLES, *options, "--out", out) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert contents(out) == before


def test_a_disk_that_fills_on_the_last_file_leaves_every_old_one(fitted, out, monkeypatch, capsys):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(outputs, "write_csv", full)
    before = contents(out)
    argv = [fitted / "old.csv", "--outcome", "fate", "--predict", fitted / "new.csv"]
    assert pbie("forecast", *argv, "--out", out) == 2
    assert "No space left" in capsys.readouterr().err
    assert contents(out) == before


def test_a_result_and_a_model_are_not_mistaken_for_each_other(fitted, out, capsys):
    assert pbie("predict", out / "result.nc", fitted / "new.csv", "--out", out) == 2
    assert "needs a fitted model" in capsys.readouterr().err
    assert pbie("report", out / "model.nc") == 2
    assert "needs a command's result" in capsys.readouterr().err


@pytest.mark.parametrize("rows", ["1,0\n2,1\n", "1,0\n2,1\n4,1\n", "5,0\n5,1\n" * 20])
def test_tiny_and_constant_tables_still_get_a_report(tmp_path, rows):
    (tmp_path / "rows.csv").write_text("x,y\n" + rows)
    assert pbie("forecast", tmp_path / "rows.csv", "--outcome", "y", "--out", tmp_path) == 0
    assert "What the model learned" in (tmp_path / "report.html").read_text(encoding="utf-8")
