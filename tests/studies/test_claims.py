"""Verdicts must follow the scores: here the scores are made up to agree with the paper."""

import numpy as np
import pytest
import xarray as xr

from pbie_bayes.inputs.errors import InputError
from pbie_bayes.studies import BASELINES, judge_claims, judge_hypotheses
from pbie_bayes.studies.components import REMOVALS
from pbie_bayes.studies.scoring import METRICS

SEEDS = np.arange(30)
PAPER = {"brier": 0.192, "ece": 0.041, "auroc": 0.741, "trust": 0.9}


def scores(means, **dims):
    coords = {"regime": ["low"], "seed": SEEDS, "model": ["PBIE"], "metric": list(METRICS)} | dims
    shape = [len(labels) for labels in coords.values()]
    values = xr.DataArray(np.random.default_rng(sum(shape)).normal(0, 1e-4, shape), coords)
    for metric, mean in means.items():
        values.loc[{"metric": metric}] += mean
    return values


@pytest.fixture
def run():
    rivals = scores({"brier": 0.22, "ece": 0.08, "auroc": 0.7}, model=list(BASELINES))
    rivals.loc[{"model": "logistic + isotonic", "metric": "brier"}] -= 0.026
    ablated = scores(PAPER, removed=list(REMOVALS))
    ablated.loc[{"metric": "brier"}] += np.array([0, 0.004, 0.005, 0.015, 0.01, 0.027])
    for table in (rivals, ablated):
        table.loc[{"metric": "brier"}] += xr.DataArray(0.0108 * (-1.0) ** SEEDS, {"seed": SEEDS})
    noisy = scores(PAPER, regime=["a", "b", "c"]).assign_coords(noise=("regime", [0, 0.05, 0.1]))
    noisy.loc[{"metric": "trust"}] -= noisy["noise"]
    groups = [
        xr.Dataset({"test": table, "fresh": table.copy()}) for table in (rivals, ablated, noisy)
    ]
    groups[0]["event_rate"] = 0.5 + rivals.sel(model="logistic", metric="cross", drop=True)
    return groups


def unmet(run):
    verdicts = judge_claims(*run)["verdict"].sel(model="PBIE", sample="test").to_series()
    return verdicts[verdicts != "reproduced"].to_dict()


def test_the_papers_own_figures_reproduce_every_claim_but_synergy(run):
    assert unmet(run) == {"H2": "not reproduced"}  # 0.027 is not more than 0.034


@pytest.mark.parametrize(
    ("group", "where", "change", "lost"),
    [
        (0, {"model": "logistic + isotonic", "metric": "brier"}, 0.03, {"H0"}),
        (0, {"model": "naive Bayes", "metric": "brier"}, -0.05, {"H0"}),
        (0, {"model": "neural network", "metric": "brier"}, 0.05, {"Base only"}),
        (0, {"model": "random forest", "metric": "ece"}, -0.05, {"H1"}),
        (0, {"model": "Bayesian logistic", "metric": "auroc"}, 0.1, {"Best AUROC"}),
        (1, {"metric": "ece"}, 0.02, {"ECE", "H1"}),
        (1, {"metric": "auroc"}, 0.05, {"AUROC"}),
        (1, {"metric": "cross"}, -0.01, {"Decomposition"}),
        (1, {"metric": "pushed_out"}, 0.5, {"Toward 0.5"}),
        (1, {"metric": "brier", "removed": "decay"}, -0.005, {"Each helps", "Summed gains"}),
        (2, {"metric": "ece", "regime": "c"}, 0.02, {"Noise, ECE"}),
        (2, {"metric": "trust", "regime": "c"}, 0.1, {"Noise, trust"}),
    ],
)
def test_a_changed_score_overturns_just_the_claims_that_rest_on_it(run, group, where, change, lost):
    run[group]["test"].loc[where] += change
    assert unmet(run) == dict.fromkeys({"H2", *lost}, "not reproduced")


def test_real_synergy_is_recognised(run):
    run[1]["test"].loc[{"metric": "brier", "removed": "all four"}] += 0.01
    assert set(unmet(run)) == {"Total gain"}


def test_a_missing_baseline_leaves_its_claims_untestable(run):
    run[0] = run[0].drop_sel(model="naive Bayes")
    assert {unmet(run)[name] for name in ("H0", "H1", "Best AUROC")} == {"not testable"}


def test_hypotheses_are_one_family_of_thirteen_paired_tests(run):
    tests = judge_hypotheses(*run[:2]).sel(model="PBIE", sample="test")
    assert tests["p_for"].min() == pytest.approx(13 * 2 / 10_001)
    assert tests["value"].sel(measure="Brier less that of logistic") == pytest.approx(-0.028, 0.01)
    assert (tests["upper"] - tests["lower"]).max() < 0.001  # pairing removed the seeds' ± 0.011
    with pytest.raises(InputError, match="seeds"):
        judge_hypotheses(run[0].isel(seed=slice(10)), run[1])
