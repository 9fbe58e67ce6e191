"""The whole low regime, at one seed."""

import pandas as pd
import pytest
import xarray as xr

from pbie_bayes import load, studies
from pbie_bayes.cli import main
from pbie_bayes.report.study import page
from pbie_bayes.studies.roster import PUBLISHED, SCALED


def reproduce(out):
    return main(["reproduce", "--regime", "low", "--seeds", "1", "--jobs", "1", "--out", str(out)])


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    assert reproduce(folder) == 0
    return folder


def test_every_experiment_runs_and_no_model_fails(out):
    result = load(out / "result.nc")
    for name in ("comparison", "ablation", "sensitivity", "experts", "drift", "binning"):
        assert set(result[name]["failure"].values.ravel()) == {""}, name
    excess = result["comparison"]["fresh"].sel(metric="calibration").squeeze().to_series()
    assert excess["true probabilities"] == 0
    assert excess["PBIE default"] < excess["logistic"] < excess[PUBLISHED]
    assert excess[SCALED] < excess[PUBLISHED]
    covered = result["binning"]["test"].sel(metric="coverage", regime="gamma").values
    assert covered == pytest.approx(0.9, abs=0.05)


def test_one_seed_settles_only_the_propositions(out):
    verdicts = pd.read_csv(out / "tables" / "claims.csv", index_col="Claim")["Verdict"]
    settled = verdicts[verdicts != "not testable"].to_dict()
    assert settled == {"P1": "reproduced", "P2": "not reproduced", "P3": "not reproduced"}


def test_the_report_and_the_tables_are_complete(out):
    html = (out / "report.html").read_text(encoding="utf-8")
    for name in ("3a", "3b", "4b", "5", "6a", "6b"):
        assert f"Figure {name}," in html
    for name in ("table4-low-fresh", "table5-test", "table6-test", "hypotheses-test", "binning"):
        assert {file.suffix for file in (out / "tables").glob(f"{name}.*")} == {
            ".csv",
            ".md",
            ".tex",
        }


def test_claims_can_be_judged_again_from_the_stored_scores(out):
    result = load(out / "result.nc")
    groups = ("comparison", "ablation", "sensitivity", "binning", "propositions")
    again = studies.judge_claims(*(result[name].to_dataset() for name in groups))
    xr.testing.assert_equal(again, result["claims"].to_dataset())


def test_a_result_from_before_the_two_interpretations_still_gives_its_report(out):
    result = load(out / "result.nc").drop_nodes("literal_claims")
    result["claims"] = result["claims"].to_dataset().drop_vars(["taken_as", "counted_as"])
    assert "Of 25 published claims" in page(result).verdicts[0].text
    assert "Of 23 published claims" in (out / "report.html").read_text(encoding="utf-8")


def test_a_second_run_recomputes_only_the_missing_cell(out, capsys):
    before, (lost, *kept) = load(out / "result.nc"), sorted((out / "cells").iterdir())
    written = [file.stat().st_mtime_ns for file in kept]
    lost.unlink()
    assert reproduce(out) == 0
    assert lost.exists()
    assert [file.stat().st_mtime_ns for file in kept] == written
    xr.testing.assert_equal(load(out / "result.nc"), before)
    assert "not reproduced  P2" in capsys.readouterr().out


@pytest.mark.parametrize("option", [["--seeds", "0"], ["--regime", "huge"], ["--jobs", "0"]])
def test_a_bad_option_gets_one_line(option, tmp_path, capsys):
    assert main(["reproduce", *option, "--out", str(tmp_path / "out")]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert not (tmp_path / "out").exists()
