"""Choose a half-life by how well each candidate would have forecast the training rows.

The marginal likelihood cannot do this: decay changes the likelihood itself, so evidences at two
half-lives are not of the same data.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from pbie_bayes.forecast.decay import decay_rate, decay_weights, kish_scaled
from pbie_bayes.forecast.default.training import linear_prior
from pbie_bayes.forecast.posterior.likelihoods import Logistic
from pbie_bayes.forecast.posterior.logistic import log_likelihood, posterior_mode, with_intercept
from pbie_bayes.forecast.posterior.propagation import propagate
from pbie_bayes.inputs.arrays import Floats, Ints
from pbie_bayes.inputs.splits import forward_cuts

ORIGINS = 20

RUNGS = 8
"""Candidates: half the span of the times, a quarter of it, and so on."""

FEWEST_ROWS = 25
"""In a half-life. With fewer, the search rewards chasing the latest run."""

CAUTION, HURDLE = 1.5, 2.0
"""A candidate scores its gain over no decay, less this many standard errors, and that must come
to this many nats. The error is from the blocks that lose: one large gain is a jump, not noise."""


def choose_half_life(features: Floats, y: Floats, time: Floats) -> float | None:
    """The half-life with the best forward log score, or None. Rows are in time order.

    The search goes down the ladder until a rung is clearly worse than the best so far, then takes
    the top of the parabola through the best rung and its neighbours.
    """
    X, n = with_intercept(features), len(y)
    cuts = forward_cuts(time, min(ORIGINS, n // 8), max(FEWEST_ROWS, n // 10))
    rungs = min(RUNGS, int(np.log2(n / FEWEST_ROWS)))
    if len(cuts) < 2 or rungs < 1:
        return None
    # The span of the latest four fifths, scaled up, so that a stray ancient date cannot stretch it.
    span = 1.25 * (time[-1] - time[n // 5]) or time[-1] - time[0]
    recent = slice(-min(max(n // 4, 200), 2_000), None)
    likelihood = Logistic(y[recent], np.ones(len(y[recent])))
    sd = propagate(X[recent], likelihood, linear_prior(features.shape[1]), tolerance=0.2).sd

    undecayed, scores = forward_scores(X, y, time, cuts, 0.0, sd), [0.0]
    for rung in range(1, rungs + 1):
        gains = forward_scores(X, y, time, cuts, decay_rate(span / 2**rung), sd) - undecayed
        losses = np.minimum(gains, 0)
        scores.append(gains.sum() - CAUTION * np.sqrt(2 * losses @ losses))
        if scores[-1] < max(scores) - HURDLE and rung > 1:
            break
    best = int(np.argmax(scores))
    if scores[best] < HURDLE:
        return None
    offset = 0.0
    if 1 < best < len(scores) - 1:
        longer, top, shorter = scores[best - 1 : best + 2]
        offset = (shorter - longer) / (2 * (2 * top - longer - shorter))
    return float(span / 2 ** (best + offset))


def forward_scores(
    X: Floats, y: Floats, time: Floats, cuts: Ints, gamma: float, sd: Floats
) -> Floats:
    """The log score of each block of rows, forecast by Laplace's method from the rows before it."""
    log_odds, beta, precision = [], None, sd**-2.0
    for origin, end in pairwise(cuts):
        latest = time[origin - 1]
        past = slice(time.searchsorted(latest - 7 / gamma) if gamma else 0, origin)
        weights = kish_scaled(decay_weights(time[past], gamma, latest))
        fit = posterior_mode(X[past], y[past], weights, precision, beta, 0.5 + weights.sum() / 500)
        beta = fit.mean
        mean, variance = fit.project(X[origin:end])
        log_odds.append(mean / np.sqrt(1 + np.pi * variance / 8))
    return np.add.reduceat(
        log_likelihood(np.concatenate(log_odds), y[cuts[0] :]), cuts[:-1] - cuts[0]
    )
