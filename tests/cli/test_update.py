import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from pbie_bayes import BaggedBinningRegressor, InputError, PBIEClassifier, backtest, load, save
from pbie_bayes.checks.updating import update
from pbie_bayes.cli import main
from pbie_bayes.report import report_html
from pbie_bayes.results import store
from pbie_bayes.streaming.history import without_rows

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame({"id": np.arange(400), "dose": RNG.standard_normal(400).round(3)})
ROWS["day"] = pd.date_range("2024-01-01", periods=400)
ROWS["doctor <b>"] = expit(2 * ROWS["dose"] + RNG.standard_normal(400)).round(2)
ROWS["cured"] = np.where(RNG.random(400) < ROWS["doctor <b>"], "well", "ill")


def pbie(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    ROWS[:150].to_csv(folder / "past.csv", index=False)
    roles = ["--outcome", "cured", "--positive", "ill", "--time", "day", "--drop", "doctor <b>"]
    assert pbie("forecast", folder / "past.csv", *roles, "--out", folder) == 0
    return folder


@pytest.fixture
def week(fitted, tmp_path):
    """Runs `pbie update` on some rows, with a copy of the fitted model."""
    shutil.copy(fitted / "model.nc", tmp_path)

    def run(rows, *options):
        rows.to_csv(tmp_path / "week.csv", index=False)
        return pbie("update", tmp_path, tmp_path / "week.csv", "--out", tmp_path / "out", *options)

    return run


def test_it_scores_the_rows_before_it_learns_them(week, tmp_path):
    new, before = ROWS[150:190], load(tmp_path / "model.nc")
    p = before.predict_proba(new)[:, 1]
    assert week(new) == 0
    result, after = load(tmp_path / "out" / "result.nc"), load(tmp_path / "model.nc")
    assert result.attrs["brier"] == pytest.approx(np.mean((p - (new["cured"] == "ill")) ** 2))
    expected = before.partial_fit(new, new["cured"]).predict_proba(ROWS[190:])
    np.testing.assert_array_equal(after.predict_proba(ROWS[190:]), expected)
    assert report_html(result) == (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_rows_are_never_counted_twice(week, tmp_path, capsys):
    unsettled = ROWS[150:170].assign(cured=ROWS["cured"].mask(ROWS["id"] > 164))
    assert week(unsettled) == 0
    saved = (tmp_path / "model.nc").read_bytes()
    for again in (unsettled, unsettled[::-1], ROWS[:150], ROWS[140:160], ROWS[160:161]):
        assert week(again) == 2
        assert "already learned" in capsys.readouterr().err
    assert (tmp_path / "model.nc").read_bytes() == saved
    assert week(ROWS[:170]) == 0
    assert "Left out 165 rows of 170" in capsys.readouterr().out
    assert load(tmp_path / "model.nc").n_rows_ == 170


def test_new_rows_that_equal_old_ones_by_chance_are_learned():
    X, y = RNG.integers(2, size=(260, 2)), RNG.integers(2, size=260)
    model = update(PBIEClassifier(scenarios=None).fit(X[:200], y[:200]), X[200:], y[200:])[0]
    assert model.n_rows_ == 260
    with pytest.raises(InputError, match="already learned"):
        update(model, X[200:], y[200:])
    assert update(model, X[200:], y[200:], force=True)[0].n_rows_ == 320


def test_a_model_that_kept_no_rows_leaves_out_those_up_to_its_latest_time(fitted):
    model = without_rows(load(fitted / "model.nc"))
    for stop in (160, 170):
        model = update(model, ROWS[:stop], ROWS["cured"][:stop])[0]
        assert model.n_rows_ == stop


def test_a_bad_file_or_a_kill_leaves_the_earlier_model_whole(week, tmp_path, monkeypatch):
    saved, new = (tmp_path / "model.nc").read_bytes(), ROWS[150:155]
    for bad in (new.drop(columns="dose"), new.assign(cured="unsure"), new.assign(cured=None)):
        assert week(bad) == 2

    def killed(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(store, "_model_bytes", killed)
    assert week(new) == 130
    assert (tmp_path / "model.nc").read_bytes() == saved


def test_the_alarm_is_raised_when_the_outcomes_change(week, tmp_path, capsys):
    assert (
        week(ROWS[150:].assign(cured=ROWS["cured"].mask(ROWS["id"] > 300, "ill")), "--strict") == 1
    )
    assert "stopped being calibrated by 2024-11" in capsys.readouterr().out


def test_an_interval_model_from_python_is_updated_too(week, tmp_path, capsys):
    X, y = ROWS[["dose", "day"]], ROWS["doctor <b>"]
    model = BaggedBinningRegressor(n_partitions=6, time_column="day").fit(X[:150], y[:150])
    save(model, tmp_path / "model.nc")
    assert week(ROWS[150:190]) == 2
    assert "--outcome" in capsys.readouterr().err
    assert week(ROWS[150:190], "--y", "doctor <b>") == 0
    assert "intervals covered" in capsys.readouterr().out
    assert load(tmp_path / "model.nc").n_rows_ == 190


def test_a_backtest_has_a_report_that_sets_it_beside_the_expert(tmp_path):
    model = PBIEClassifier(None, time_column="day", expert_column="doctor <b>", scenarios=None)
    result = backtest(
        model, ROWS[["dose", "day", "doctor <b>"]], ROWS["cured"], n_origins=2, delay=7
    )
    save(result, tmp_path / "backtest.nc")
    html = report_html(load(tmp_path / "backtest.nc"))
    assert "beats the base rate" in html
    assert "the expert “doctor &lt;b&gt;”" in html
    assert "outcomes 7 rows late" in html
