"""Choose the half-life by how well each candidate would have forecast the training rows."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from pbie_bayes.forecast.decay import decay_rate, decay_weights
from pbie_bayes.forecast.likelihoods import Logistic
from pbie_bayes.forecast.logistic import log_likelihood, posterior_mode, with_intercept
from pbie_bayes.forecast.propagation import propagate
from pbie_bayes.forecast.scenarios import linear_prior
from pbie_bayes.forecast.splits import forward_cuts
from pbie_bayes.inputs.arrays import Floats, Ints

ORIGINS = 20
RUNGS = 8
"""Candidates: half the span of the times, a quarter of it, and so on."""

HURDLE = 3.0
"""Nats by which decay must beat no decay."""

TEMPER = 0.3


def choose_half_life(features: Floats, y: Floats, time: Floats) -> float | None:
    order = np.argsort(time, kind="stable")
    X, y, time = with_intercept(features[order]), y[order], time[order]
    cuts = forward_cuts(time, ORIGINS, max(20, len(y) // 10))
    if len(cuts) < 2:
        return None
    span = 1.25 * (time[-1] - time[len(y) // 5]) or time[-1] - time[0]
    sd = _prior_sd(X, y)
    scores = [forward_scores(X, y, time, cuts, 0.0, sd)]
    ladder = span / 2.0 ** np.arange(1, RUNGS + 1)
    for half_life in ladder:
        scores.append(forward_scores(X, y, time, cuts, decay_rate(half_life), sd))
    global LAST
    LAST = ladder, np.array(scores)
    total = np.array(scores).sum(axis=1)
    return None if total[1:].max() < total[0] + HURDLE else float(ladder[total[1:].argmax()])


def forward_scores(
    X: Floats, y: Floats, time: Floats, cuts: Ints, gamma: float, sd: Floats
) -> Floats:
    """The log score of each block of rows, forecast by Laplace's method from the rows before it."""
    scores, beta, precision = [], None, sd**-2.0
    for origin, end in pairwise(cuts):
        latest = time[origin - 1]
        past = slice(time.searchsorted(latest - 7 / gamma) if gamma else 0, origin)
        weights = decay_weights(time[past], gamma, latest)
        fit = posterior_mode(X[past], y[past], weights, precision, beta, 0.5 + weights.sum() / 500)
        beta = fit.mean
        mean, variance = fit.project(X[origin:end])
        scores.append(log_likelihood(mean / np.sqrt(1 + np.pi * variance / 8), y[origin:end]).sum())
    return np.array(scores)


def _prior_sd(X: Floats, y: Floats) -> Floats:
    recent = slice(-min(max(len(y) // 4, 200), 2000), None)
    likelihood = Logistic(y[recent], np.ones(len(y[recent])))
    return propagate(X[recent], likelihood, linear_prior(X.shape[1] - 1), tolerance=0.2).sd
