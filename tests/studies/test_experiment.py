import numpy as np

from pbie_bayes import PublishedPBIEClassifier, datasets, studies
from pbie_bayes.studies.experiment import run_experiment, split_table

OWN = {"own": PublishedPBIEClassifier(kappa=50, use_monte_carlo=False)}
QUIET = {"rivals": ["logistic"], "with_expert": True, "seeds": 2, "n_jobs": 1, "progress": False}


def test_the_three_parts_score_the_same_rows():
    result = run_experiment(OWN, studies.simulated(60, n_fresh=50), noise_size=60, **QUIET)
    scores = result["comparison"]["test"].sel(metric="brier")
    rivals = ["logistic", "logistic, with expert", "expert alone", "true probabilities"]
    assert scores["model"].values.tolist() == ["own", *rivals]
    own = {"model": "own", "metric": "brier"}
    whole = result["ablation"]["test"].sel(removed="nothing", **own)
    usual_noise = result["sensitivity"]["test"].sel(regime=["noise 0.05"], **own)
    np.testing.assert_allclose([whole, usual_noise], [scores.sel(model="own")] * 2)
    assert result["hypotheses"].attrs["alpha"] == 0.05


def test_a_table_with_no_expert_and_no_truth_gets_no_such_rows():
    data = datasets.make_pbie_data(100, expert=None, n_features=3, random_state=0)
    regime = studies.from_table(data.X, data.y)
    result = run_experiment(OWN, regime, ablation=False, **QUIET)
    assert set(result.children) == {"comparison", "differences"}
    assert result["comparison"]["model"].values.tolist() == ["own", "logistic"]
    assert split_table(regime(0))["Rows"].tolist() == [40, 10, 50]
