from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from pbie_bayes import (
    InputError,
    PBIEClassifier,
    PublishedPBIEClassifier,
    TimeDecayLogisticRegression,
    crosscheck,
    datasets,
    load,
    save,
)
from pbie_bayes.bayes import Sampler
from pbie_bayes.bayes.data import MAX_ROWS
from pbie_bayes.checks.comparison import compare
from pbie_bayes.forecast import equations
from pbie_bayes.verification.verdicts import judge

ROLES = {"time_column": "time", "expert_column": "expert"}
FORMS = {
    "published": (PublishedPBIEClassifier, ROLES),
    "default": (PBIEClassifier, ROLES | {"half_life": 300}),
    "base": (TimeDecayLogisticRegression, {"time_column": "time", "half_life": 300}),
}


def rows(n, form="default", seed=0):
    """Six encoded features, whatever the form, so that one compiled model serves every test."""
    data = datasets.make_pbie_data(n, n_features=6, random_state=seed)
    return data.X.drop(columns=["expert"] * (form == "base")), data.y


def table(estimator, X, y, sampler=None):
    checked = compare(estimator.fit(X, y), X, y, sampler or Sampler(), np.random.default_rng(0))
    return judge(checked.comparisons).to_dataframe()


def wrong(found):
    return set(found["family"][found["verdict"] == "disagrees"])


@pytest.fixture(scope="module")
def result():
    return crosscheck(PublishedPBIEClassifier(**ROLES), *rows(160), random_state=1)


def test_identities_agree_and_plug_ins_approximate(result):
    found = result["crosscheck"].to_dataset().to_dataframe()
    verdicts = found.groupby("family")["verdict"].agg(set)
    for family in ("mode", "beta_mean", "beta_sd", "beta_q05", "beta_q95", "p_final_at_mode"):
        assert verdicts[family] == {"agrees"}
    for family in ("coefficient", "psi_base", "uncertainty", "p_final"):
        assert verdicts[family] == {"approximates"}
    assert (found["mcse"][found["family"] == "beta_mean"] > 0).all()
    assert result["propositions"]["verdict"].values.tolist() == ["holds", "refuted", "refuted"]


def test_p_final_is_carried_draw_by_draw(result):
    draws = result["posterior"]
    np.testing.assert_allclose(draws["p_final"], 0.8 * draws["psi_scen"] + 0.2 * draws["psi_post"])
    assert (draws["p_final"].std(("chain", "draw")) > 0.005).all()


@pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")  # within ArviZ
def test_the_stored_result_is_plain_arviz(result, tmp_path):
    save(result, tmp_path / "result.nc")
    assert load(tmp_path / "result.nc")["crosscheck"].equals(result["crosscheck"])
    with az.from_netcdf(tmp_path / "result.nc") as tree:
        assert "intercept" in az.summary(tree).index
        assert az.loo(tree).elpd == pytest.approx(result["loo"]["elpd"].item(), abs=0.05)
        assert tree["posterior_predictive"]["y"].shape == (4, 1000, 160)
        theirs = az.psense(tree, var_names="psi_base", group="prior")["psi_base"]
        np.testing.assert_allclose(result["sensitivity"]["prior"], theirs, rtol=1e-4)


def test_predictive_checks_notice_what_the_model_leaves_out():
    data = datasets.make_pbie_data(400, n_features=6, expert="private", random_state=0)
    found = crosscheck(PBIEClassifier(**ROLES), data.X, data.y)
    p_value = found["predictive"]["p_value"].to_series()
    assert p_value["highest reports"] < 0.01 < p_value["all rows"]
    assert set(found["crosscheck"]["verdict"].values) == {"agrees", "approximates"}
    assert set(found["propositions"]["verdict"].values) == {"holds"}
    assert set(found["propositions"]["posterior_verdict"].values) == {"holds"}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("case", ["tiny", "rare", "large"])
def test_correct_forecasters_never_disagree(form, case):
    X, y = rows({"tiny": 12, "rare": 150, "large": 800}[case], form)
    if case == "rare":
        y = (X["x1"].rank() > 147).astype(int)
    cls, settings = FORMS[form]
    assert set(table(cls(**settings), X, y)["verdict"]) == {"agrees", "approximates"}


@pytest.mark.parametrize(
    "estimator",
    [
        PublishedPBIEClassifier(scenarios="scaled", use_intuition=False, use_decay=False, **ROLES),
        PublishedPBIEClassifier(use_scenarios=False, use_monte_carlo=False, t_query=500, **ROLES),
        PBIEClassifier(use_uncertainty=False, scenarios=None, **ROLES),
    ],
    ids=["no intuition", "no scenarios", "no uncertainty"],
)
def test_ablations_are_checked_against_their_own_model(estimator):
    assert set(table(estimator, *rows(100))["verdict"]) == {"agrees", "approximates"}


def swap_shapes(monkeypatch, cls):
    prior = equations.beta_prior
    monkeypatch.setattr(equations, "beta_prior", lambda *inputs: prior(*inputs)[::-1])
    return cls


def truncate_counts(monkeypatch, cls):
    class Truncating(cls):
        def _synthesis(self, parts):
            return super()._synthesis({**parts, "successes": np.floor(parts["successes"])})

    return Truncating


def drop_weights(monkeypatch, cls):
    class Undecayed(cls):
        def _weigh(self, time, gamma, t_query):
            kept, weights = super()._weigh(time, gamma, t_query)  # n_eff_ is still reported right
            return kept, np.ones(len(weights))

    return Undecayed


def double_penalty(monkeypatch, cls):
    class Overpenalised(cls):
        """Fits at twice the penalty that its settings and `l2_` admit to."""

        def fit(self, X, y):
            settable = hasattr(self, "l2")
            if settable:
                self.l2 *= 2
            super().fit(X, y).l2_ /= 2
            if settable:
                self.l2 /= 2
            return self

    return Overpenalised


@pytest.mark.parametrize(
    ("form", "fault", "n", "family"),
    [
        ("published", swap_shapes, 160, "beta_mean"),
        ("published", truncate_counts, 800, "alpha_post"),
        ("published", drop_weights, 160, "mode"),
        ("published", double_penalty, 160, "mode"),
        ("default", swap_shapes, 160, "p_final"),
        ("default", truncate_counts, 800, "alpha_post"),
        ("default", drop_weights, 160, "psi_base"),
        ("default", double_penalty, 800, "coefficient"),
        ("base", drop_weights, 160, "psi_base"),
        ("base", double_penalty, 30, "coefficient"),
        ("base", double_penalty, 3000, "coefficient"),
    ],
)
def test_planted_faults_disagree(form, fault, n, family, monkeypatch):
    cls, settings = FORMS[form]
    assert family in wrong(table(fault(monkeypatch, cls)(**settings), *rows(n, form)))


def test_a_fitted_forecaster_is_checked_as_it_stands():
    X, y = rows(100, "base")
    model = TimeDecayLogisticRegression(time_column="time").fit(X, np.where(y, "rain", "dry"))
    model.posterior_ = replace(model.posterior_, cov=model.posterior_.cov / 2)
    found = crosscheck(model, X, np.where(y, "rain", "dry"), query=X.iloc[:2])
    assert "coefficient_sd" in wrong(found["crosscheck"].to_dataset().to_dataframe())
    assert found["posterior"]["p_final"].shape == (4, 1000, 2)


def test_a_failed_sampler_is_inconclusive_even_of_a_fault(monkeypatch):
    faulty = swap_shapes(monkeypatch, PublishedPBIEClassifier)(**ROLES)
    found = table(faulty, *rows(60), Sampler(draws=20, tune=20, chains=2))
    assert set(found["verdict"].drop(["n_eff", "penalty"])) == {"inconclusive"}


def test_bad_input_is_refused_before_anything_is_fitted():
    class Unfittable(PBIEClassifier):
        def fit(self, X, y):
            raise AssertionError

    many = pd.DataFrame({"x": np.zeros(MAX_ROWS + 1)})
    with pytest.raises(InputError, match="at most 200,000 rows"):
        crosscheck(Unfittable(), many, np.arange(len(many)) % 2)
    with pytest.raises(InputError, match="nor one of time_decay"):
        crosscheck(Unfittable(), *rows(20), model="horse")
    with pytest.raises(InputError, match="not a LogisticRegression"):
        crosscheck(LogisticRegression(), *rows(20))
