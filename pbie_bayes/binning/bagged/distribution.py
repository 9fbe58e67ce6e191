"""The bagged predictive distribution: the folds' quantile functions averaged, linear between
the tabulated shares, with the outermost taken as its ends."""

from collections.abc import Iterator

import numpy as np

from pbie_bayes.binning.bagged.bagging import SHARES, between_rows
from pbie_bayes.binning.bagged.ensemble import INNER, Ensemble
from pbie_bayes.binning.kernels import kernel
from pbie_bayes.inputs.arrays import Floats

LEVELS = np.concatenate([[0], SHARES[1:-1], [1]])
_CHUNK = 2048


def mean(ensemble: Ensemble, places: Floats) -> Floats:
    """∫ Q(p) dp."""
    table = ensemble.quantiles[:, INNER]
    means = table[:, :1] + np.trapezoid(table - table[:, :1], LEVELS)[:, None]
    return _average(means, places)[:, 0]


def quantiles(ensemble: Ensemble, places: Floats, q: Floats) -> Floats:
    """Q(q), as (n, len(q))."""
    columns = np.interp(q, LEVELS, np.arange(len(LEVELS)))
    return _average(between_rows(ensemble.quantiles[:, INNER].T, columns).T, places)


def cdf(ensemble: Ensemble, places: Floats, t: Floats) -> Floats:
    """The largest p with Q(p) ≤ t. `t` has one row for all, or a row for each."""
    t = np.broadcast_to(t, (len(places), t.shape[1]))
    return np.concatenate([_invert(Q, LEVELS, t[c].copy()) for c, Q in _chunks(ensemble, places)])


def crps(ensemble: Ensemble, places: Floats, y: Floats) -> Floats:
    """∫ F² below y plus ∫ (1 - F)² above it, exactly."""
    return np.concatenate([_crps(Q, LEVELS, y[c]) for c, Q in _chunks(ensemble, places)])


def _chunks(ensemble: Ensemble, places: Floats) -> Iterator[tuple[slice, Floats]]:
    """The rows' whole quantile functions, a few at a time so that memory stays small."""
    table = ensemble.quantiles[:, INNER].copy()
    for start in range(0, len(places), _CHUNK):
        rows = slice(start, start + _CHUNK)
        yield rows, _average(table, places[rows])


def _average(table: Floats, places: Floats) -> Floats:
    return _mean_rows(np.ascontiguousarray(table), places)


@kernel
def _mean_rows(table: Floats, places: Floats) -> Floats:
    """The mean over the folds of the table at each row's places; exact where they all agree."""
    n, n_folds = places.shape
    means = np.zeros((n, table.shape[1]))
    for i in range(n):
        mean = means[i]
        for f in range(n_folds):
            row = int(places[i, f])
            first, second = table[row], table[min(row + 1, len(table) - 1)]
            along, weight = places[i, f] - row, 1 / (f + 1)
            for j in range(len(mean)):
                mean[j] += weight * (first[j] + along * (second[j] - first[j]) - mean[j])
    return means


@kernel
def _invert(quantiles: Floats, levels: Floats, t: Floats) -> Floats:
    cdf = np.empty(t.shape)
    for row in range(len(quantiles)):
        Q = quantiles[row]
        for k in range(t.shape[1]):
            j = np.searchsorted(Q, t[row, k], "right")
            if 0 < j < len(Q):
                along = (t[row, k] - Q[j - 1]) / (Q[j] - Q[j - 1])
                cdf[row, k] = levels[j - 1] + along * (levels[j] - levels[j - 1])
            else:
                cdf[row, k] = j > 0
    return cdf


@kernel
def _crps(quantiles: Floats, levels: Floats, y: Floats) -> Floats:
    scores = np.empty(len(y))
    for row in range(len(y)):
        Q = quantiles[row]
        total = max(Q[0] - y[row], 0.0) + max(y[row] - Q[-1], 0.0)
        for j in range(len(Q) - 1):
            if Q[j + 1] > Q[j]:  # F is linear here, so its square has a closed form either side
                split = min(max(y[row], Q[j]), Q[j + 1])
                a, b = levels[j], levels[j + 1]
                F = a + (b - a) * (split - Q[j]) / (Q[j + 1] - Q[j])
                total += (split - Q[j]) * (a * a + a * F + F * F) / 3
                total += (Q[j + 1] - split) * ((1 - F) * (2 - F - b) + (1 - b) * (1 - b)) / 3
        scores[row] = total
    return scores
