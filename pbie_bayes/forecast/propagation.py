"""Expectation propagation for a linear predictor under a Gaussian prior (Minka 2001).

Each row's likelihood is replaced by a Gaussian *site* in its linear predictor. Removing a row's
site from the posterior leaves its *cavity*, which is that row's leave-one-out prediction. Each
sweep refits all sites at once, so that cavity × site has the mean and variance of cavity ×
likelihood. A sweep costs O(n d²).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pbie_bayes.forecast.likelihoods import Censored, Likelihood
from pbie_bayes.forecast.logistic import Gaussian, covariance, gram
from pbie_bayes.inputs.arrays import Floats, Ints

MAX_SWEEPS = 100


@dataclass(frozen=True)
class Prior:
    """Independent N(0, sd²) coefficients. Those in `groups[k]` share an sd that is learned.

    Each learned sd has an exponential hyperprior, whose mean is the group's value in `sd`.
    """

    sd: Floats
    groups: tuple[Ints, ...] = ()


@dataclass(frozen=True)
class Propagated:
    """The posterior, the prior sds that it ended with, and each row's cavity."""

    posterior: Gaussian
    sd: Floats
    loo_mean: Floats
    loo_variance: Floats


def propagate(
    X: Floats,
    likelihood: Likelihood,
    prior: Prior,
    start: Gaussian | None = None,
    tolerance: float = 0.01,
) -> Propagated:
    """Sweep until no coefficient moves by more than `tolerance` of its posterior sd."""
    sd = prior.sd.copy()
    n, d = X.shape
    posterior = start or Gaussian(np.zeros(d), np.zeros((d, d)))
    mean, variance = posterior.project(X) if start else np.zeros((2, n))
    precision, shift = np.zeros((2, n))
    step, last_move = 1.0, np.zeros(d)
    for sweep in range(MAX_SWEEPS):
        slope, curvature = likelihood.smoothed(mean, variance)
        new_precision, new_shift = _sites(mean, variance, slope, curvature)
        precision += step * (new_precision - precision)
        shift += step * (new_shift - shift)
        information, pull = gram(X, precision), shift @ X
        cov = covariance(information, sd**-2.0)
        change = 0.0
        if prior.groups and (sweep or start):
            before, sd = sd, _learn_scales(Gaussian(cov @ pull, cov), sd, prior)
            change = np.abs(np.log(sd / before)).max()
            cov = covariance(information, sd**-2.0)
        if isinstance(likelihood, Censored):
            change = max(change, likelihood.learn_noise(slope, curvature))
        previous, posterior = posterior, Gaussian(cov @ pull, cov)
        move = (posterior.mean - previous.mean) / np.sqrt(cov.diagonal())
        mean, variance = _cavities(*posterior.project(X), precision, shift)
        if (sweep or start) and max(np.abs(move).max(), change) < tolerance * step:
            break
        if move @ last_move < -0.5 * last_move @ last_move:  # overshooting: take shorter steps
            step = max(step / 2, 0.1)
        last_move = move
    return Propagated(posterior, sd, mean, variance)


def _sites(
    mean: Floats, variance: Floats, slope: Floats, curvature: Floats
) -> tuple[Floats, Floats]:
    """Each site's precision, and precision × mean, by matching moments."""
    curvature = np.maximum(curvature, 0)  # both likelihoods are log-concave
    kept = np.maximum(1 - variance * curvature, 1e-6)
    return curvature / kept, (slope + mean * curvature) / kept


def _cavities(
    mean: Floats, variance: Floats, precision: Floats, shift: Floats
) -> tuple[Floats, Floats]:
    kept = np.maximum(1 - variance * precision, 1e-9)
    return (mean - variance * shift) / kept, variance / kept


def _learn_scales(posterior: Gaussian, sd: Floats, prior: Prior) -> Floats:
    """One fixed-point step toward the log sds that maximise evidence × hyperprior (MacKay 1992).

    At the optimum, σ² = (‖m‖² + σ²) / (γ + σ / θ), where γ counts the coefficients that the data
    determine and θ is the hyperprior's mean.
    """
    determined = 1 - posterior.cov.diagonal() / sd**2
    sd = sd.copy()
    for group in prior.groups:
        now, m = sd[group[0]], posterior.mean[group]
        sd[group] = np.sqrt((m @ m + now**2) / (determined[group].sum() + now / prior.sd[group[0]]))
    return sd
