import numpy as np
import pandas as pd
import pytest

from pbie_bayes import load
from pbie_bayes.cli import main
from pbie_bayes.report import report_html


@pytest.fixture(autouse=True)
def sales(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"Size": rng.uniform(0, 9, 120), "Shop": rng.choice(["a", "b"], 120)})
    frame["Day"] = pd.date_range("2024-01-01", periods=120)
    frame["<b>$sold$"] = rng.poisson(frame["Size"] + 3 * (frame["Shop"] == "b"))
    frame.loc[3, "Size"] = np.nan
    frame.to_csv("sales.csv", index=False)
    frame.iloc[:5, :3].to_csv("new.csv", index=False)


def test_with_no_file_it_runs_on_old_faithful(tmp_path, capsys):
    assert main(["intervals", "--out", "."]) == 0
    result = load("result.nc")
    assert "covers" in capsys.readouterr().out
    assert (result.attrs["method"], result.attrs["n_rows"]) == ("bagged", 272)
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == report_html(result)


@pytest.mark.parametrize(
    ("options", "predicted"),
    [
        (["--x", "size", "--method", "split"], 4),
        (["--x", "day", "--method", "transductive"], 5),
        (["--x", "size", "--x", "shop"], 5),
    ],
)
def test_predictions_are_the_saved_models(options, predicted, tmp_path, capsys):
    rest = ["--y", "<b>$sold$", "--y-min", "0", "--level", "0.8", "--predict", "new.csv"]
    assert main(["intervals", "sales.csv", *options, *rest, "--out", "."]) == 0
    assert ("Left out 1 row" in capsys.readouterr().out) == (predicted == 4)
    rows = pd.read_csv("predictions.csv").dropna(subset="lower")
    assert list(rows) == ["Size", "Shop", "Day", "prediction", "lower", "upper"]
    assert len(rows) == predicted
    assert rows[["lower", "upper"]].to_numpy() == pytest.approx(
        load("model.nc").predict_interval(rows, 0.8)
    )
    assert rows["lower"].min() >= 0
    assert "<b>$" not in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--x and --y"),
        (["--x", "size", "--y", "size"], "both"),
        (["--x", "sise", "--y", "day"], "Size"),
        (["--x", "size", "--y", "shop"], "is not a number"),
        (["--x", "day", "--y", "size", "--level", "90"], "0.9"),
        (["--x", "day", "--y", "size", "--y-max", "1"], "outside its bounds"),
    ],
)
def test_bad_input_gives_one_line_and_writes_nothing(options, message, tmp_path, capsys):
    assert main(["intervals", "sales.csv", *options]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "out").exists()
