"""Expectation propagation for a linear predictor under a Gaussian prior (Minka 2001).

Each row's likelihood is replaced by a Gaussian *site* in its linear predictor. Removing a row's
site from the posterior leaves its *cavity*, which is that row's leave-one-out prediction. Each
sweep refits all sites at once, so that cavity × site has the mean and variance of cavity ×
likelihood. A sweep costs O(n d²).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pbie_bayes.forecast.posterior.likelihoods import Censored, Likelihood
from pbie_bayes.forecast.posterior.logistic import Gaussian, covariance, gram
from pbie_bayes.inputs.arrays import Floats, Ints

MAX_SWEEPS = 100

PILOT = 7
"""A pilot fit takes every so-manyth row."""


@dataclass(frozen=True)
class Prior:
    """Independent N(0, σ²) coefficients.

    Without `group`, σ is `scale`. With it, coefficients that have the same label share a σ that
    is learned, under an exponential hyperprior whose mean is their `scale`.
    """

    scale: Floats
    group: Ints | None = None

    @classmethod
    def learned(cls, *blocks: tuple[int, float]) -> Prior:
        """One learned σ for each (width, scale) block of consecutive coefficients."""
        widths, scales = zip(*blocks, strict=True)
        return cls(np.repeat(scales, widths), np.repeat(np.arange(len(blocks)), widths))


@dataclass(frozen=True)
class Propagated:
    """What the sweeps end with."""

    posterior: Gaussian
    """Given the prior sds `sd`."""
    sd: Floats
    marginal: Gaussian
    """The posterior, widened by the uncertainty of learned sds."""
    cavities: tuple[Floats, Floats]
    """Each row's leave-one-out mean and variance."""


def propagate(
    X: Floats,
    likelihood: Likelihood,
    prior: Prior,
    start: tuple[Floats, Floats] | None = None,
    tolerance: float = 0.02,
) -> Propagated:
    """Sweep until no coefficient has more than `tolerance` of its posterior sd left to move.

    `start` is a guess at the cavities, from any similar model of the same rows. Without one, many
    rows start from a fit to a sample of them.
    """
    n, d = X.shape
    sd, coef, last_move, step = prior.scale, np.zeros(d), np.zeros(d), 1.0
    piloted = start is None and n > PILOT * max(400, 20 * d)
    if piloted:
        sample = likelihood.thinned(PILOT)
        pilot = propagate(np.asfortranarray(X[::PILOT]), sample, prior, tolerance=10 * tolerance)
        if isinstance(likelihood, Censored) and isinstance(sample, Censored):
            likelihood.noise = sample.noise
        sd, coef = pilot.sd, pilot.posterior.mean
        start = Gaussian(coef, pilot.posterior.cov / PILOT).project(X)
    mean, variance = start or (likelihood.neutral, np.zeros(n))
    precision, shift = np.zeros((2, n))
    for sweep in range(MAX_SWEEPS):
        slope, curvature = likelihood.smoothed(mean, variance)
        new_precision, new_shift = _sites(mean, variance, slope, curvature)
        precision += step * (new_precision - precision)
        shift += step * (new_shift - shift)
        information, pull = gram(X, precision), shift @ X
        cov, change = covariance(information, sd**-2.0), 0.0
        if prior.group is not None:
            before, sd = sd, _learn_scales(Gaussian(cov @ pull, cov), sd, prior.group, prior.scale)
            change = np.abs(np.log(sd / before)).max() / 4
            cov = covariance(information, sd**-2.0)
        if (sweep or piloted) and isinstance(likelihood, Censored):
            change = max(change, likelihood.learn_noise(slope, curvature))
        posterior = Gaussian(cov @ pull, cov)
        move, coef = (posterior.mean - coef) / np.sqrt(cov.diagonal()), posterior.mean
        mean, variance = _cavities(*posterior.project(X), precision, shift)
        left = size = np.abs(move).max() / step
        if sweep > (0 if piloted else 1):  # moves that shrink fast leave less than the last one
            left *= min(1, 3 * size / (np.abs(last_move).max() + 1e-300))
        if sweep and max(left, change) < tolerance:
            break
        if sweep > 1 and move @ last_move < -0.5 * last_move @ last_move:
            step = max(step / 2, 0.1)  # overshooting
        elif move @ last_move > 0:
            step = min(step * 1.2, 1.0)
        last_move = move
    if prior.group is None:
        return Propagated(posterior, sd, posterior, (mean, variance))
    # Each row also helped to choose the sds. To first order, leaving it out takes back its pull on
    # them; without that, a model with many sds would flatter its own leave-one-out score.
    loose = _scale_uncertainty(posterior, sd, prior.group, prior.scale)
    marginal = Gaussian(posterior.mean, posterior.cov + loose @ loose.T)
    extra = np.square(X @ loose).sum(axis=1)
    return Propagated(posterior, sd, marginal, (mean - slope * extra, variance + extra))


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


def _learn_scales(posterior: Gaussian, sd: Floats, group: Ints, scale: Floats) -> Floats:
    """One fixed-point step toward the log σs that maximise evidence × hyperprior (MacKay 1992).

    At the optimum σ² = (‖m‖² + σ²) / (γ + σ / θ), where γ counts the group's coefficients that
    the data determine, m is their mean and θ is the hyperprior's.
    """
    determined = np.bincount(group, 1 - posterior.cov.diagonal() / sd**2)[group]
    size = np.bincount(group, posterior.mean**2)[group]
    return np.sqrt((size + sd**2) / (determined + sd / scale))


def _scale_uncertainty(posterior: Gaussian, sd: Floats, group: Ints, scale: Floats) -> Floats:
    """A column per group: the mean's response to one standard error in log σ."""
    determined = 1 - posterior.cov.diagonal() / sd**2
    members = group[:, None] == np.unique(group)
    information = 2 * determined**2 @ members + (sd / scale)[members.argmax(axis=0)]
    response = 2 * posterior.cov @ (members * (posterior.mean / sd**2)[:, None])
    return response / np.sqrt(information)
