"""Cross-conformal intervals and p-values from the quantile tables of several folds' models.

Each fold's model never saw that fold. Its intervals nest: at depth d, the interval runs from d
columns left of the table's median to d columns right. A row's score is the least depth at which
its own fold's model covers it. At a new x, every training row then proposes an interval: its
fold's, at its score. The ends of the result are order statistics of those proposals' ends.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pbie_bayes.binning.bagged.bagging import SHARES
from pbie_bayes.binning.kernels import kernel, thread_map
from pbie_bayes.binning.sets import needed_count
from pbie_bayes.inputs.arrays import Floats, Ints
from pbie_bayes.results.storable import storable

GUARDS = np.array([0.05, 0.25, 1.0, 1e6])
"""Columns beyond the tabulated quantiles, in units of their range, to give outliers a score."""

INNER = slice(len(GUARDS), -len(GUARDS))
MIDDLE = len(GUARDS) + len(SHARES) // 2


@storable("ensemble")
@dataclass(frozen=True)
class Ensemble:
    """The folds' models end to end. Fold f owns the rows from `tables[f]` of the first two arrays
    and the entries from `folds[f]` of the scores, which fall within each fold."""

    knots: Floats
    quantiles: Floats
    tables: Ints
    depths: Floats
    """The calibration scores for intervals."""
    rarities: Floats
    """The calibration scores for sets."""
    folds: Ints

    @classmethod
    def of(cls, members: Sequence[tuple[Floats, Floats, Floats, Floats]]) -> Self:
        """From each fold's knots, guarded quantile table, depths and rarities."""
        knots, quantiles, depths, rarities = zip(*members, strict=True)
        tables, folds = (np.cumsum([0, *map(len, parts)]) for parts in (knots, depths))
        deep, rare = (np.concatenate([-np.sort(-s) for s in kind]) for kind in (depths, rarities))
        return cls(np.concatenate(knots), np.concatenate(quantiles), tables, deep, rare, folds)

    def locate(self, axes: Sequence[Floats]) -> Floats:
        """From the rows' values on each fold's axis, their fractional table rows: (n, folds)."""
        spans = zip(axes, self.tables[:-1], self.tables[1:], strict=True)
        return np.column_stack([a + place_among(x, self.knots[a:b]) for x, a, b in spans])

    def intervals(self, places: Floats, levels: Floats) -> Floats:
        """The y with p(y) > 1 - level, as (n, 2, levels)."""
        counts = needed_count(levels, len(self.depths))

        def solve(part: Floats) -> Floats:
            return _intervals(self.quantiles, self.depths, self.folds, part, counts)

        parts = np.array_split(places, 1 + len(places) // 4096)
        return np.concatenate(thread_map(solve, parts, threaded=True))

    def p_values(self, places: Floats, y: Floats) -> Floats:
        """(1 + the proposals that reach out to y from the median) / (n + 1)."""
        reached = _reached(self.quantiles, self.depths, self.folds, places, y)
        return (1 + reached) / (len(self.depths) + 1)


def place_among(x: Floats, knots: Floats) -> Floats:
    """Fractional positions among the knots. They are multiples of 2⁻³², so offsets add exactly."""
    return np.rint(np.interp(x, knots, np.arange(len(knots))) * 2.0**32) / 2.0**32


def guarded(table: Floats, y: Floats) -> Floats:
    """The table between its guard columns. The outermost go by the range of the fitted y."""
    scale = np.ptp(y) or abs(y[0]) or 1.0
    width = table[:, -1:] - table[:, :1]
    beyond = np.where(width > 0, width, scale) * GUARDS
    beyond[:, -1] += scale * GUARDS[-1]
    return np.hstack([table[:, :1] - beyond[:, ::-1], table, table[:, -1:] + beyond])


@kernel
def quantile_at(table: Floats, place: float, column: int) -> float:
    """One column of the table at a fractional row."""
    row = int(place)
    first = table[row, column]
    return first + (place - row) * (table[min(row + 1, len(table) - 1), column] - first)


@kernel
def _end(table: Floats, place: float, depth: float, side: int) -> float:
    """`side` (±1) times that end of the interval at this depth, so that it grows with depth."""
    if depth > MIDDLE:
        return np.inf
    step = min(int(depth), MIDDLE - 1)
    inner = quantile_at(table, place, MIDDLE + side * step)
    outer = quantile_at(table, place, MIDDLE + side * (step + 1))
    return side * (inner + (depth - step) * (outer - inner))


@kernel
def depth_scores(table: Floats, places: Floats, y: Floats) -> Floats:
    """The least depth at which each row's interval holds its y."""
    depths = np.empty(len(y))
    for row in range(len(y)):
        side = 1 if y[row] >= quantile_at(table, places[row], MIDDLE) else -1
        low, high = 0, MIDDLE + 1
        while low < high:
            middle = (low + high) // 2
            covers = _end(table, places[row], float(middle), side) >= side * y[row]
            low, high = (low, middle) if covers else (middle + 1, high)
        depth = float(low)
        if 0 < low <= MIDDLE:
            inner = _end(table, places[row], depth - 1, side)
            outer = _end(table, places[row], depth, side)
            depth -= (outer - side * y[row]) / (outer - inner)
            nudge = 1e-14  # rounding must not drop y, or a later row equal to this one is missed
            while _end(table, places[row], depth, side) < side * y[row]:
                depth, nudge = min(depth + nudge, float(low)), 4 * nudge
        depths[row] = depth
    return depths


@kernel
def _median(table: Floats, places: Floats) -> float:
    first, excess = quantile_at(table, places[0], MIDDLE), 0.0
    for place in places:
        excess += quantile_at(table, place, MIDDLE) - first
    return first + excess / len(places)


@kernel
def _intervals(table: Floats, depths: Floats, folds: Ints, places: Floats, counts: Ints) -> Floats:
    """On each side the `count`-th farthest proposal, and never short of the median.

    Each fold's proposals are sorted already. `cut[f]` divides fold f's into the `count` farthest
    overall and the rest. Blocks of halving size are exchanged across the cuts until none helps.
    """
    n_folds = len(folds) - 1
    ends = np.empty((len(places), 2, len(counts)))
    cut, kept, spare = np.empty(n_folds, np.intp), np.empty(n_folds), np.empty(n_folds)
    for level in range(len(counts)):
        count = counts[level]
        for side in range(-1, 2, 2):
            for f in range(n_folds):  # each row starts from the cuts of the one before
                cut[f] = (
                    folds[f] + count * folds[f + 1] // folds[-1] - count * folds[f] // folds[-1]
                )
            for row in range(len(places)):
                block, end = max(1, count // (4 * n_folds)), np.inf
                while count and block:
                    end = _exchange(
                        table, depths, folds, places[row], side, block, cut, kept, spare
                    )
                    block //= 2
                median = side * _median(table, places[row])
                ends[row, (side + 1) // 2, level] = side * max(end, median)
    return ends


@kernel
def _exchange(
    table: Floats,
    depths: Floats,
    folds: Ints,
    places: Floats,
    side: int,
    block: int,
    cut: Ints,
    kept: Floats,
    spare: Floats,
) -> float:
    """Swap kept blocks for spare ones that lie wholly farther out; return the nearest kept end."""
    giver = taker = -1
    while True:
        for f in range(len(cut)):
            if giver < 0 or f in (giver, taker):
                kept[f], spare[f] = np.inf, -np.inf
                if cut[f] - block >= folds[f]:
                    kept[f] = _end(table, places[f], depths[cut[f] - block], side)
                if cut[f] + block <= folds[f + 1]:
                    spare[f] = _end(table, places[f], depths[cut[f] + block - 1], side)
        giver = taker = 0
        for f in range(1, len(cut)):
            giver = f if kept[f] < kept[giver] else giver
            taker = f if spare[f] > spare[taker] else taker
        if spare[taker] <= kept[giver] or giver == taker:
            return kept[giver]
        cut[giver] -= block
        cut[taker] += block


@kernel
def _reached(table: Floats, depths: Floats, folds: Ints, places: Floats, y: Floats) -> Ints:
    reached = np.zeros(len(y), np.intp)
    for row in range(len(y)):
        median = _median(table, places[row])
        side = 1 if y[row] > median else -1
        for f in range(len(folds) - 1):
            low, high = folds[f], folds[f + 1]
            while low < high:
                middle = (low + high) // 2
                reaches = _end(table, places[row, f], depths[middle], side) >= side * y[row]
                low, high = (middle + 1, high) if reaches or y[row] == median else (low, middle)
            reached[row] += low - folds[f]
    return reached
