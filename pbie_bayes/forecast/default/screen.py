"""Score tests of what the linear scenario leaves out, which say whether a dearer one can pay."""

from __future__ import annotations

import numpy as np
from scipy.special import logsumexp

from pbie_bayes.forecast.posterior.logistic import BLOCK
from pbie_bayes.inputs.arrays import Floats

MOST_FEATURES = 100
"""Of a wider table, only those with the largest slopes are tested."""


def missing_terms(
    features: Floats, slopes: Floats, residual: Floats, variance: Floats
) -> tuple[float, float]:
    """The log Bayes factors for a curve in some feature, and for a product of some two.

    `residual` is each row's weighted y − p under the linear scenario, and `variance` its variance.
    One pass over all rows gives a score statistic z for each square, cube and product. The
    alternatives are that one of them matters much, and that all matter a little.
    """
    chosen = np.sort(np.argsort(-np.abs(slopes), kind="stable")[:MOST_FEATURES])
    d = len(chosen)
    sample = np.clip(features[:: 1 + len(features) // BLOCK, chosen], -2.5, 2.5)
    centre, scale = sample.mean(axis=0), sample.std(axis=0) + 1e-9
    u = (sample - centre) / scale
    skewness, kurtosis = (u**3).mean(axis=0), (u**4).mean(axis=0)
    pairs, pair_variance = np.zeros((2, d, d))
    curves, curve_variance = np.zeros((2, 3, d))
    for i in range(0, len(features), BLOCK):
        r, v, raw = (
            residual[i : i + BLOCK],
            variance[i : i + BLOCK],
            features[i : i + BLOCK, chosen],
        )
        clipped = np.clip(raw, -2.5, 2.5)
        u = (clipped - centre) / scale
        square = u * u
        pairs += (u.T * r) @ u
        pair_variance += (square.T * v) @ square
        for k, term in enumerate(
            (square - skewness * u - 1, u * (square - kurtosis), raw - clipped)
        ):
            curves[k] += r @ term
            curve_variance[k] += v @ (term * term)
    upper = np.triu_indices(d, 1)
    return _evidence(curves, curve_variance), _evidence(pairs[upper], pair_variance[upper])


def _evidence(score: Floats, variance: Floats) -> float:
    """Each alternative multiplies the variance of z, which is 1 if nothing is missing."""
    tested = variance > 1e-6
    if not tested.any():
        return -np.inf
    z2 = score[tested] ** 2 / variance[tested]

    def log_factor(inflation: float) -> Floats:
        return (z2 * (1 - 1 / inflation) - np.log(inflation)) / 2

    one = logsumexp(log_factor(10)) - np.log(len(z2))
    return float(np.logaddexp(one, log_factor(1 + 3 / np.sqrt(len(z2))).sum()) - np.log(2))
