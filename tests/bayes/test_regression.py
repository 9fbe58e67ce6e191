import numpy as np
import nutpie
import pytest
from scipy import stats
from scipy.special import log_expit, softmax
from sklearn.linear_model import LogisticRegression

from pbie_bayes import bayes
from pbie_bayes.verification import estimates

RNG = np.random.default_rng(0)
X = np.c_[np.ones(12), RNG.standard_normal(12)]
WEIGHT, OFFSET, SD = RNG.uniform(0.2, 2, 12), RNG.standard_normal(12), np.array([2.0, 0.7])
GRID = np.stack(np.meshgrid(*[np.linspace(-6, 6, 301)] * 2), axis=-1).reshape(-1, 2)


def sample(model, width=0):
    return bayes.sample_regression(model, bayes.Sampler(), np.random.default_rng(0), "it", width)


def assert_matches_the_grid(fit, log_likelihood):
    mass = softmax(log_likelihood @ WEIGHT + stats.norm.logpdf(GRID, 0, SD).sum(axis=1))
    mean, found = mass @ GRID, estimates.mean(fit.coefficients)
    assert (abs(found.value - mean) < 4 * found.mcse).all()
    found = estimates.sd(fit.coefficients)
    assert (abs(found.value - np.sqrt(mass @ (GRID - mean) ** 2)) < 4 * found.mcse).all()


def test_a_logistic_posterior_matches_quadrature():
    y = 1.0 * (X[:, 1] > -0.3)
    fit = sample(bayes.LinearModel(X, y, WEIGHT, SD, offset=OFFSET))
    assert_matches_the_grid(fit, log_expit((2 * y - 1) * (OFFSET + GRID @ X.T)))


def test_a_censored_normal_posterior_matches_quadrature():
    y = (2 * X[:, 1] + OFFSET).clip(-1, 0.5)
    side, f = 1.0 * (y == 0.5) - (y == -1), GRID @ X.T
    assert set(side) == {-1, 0, 1}
    fit = sample(bayes.LinearModel(X, y, WEIGHT, SD, noise=0.8, side=side))
    terms = np.where(side, stats.norm.logcdf(side * (f - y) / 0.8), stats.norm.logpdf(y, f, 0.8))
    assert_matches_the_grid(fit, terms)


def test_the_mode_is_scikit_learns(simulate):
    data = simulate(half_life=40)
    design, sd = np.c_[np.ones(120), data.features], np.r_[np.inf, np.ones(6)]
    mode = bayes.find_mode(bayes.LinearModel(design, data.outcome, data.weight, sd))
    peer = LogisticRegression(tol=1e-10).fit(data.features, data.outcome, data.weight)
    np.testing.assert_allclose(mode, np.r_[peer.intercept_, peer.coef_[0]], atol=1e-5)


def test_another_width_or_likelihood_compiles_nothing(monkeypatch):
    sample(bayes.LinearModel(X, 1.0 * (OFFSET > 0), WEIGHT, SD))
    monkeypatch.setattr(nutpie, "compile_pymc_model", lambda *_, **__: pytest.fail("compiled"))
    wide = RNG.standard_normal((30, 25))
    fit = sample(bayes.LinearModel(wide, wide[:, 0], np.ones(30), np.ones(25), noise=0.1))
    assert fit.coefficients.shape == (4, 1000, 25)
    assert fit.coefficients[..., 0].mean() == pytest.approx(1, abs=0.05)


def test_merging_equal_rows_keeps_the_likelihood():
    design, y = RNG.integers(2, size=(500, 2)), RNG.integers(2, size=500)
    model = bayes.LinearModel(design, y, RNG.random(500), SD)

    def likelihood(rows):
        return rows.weight @ log_expit(rows.design @ [0.4, -1] * (2 * rows.outcome - 1))

    assert len(model.merged().outcome) == 8
    assert likelihood(model.merged()) == pytest.approx(likelihood(model))
