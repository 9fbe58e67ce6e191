import numpy as np
import pytest

from pbie_bayes import PublishedPBIEClassifier, datasets, studies
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.report.study import page
from pbie_bayes.studies.components import noise_regimes
from pbie_bayes.studies.experiment import run_experiment, split_table

OWN = {"own": PublishedPBIEClassifier(kappa=50, use_monte_carlo=False)}
QUIET = {"rivals": ["logistic"], "with_expert": True, "seeds": 2, "n_jobs": 1, "progress": False}


def test_the_three_parts_score_the_same_rows():
    noisy = noise_regimes([0, 0.2], 60, n_fresh=50, n_features=5)
    result = run_experiment(OWN, noisy[0.2], noise_regimes=noisy, **QUIET)
    scores = result["comparison"]["fresh"].sel(metric="brier")
    rivals = ["logistic", "logistic, with expert", "expert alone", "true probabilities"]
    assert scores["model"].values.tolist() == ["own", *rivals]
    own = {"model": "own", "metric": "brier"}
    whole = result["ablation"]["fresh"].sel(removed="nothing", **own)
    usual_noise = result["sensitivity"]["fresh"].sel(regime=["noise 0.2"], **own)
    np.testing.assert_allclose([whole, usual_noise], [scores.sel(model="own")] * 2)
    assert result["hypotheses"].attrs["alpha"] == 0.05


def test_a_table_with_no_expert_and_no_truth_gets_no_such_rows():
    data = datasets.make_pbie_data(100, expert=None, n_features=3, random_state=0)
    regime = studies.from_table(data.X, data.y)
    result = run_experiment(OWN, regime, ablation=False, **QUIET)
    assert set(result.children) == {"comparison", "differences", "hypotheses"}
    assert result["comparison"]["model"].values.tolist() == ["own", "logistic"]
    assert split_table(regime(0))["Rows"].tolist() == [40, 10, 50]


def test_the_best_model_is_named_and_the_others_are_paired_against_it():
    options = QUIET | {"seeds": 6, "with_expert": False, "ablation": False}
    result = run_experiment(OWN, studies.simulated(400, n_fresh=500), **options)
    assert result["differences"].attrs["of"] == "logistic"
    report = page(result)
    assert report.verdicts[0].label == "wins"
    assert report.verdicts[0].text.startswith("logistic has the lowest Brier score on the fresh")
    h0, _, h2 = (row[1].label for row in report.overview[0].rows)
    assert (h0, h2) == ("not reproduced", "not testable")
    assert all(figure.caption for figure in report.figures())


def test_an_experiment_in_which_every_forecaster_fails_is_an_error():
    with pytest.raises(InputError, match=r"^kappa must"):
        run_experiment({"own": PublishedPBIEClassifier(kappa=-1)}, studies.simulated(60), **QUIET)
