"""What is compared between a forecaster and its twin, and what each comparison may be off by."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr
from scipy import stats
from scipy.special import expit

from pbie_bayes.bayes.conjugate import beta_shapes
from pbie_bayes.bayes.fit import Fit
from pbie_bayes.bayes.sampling import Run
from pbie_bayes.checks.twin import Twin, is_published, mix_scenarios, scenario_share
from pbie_bayes.forecast.posterior.quadrature import logistic_normal
from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.verification import estimates
from pbie_bayes.verification.estimates import Estimate
from pbie_bayes.verification.verdicts import Comparison

ROUNDING = 1e-6
"""The relative error allowed in a sum, or in a Beta's shape."""
OPTIMISER = 2e-3
"""The distance allowed between two optimisers' answers, in posterior sds."""
QUADRATURE = 1e-4
"""The error allowed in an integral over a normal."""
MEAN_ERROR = (0.01, 0.3)
SD_ERROR = (0.02, 0.9)
"""Expectation propagation may be off by a + b r² posterior sds, in a mean and in an sd. r is the
share of the sd that the score leaves unexplained: 0 for a normal posterior, where EP is exact."""


def compare_twin(estimator: Any, parts: xr.Dataset, twin: Twin) -> list[Comparison]:
    """Every comparison for this forecaster. `parts` is its `closed_form` at the query rows."""
    labels = [f"row {row}" for row in parts["query"].values]
    regression = _modes if is_published(estimator) else _moments
    found = [*_settings(estimator, twin), *regression(estimator, parts, twin, labels)]
    if twin.intuition:
        found += _beta(parts, twin.intuition, labels)
        found += _final(estimator, parts, twin, labels)
    return found


def compare_other(parts: xr.Dataset, fit: Fit, forecast: Floats) -> Comparison:
    """P_final against the forecasts of a model that the closed form never claimed to be."""
    labels = [f"row {row}" for row in parts["query"].values]
    posterior, ok = estimates.mean(forecast), fit.run.health.ok
    return Comparison(
        "other_model", labels, "approximation", parts["p_final"], posterior, np.inf, ok
    )


def coefficients(fit: Fit) -> tuple[list[str], Floats]:
    """The names and the draws of the intercept, if there is one, and the slopes."""
    posterior, names = fit.run.posterior, list(fit.data.feature_names)
    if "intercept" not in posterior:
        return names, posterior["beta"].values
    return ["(intercept)", *names], np.dstack([posterior["intercept"], posterior["beta"]])


def _settings(estimator: Any, twin: Twin) -> Iterator[Comparison]:
    data = twin.base.fit.data
    for name, closed, value in (
        ("n_eff", estimator.n_eff_, data.weight.sum()),
        ("penalty", estimator.l2_, data.l2),
    ):
        exact = Estimate(value)
        yield Comparison(name, [""], "identity", closed, exact, ROUNDING * value, True, np.nan)


def _modes(
    estimator: Any, parts: xr.Dataset, twin: Twin, labels: Sequence[str]
) -> Iterator[Comparison]:
    """The published base learner claims the mode, and stands in for means by plugging it in."""
    fit, ok = twin.base.fit, twin.base.fit.run.health.ok
    names, draws = coefficients(fit)
    mode, scale = np.r_[fit.run.mode["intercept"], fit.run.mode["beta"]], _reach(fit)
    beta, psi = estimator.posterior_.mean, twin.draws["psi_base"].values
    yield _at_mode("mode", names, beta, mode, draws, ok, scale)
    yield _plug_in("coefficient", names, beta, mode, estimates.mean(draws), draws, ok, scale)
    at_mode = expit(twin.base.logit_at_mode())
    yield _at_mode("psi_base_at_mode", labels, parts["psi_base"], at_mode, psi, ok)
    yield _plug_in("psi_base", labels, parts["psi_base"], at_mode, estimates.mean(psi), psi, ok)
    sigma_u = estimator.sigma_u * estimator.use_uncertainty
    u = sigma_u * np.sqrt(at_mode * (1 - at_mode) / fit.data.weight.sum())
    yield _plug_in("uncertainty", labels, parts["uncertainty"], u, estimates.sd(psi), psi, ok)


def _moments(
    estimator: Any, parts: xr.Dataset, twin: Twin, labels: Sequence[str]
) -> Iterator[Comparison]:
    """Expectation propagation claims the posterior's means and sds, nearly."""
    fit, ok, score = twin.base.fit, twin.base.fit.run.health.ok, twin.base.fit.run.score

    def near(
        family: str, keys: Sequence[str], closed: Any, found: Estimate, allowed: Floats, scale: Any
    ) -> Comparison:
        return Comparison(family, keys, "approximation", closed, found, allowed, ok, scale)

    names, beta = coefficients(fit)
    free, gaussian = slice(-len(names), None), estimator.posterior_
    mean, sd = estimates.mean(estimates.without_score(beta, score)), estimates.sd(beta)
    allowed, reach = _propagation_error(beta, score) * sd.value, _reach(fit)[free]
    yield near("coefficient", names, gaussian.mean[free], mean, allowed[0], reach)
    yield near("coefficient_sd", names, gaussian.cov.diagonal()[free] ** 0.5, sd, allowed[1], reach)

    psi, logit = twin.draws["psi_base"].values, twin.base.logit()
    mean, sd = estimates.mean(estimates.without_score(psi, score)), estimates.sd(psi)
    normal = _normal_forecasts(logit, score)
    if not getattr(estimator, "use_uncertainty", True):  # it plugs in the mean log-odds
        normal[:, 0] = _normal_forecasts(logit, score, spread=0)[:, 0]
    allowed = np.abs(normal - [mean.value, sd.value]).max(axis=0) + QUADRATURE
    yield near("psi_base", labels, parts["psi_base"], mean, allowed[0], 1)
    yield near("uncertainty", labels, parts["psi_base_sd"], sd, allowed[1], 1)


def _normal_forecasts(logit: Floats, score: Floats, spread: float = 1) -> Floats:
    """The mean and sd of σ(f), for normals f whose moments are the draws', give or take EP's error.

    No normal does better, so their distance from the posterior's own values is what a correct
    closed form may be off. The shape is (corner, mean or sd, query).
    """
    centre = estimates.without_score(logit, score).mean(axis=(0, 1))
    sd = logit.std(axis=(0, 1))
    shift, stretch = _propagation_error(logit, score)
    corners = [
        logistic_normal(centre + a * shift * sd, (spread * sd * (1 + stretch) ** b) ** 2)
        for a in (-1, 1)
        for b in (-1, 1)
    ]
    return np.array([(mean, np.sqrt(variance)) for mean, variance in corners])


def _propagation_error(draws: Floats, score: Floats) -> Floats:
    """The error allowed in the mean and in the sd of a linear quantity, in posterior sds."""
    left = estimates.without_score(draws, score).std(axis=(0, 1))
    r = left / np.maximum(draws.std(axis=(0, 1)), 1e-300)
    return np.array([a + b * r**2 for a, b in (MEAN_ERROR, SD_ERROR)])


def _beta(parts: xr.Dataset, run: Run, labels: Sequence[str]) -> Iterator[Comparison]:
    """The Beta-Binomial update is exact, so all of these are identities."""
    theta, ok = run.posterior["theta"].values, run.health.ok
    shapes = beta_shapes(run)
    total = shapes.sum(axis=0)
    for name, shape, other in zip(("alpha_post", "beta_post"), shapes, shapes[::-1], strict=True):
        exact, reach = Estimate(shape), other / total**2
        yield Comparison(name, labels, "identity", parts[name], exact, ROUNDING * total, ok, reach)
    beta = stats.beta(parts["alpha_post"].values, parts["beta_post"].values)
    for name, closed, posterior in (
        ("beta_mean", parts["psi_post"], estimates.mean(theta)),
        ("beta_sd", beta.std(), estimates.sd(theta)),
        ("beta_q05", beta.ppf(0.05), estimates.quantile(theta, 0.05)),
        ("beta_q95", beta.ppf(0.95), estimates.quantile(theta, 0.95)),
    ):
        yield Comparison(name, labels, "identity", closed, posterior, _skew_margin(shapes), ok)


def _final(
    estimator: Any, parts: xr.Dataset, twin: Twin, labels: Sequence[str]
) -> Iterator[Comparison]:
    assert twin.intuition
    draws, closed, shapes = (
        twin.draws["p_final"].values,
        parts["p_final"],
        beta_shapes(twin.intuition),
    )
    if not twin.scenarios:
        margin, ok = _skew_margin(shapes), twin.intuition.health.ok
        yield Comparison("p_final", labels, "identity", closed, estimates.mean(draws), margin, ok)
        return
    psi_scen = mix_scenarios(estimator, [each.logit_at_mode() for each in twin.scenarios])
    share, ok = scenario_share(estimator), twin.sampled_well
    at_mode = share * psi_scen + (1 - share) * shapes[0] / shapes.sum(axis=0)
    yield _at_mode("p_final_at_mode", labels, closed, at_mode, draws, ok)
    yield _plug_in("p_final", labels, closed, at_mode, estimates.mean(draws), draws, ok)


def _at_mode(
    family: str,
    labels: Sequence[str],
    closed: Any,
    at_mode: Floats,
    draws: Floats,
    ok: bool,
    scale: Any = 1.0,
) -> Comparison:
    tolerance = OPTIMISER * draws.std(axis=(0, 1)) + 1e-12
    return Comparison(family, labels, "identity", closed, Estimate(at_mode), tolerance, ok, scale)


def _plug_in(
    family: str,
    labels: Sequence[str],
    closed: Any,
    at_mode: Floats,
    posterior: Estimate,
    draws: Floats,
    ok: bool,
    scale: Any = 1.0,
) -> Comparison:
    """A plug-in may miss the posterior by as much as the same formula does at PyMC's own mode."""
    tolerance = np.abs(at_mode - posterior.value) + OPTIMISER * draws.std(axis=(0, 1)) + 1e-12
    return Comparison(family, labels, "approximation", closed, posterior, tolerance, ok, scale)


def _skew_margin(shapes: Floats) -> Floats:
    """With a shape near or below 1, a few far draws carry each summary, and its error is not
    normal. So allow a tenth of the sd over the smaller shape: next to nothing for a bell."""
    total = shapes.sum(axis=0)
    with np.errstate(all="ignore"):
        return 0.1 * np.sqrt(shapes.prod(axis=0) / (total + 1)) / total / shapes.min(axis=0)


def _reach(fit: Fit) -> Floats:
    """The change in probability per unit of each coefficient, averaged over the rows."""
    data, posterior = fit.data, fit.run.posterior.mean(("chain", "draw"))
    p = expit(float(posterior.get("intercept", 0)) + data.features @ posterior["beta"].values)
    slope = p * (1 - p) / len(p)
    return np.r_[slope.sum(), slope @ np.abs(data.features)]
