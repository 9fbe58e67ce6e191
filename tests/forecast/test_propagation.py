"""Quadrature and expectation propagation against direct integration."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_expit, log_ndtr, softmax

from pbie_bayes import InputError, TimeDecayLogisticRegression
from pbie_bayes.forecast.posterior.likelihoods import Censored, Logistic
from pbie_bayes.forecast.posterior.logistic import with_intercept
from pbie_bayes.forecast.posterior.propagation import Prior, propagate
from pbie_bayes.forecast.posterior.quadrature import logistic_normal

Z = np.linspace(-12, 12, 200_001)


def tilted(mean, sd, log_likelihood):
    f = mean + sd * Z
    return f, softmax(log_likelihood(f) - Z**2 / 2)


@pytest.mark.parametrize("rows", [1, 600])  # many rows take the shorter rules
@pytest.mark.parametrize("sd", [0.01, 0.1, 0.5, 2.1, 2.3, 10, 300])
@pytest.mark.parametrize("mean", [-6, -0.5, 0, 3])
def test_integrals_of_the_logistic_function(mean, sd, rows):
    m, v = np.full(rows, float(mean)), np.full(rows, sd**2)
    f, mass = tilted(mean, sd, lambda f: 0)
    p = mass @ expit(f)
    found = logistic_normal(m, v)
    assert found[0] == pytest.approx(p, abs=1e-4)
    assert found[1] == pytest.approx(mass @ (expit(f) - p) ** 2, rel=0.01)
    for weight in (1.0, 0.05):
        f, mass = tilted(mean, sd, lambda f, w=weight: w * log_expit(f))
        slope, curvature = Logistic(np.ones(rows), np.full(rows, weight)).smoothed(m, v)
        assert m + v * slope == pytest.approx(mass @ f, abs=2e-3 * sd)
        assert v - v**2 * curvature == pytest.approx(mass @ (f - mass @ f) ** 2, rel=5e-3)


@pytest.mark.parametrize("side", [-1, 0, 1])
def test_a_censored_report(side):
    def log_likelihood(f):
        return log_ndtr(side * (f - 1) / 0.5) if side else -(((f - 1) / 0.5) ** 2) / 2

    f, mass = tilted(0.2, 1.0, log_likelihood)
    one = np.ones(1)
    slope, curvature = Censored(one, side * one, one, 0.25).smoothed(0.2 * one, one)
    assert 0.2 + slope == pytest.approx(mass @ f)
    assert 1 - curvature == pytest.approx(mass @ (f - mass @ f) ** 2)


@pytest.mark.parametrize("half_life", [None, 15])
@pytest.mark.parametrize("separable", [False, True])
def test_the_base_learner_against_its_posterior_on_a_grid(half_life, separable):
    rng = np.random.default_rng(1)
    x, time = rng.normal(size=(40, 2)), np.arange(40.0)
    y = x @ [1.5, -1] + (0 if separable else rng.logistic(size=40)) > 0
    model = TimeDecayLogisticRegression(0.5, half_life, fit_intercept=False, time_column=2)
    model.fit(np.c_[x, time], y)

    grid = np.stack(np.meshgrid(*[np.linspace(-8, 8, 321)] * 2), axis=-1).reshape(-1, 2)
    weights = 0.5 ** ((39 - time) / (half_life or np.inf))
    mass = softmax(log_expit(grid @ x.T * (2 * y - 1)) @ weights - 0.25 * (grid**2).sum(axis=1))
    np.testing.assert_allclose(model.coef_[0], mass @ grid, atol=0.01)
    assert model.intercept_ == 0
    np.testing.assert_allclose(
        model.predict_proba(np.c_[x, np.full(40, 39)])[:, 1], mass @ expit(grid @ x.T), atol=0.005
    )


def test_the_intercept_is_for_features_as_given():
    rng = np.random.default_rng(2)
    x = rng.normal(2000, 2, (4000, 1))
    model = TimeDecayLogisticRegression().fit(x, rng.random(4000) < expit(x[:, 0] - 2001))
    assert -model.intercept_[0] / model.coef_[0, 0] == pytest.approx(2001, abs=0.15)


def test_cavities_are_leave_one_out_predictions():
    rng = np.random.default_rng(3)
    X = with_intercept(rng.normal(size=(40, 3)))
    y, prior = 1.0 * (X[:, 1] + rng.logistic(size=40) > 0), Prior(np.ones(4))
    cavities = propagate(X, Logistic(y, np.ones(40)), prior).cavities
    refits = [
        propagate(X, Logistic(y, 1.0 * (np.arange(40) != i)), prior).posterior.project(X[[i]])
        for i in range(40)
    ]
    expected = logistic_normal(*np.array(refits)[..., 0].T)[0]
    np.testing.assert_allclose(logistic_normal(*cavities)[0], expected, atol=0.01)


def test_the_prior_sd_and_the_noise_are_recovered():
    rng = np.random.default_rng(4)
    X, beta = rng.normal(size=(10_000, 40)), rng.normal(0, 0.3, 40)
    z = np.clip(X @ beta + rng.normal(0, 0.5, 10_000), -1, 1)
    likelihood = Censored(z, np.trunc(z), np.ones(10_000), 2.0)
    fit = propagate(X, likelihood, Prior.learned((40, 1.0)))
    assert likelihood.noise == pytest.approx(0.25, rel=0.07)
    assert fit.sd[0] == pytest.approx(np.sqrt(np.mean(beta**2)), rel=0.1)


@pytest.mark.parametrize(("cell", "cause"), [(np.nan, "contains NaN"), ("high", "not a number")])
def test_the_base_learner_takes_only_numbers(cell, cause):
    with pytest.raises(InputError, match=cause):
        TimeDecayLogisticRegression().fit(pd.DataFrame({"x": [1, 2, cell]}), [0, 1, 0])
