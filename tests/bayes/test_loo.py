from dataclasses import replace

import arviz as az
import numpy as np
import pytest
from scipy.special import log_expit

from pbie_bayes import InputError, bayes
from pbie_bayes.bayes import loo

pytestmark = pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")  # within ArviZ


def test_loo_under_weights_matches_exact_refits(decayed):
    data, rows, exact = decayed.data, np.arange(3, 120, 8), []
    for i in rows:
        without = replace(data, weight=data.weight * (np.arange(120) != i))
        p = bayes.fit_model("time_decay", without, random_state=0).predict_proba(data.take([i]))[0]
        exact.append(np.log(p if data.outcome[i] else 1 - p))
    np.testing.assert_allclose(bayes.psis_loo(decayed).elpd[rows], exact, atol=0.06)


def test_plain_arviz_loo_is_right_on_our_groups_and_wrong_on_the_obvious_ones(decayed):
    tree = bayes.to_arviz(decayed, 0)
    right = tree["loo"]["elpd"].item()
    assert az.loo(tree).elpd == pytest.approx(right, abs=0.05)
    tree["log_likelihood"]["y"] = tree["log_likelihood"]["y"] - tree["loo"]["offset"]
    assert abs(az.loo(tree).elpd - right) > 10


def test_without_weights_the_log_likelihood_is_the_plain_one(simulate):
    fit = bayes.fit_model("time_decay", simulate(), random_state=0)
    posterior, tree = fit.run.posterior, bayes.to_arviz(fit, 0)
    logit = (
        posterior["intercept"].values[..., None] + posterior["beta"].values @ fit.data.features.T
    )
    expected = log_expit(logit * (2 * fit.data.outcome - 1))
    np.testing.assert_allclose(tree["log_likelihood"]["y"], expected, rtol=1e-5)


def test_rows_of_no_weight_are_scored_as_held_out(simulate):
    data = simulate(weight=np.arange(120) >= 20)
    fit = bayes.fit_model("time_decay", data, random_state=0)
    held_out = np.log(abs(1 - data.outcome - fit.predict_proba(data)))
    found = az.loo(bayes.to_arviz(fit, 0), pointwise=True)
    np.testing.assert_allclose(found.elpd_i[:20], held_out[:20], atol=1e-4)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")  # k is noisy in so few draws
def test_groups_over_rows_are_thinned_and_arviz_still_reads_them(decayed, monkeypatch):
    whole = bayes.psis_loo(decayed).elpd.sum()
    monkeypatch.setattr(loo, "CELLS", 1000)
    tree = bayes.to_arviz(decayed, 0)
    assert (tree["posterior"].sizes["draw"], tree["log_likelihood"].sizes["draw"]) == (100, 100)
    assert az.loo(tree).elpd == pytest.approx(whole, abs=1)
    assert (az.psense(tree, var_names="beta", group="likelihood")["beta"] > 0.03).all()


def test_comparison_prefers_the_model_that_can_see_the_signal(decayed):
    blind = bayes.fit_model("time_decay", replace(decayed.data, l2=1e6), random_state=0)
    table = bayes.compare_models({"blind": bayes.psis_loo(blind), "full": bayes.psis_loo(decayed)})
    assert table["elpd_diff"].sel(model="full") == 0
    assert table["stacking"].sel(model="full") > 0.7
    assert table["pseudo_bma_plus"].sel(model="full") > 0.9


def test_fits_are_compared_as_they_come(decayed):
    blind = bayes.fit_model("time_decay", replace(decayed.data, l2=1e6), random_state=0)
    assert bayes.compare_models({"a": blind, "b": decayed})["elpd"].idxmax() == "b"
    assert bayes.compare_models([blind, decayed])["elpd"].idxmax() == "time_decay (2)"
    with pytest.raises(InputError, match="takes what fit_model returns, not a Run"):
        bayes.compare_models([blind.run, decayed.run])
    with pytest.raises(InputError, match="at least two fits"):
        bayes.compare_models(decayed)


def test_smoothing_only_the_rough_rows_changes_no_score(decayed):
    logit = np.concatenate(decayed.logit())
    quick = bayes.loo_from_draws(logit, decayed.outcome, decayed.exponents, every_k=False)
    np.testing.assert_allclose(quick.elpd, bayes.psis_loo(decayed).elpd, atol=0.01)
