"""Cross-conformal sets of high density, for a response with several modes.

A quantile table's columns divide the line into segments of known probability. A segment's
*rarity* is the probability of all the denser ones, and a response scores the least rarity of the
closed segments that hold it. The set keeps each y that enough calibration rows are as rare as.
"""

import numpy as np

from pbie_bayes.binning.bagged.bagging import SHARES, between_rows
from pbie_bayes.binning.bagged.ensemble import GUARDS, MIDDLE, Ensemble, quantile_at
from pbie_bayes.binning.kernels import kernel
from pbie_bayes.binning.sets import needed_count
from pbie_bayes.inputs.arrays import Floats

_FAR = SHARES[0] * 0.1 ** np.arange(len(GUARDS), 0, -1)
_SHARES = np.concatenate([_FAR, SHARES, 1 - _FAR[::-1]])
_BEYOND = 2.0  # the score of a response outside every segment

SMALL_GAP = 0.1
"""Gaps narrower than this share of the central 80% of the distribution are noise, and filled."""


def rarity_table(table: Floats, n_rows: int) -> Floats:
    """The rarity of each segment at each knot. The fewer the rows, the smoother the density."""
    reach, segment = int(np.clip(round(60 / np.sqrt(n_rows)), 1, 8)), np.arange(2 * MIDDLE)
    # The window is narrow in the tails, where the density is sure to fall and falls fast.
    reach = np.minimum(reach, np.maximum(MIDDLE - 8 - np.abs(segment + 0.5 - MIDDLE), 0) // 2)
    first, last = (segment - reach).astype(np.intp), (segment + 1 + reach).astype(np.intp)
    sparseness = (table[:, last] - table[:, first]) / (_SHARES[last] - _SHARES[first])
    sparseness[table[:, 1:] == table[:, :-1]] = 0  # an atom
    order = np.argsort(sparseness, axis=1, kind="stable")
    rarity = np.empty(sparseness.shape)
    np.put_along_axis(rarity, order, np.cumsum(np.diff(_SHARES)[order], axis=1), axis=1)
    return rarity


@kernel
def rarity_scores(table: Floats, rarity: Floats, places: Floats, y: Floats) -> Floats:
    """The score of each row's y."""
    scores = np.full(len(y), _BEYOND)
    for row in range(len(y)):
        low, high = 0, 2 * MIDDLE  # the first segment that does not end below y
        while low < high:
            middle = (low + high) // 2
            ends_below = quantile_at(table, places[row], middle + 1) < y[row]
            low, high = (middle + 1, high) if ends_below else (low, middle)
        while low < 2 * MIDDLE and quantile_at(table, places[row], low) <= y[row]:
            scores[row] = min(scores[row], quantile_at(rarity, places[row], low))
            low += 1
    return scores


def density_sets(ensemble: Ensemble, places: Floats, level: float) -> list[Floats]:
    """Each row's set, as a (pieces, 2) array."""
    n = len(ensemble.rarities)
    count = int(needed_count(level, n))
    if count <= np.count_nonzero(ensemble.rarities == _BEYOND):
        return list(np.tile([-np.inf, np.inf], (len(places), 1, 1)))
    rarity = rarity_table(ensemble.quantiles, n)
    chunks = np.array_split(places, 1 + len(places) // 512)
    return [pieces for chunk in chunks for pieces in _sets(ensemble, rarity, chunk, count)]


def _sets(ensemble: Ensemble, rarity: Floats, places: Floats, count: int) -> list[Floats]:
    ends, rarities = between_rows(ensemble.quantiles, places), between_rows(rarity, places)
    votes = np.empty(rarities.shape, np.intp)
    for f, scores in enumerate(np.split(-ensemble.rarities, ensemble.folds[1:-1])):
        votes[:, f] = scores.searchsorted(-rarities[:, f], "right")
    gap = SMALL_GAP * (ends[:, :, MIDDLE + 32] - ends[:, :, MIDDLE - 32]).mean(axis=1)

    # Walk up each row's line, adding the votes. Rises come before falls: segments are closed.
    ends = ends.reshape(len(places), -1)
    steps = np.diff(votes, prepend=0, append=0).reshape(ends.shape)
    order = np.lexsort((steps < 0, ends))
    ends, votes = np.take_along_axis(ends, order, 1), np.take_along_axis(steps, order, 1).cumsum(1)
    inside = votes >= np.minimum(count, votes.max(axis=1, keepdims=True)).clip(1)
    rows, columns = np.nonzero(np.diff(inside, prepend=False))
    rows, (lower, upper) = rows[::2], ends[rows, columns].reshape(-1, 2).T

    new = np.append(True, (rows[1:] > rows[:-1]) | (lower[1:] - upper[:-1] > gap[rows[1:]]))
    pieces = np.column_stack([lower[new], upper[np.append(new[1:], True)]])
    return np.split(pieces, np.flatnonzero(np.diff(rows[new])) + 1)
