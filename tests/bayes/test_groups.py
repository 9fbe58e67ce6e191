"""What plain ArviZ, pandas and joblib make of a sampled model."""

import arviz as az
import joblib
import numpy as np
import pandas as pd
import pymc as pm
import pytest

from pbie_bayes import InputError, TimeDecayLogisticRegression, bayes, save

pytestmark = pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")  # within ArviZ


def test_arviz_sees_the_model_and_not_the_sampler(decayed):
    tree = bayes.to_arviz(decayed, 0)
    assert list(az.summary(tree).index) == ["intercept", *(f"beta[x{j}]" for j in range(1, 7))]
    assert set(tree["log_prior"]) == set(tree["prior"]) == {"intercept", "beta"}
    assert tree["prior"]["beta"].std() == pytest.approx(1, abs=0.06)
    assert tree["prior"]["intercept"].std() == pytest.approx(10, abs=1.5)
    assert not tree["sample_stats"]["reached_max_treedepth"].any()


def test_a_bare_run_gives_its_draws(decayed):
    tree = bayes.to_arviz(decayed.run)
    assert tree["posterior"]["beta"].equals(decayed.run.posterior["beta"])
    with pytest.raises(InputError, match="takes what fit_model returns"):
        bayes.to_arviz(decayed.run.posterior)


def test_new_rows_may_be_a_frame_in_any_order_and_have_draws(decayed):
    rows = decayed.data.take(slice(5))
    frame = pd.DataFrame(rows.features, columns=rows.feature_names).iloc[:, ::-1]
    expected = decayed.predict_proba(rows)
    np.testing.assert_allclose(decayed.predict_proba(frame), expected)
    np.testing.assert_allclose(decayed.predict_proba(rows.features), expected)
    drawn = bayes.to_arviz(decayed, 0, new_rows=frame)["predictions"].mean(("chain", "draw"))
    np.testing.assert_allclose(drawn["probability"], expected)
    np.testing.assert_allclose(drawn["y"], expected, atol=0.04)
    with pytest.raises(InputError, match="need 6 features"):
        decayed.predict_proba(rows.features[:, :4])


def test_a_potential_counts_as_prior_and_is_never_sampled_forward(decayed):
    def moved(data):
        with bayes.MODELS["time_decay"](data) as model:
            pm.Potential("moved", pm.logp(pm.Normal.dist(-4, 0.3), model["intercept"]))
        return model

    run = decayed.run  # the groups need draws, and these need not be this model's
    run = bayes.Run(moved(decayed.data), run.posterior, run.sample_stats, run.position, run.score)
    tree = bayes.to_arviz(bayes.Fit("moved", decayed.data, run), 0)
    assert not {"prior", "prior_predictive"} & set(tree.children)
    steps = (tree["posterior"]["intercept"] + 4) / 0.3
    np.testing.assert_allclose(tree["log_prior"]["moved"] + steps**2 / 2, 0.285, atol=1e-3)


def test_the_advice_of_save_works_for_a_sampled_model(decayed, tmp_path):
    X, y = decayed.data.features, decayed.outcome
    model = bayes.SampledClassifier(TimeDecayLogisticRegression()).fit(X, y)
    for sampled in (model, model.fit_):
        with pytest.raises(InputError, match=r"joblib\.dump"):
            save(sampled, tmp_path / "model.nc")
        joblib.dump(sampled, tmp_path / "model.joblib")
        again = joblib.load(tmp_path / "model.joblib")
        np.testing.assert_array_equal(again.predict_proba(X), sampled.predict_proba(X))
