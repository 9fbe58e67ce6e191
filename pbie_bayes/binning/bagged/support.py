"""The values that y can take: atoms, a grid of counts, and limits.

Averaged quantile functions have no atoms. So the model is fitted to a continuous latent response,
in which each atom of y is a cell, and y is a rising function g of it. Quantiles and conformal
sets pass through g unchanged in meaning.

References
----------
Machado and Santos Silva (2005), Quantiles for counts, JASA 100, 1226-1237.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from pbie_bayes.inputs.arrays import Floats, Ints

TIES = 0.005
"""y is treated as discrete only if two rows are at least this likely to tie."""

ATOM = 0.03
"""The least share of the rows, and at least 5 of them, that makes one value an atom or a limit."""

MATCHED = 0.15
"""The atoms' cells are matched to their shares if they hold at least this share of the rows."""

WIDEST = 4.0
"""An atom's cell is at most this many times as wide as the reach of its neighbours."""


@dataclass(frozen=True)
class Support:
    """g: linear between the points (`latent`, `values`) and of slope 1 outside them, then rounded
    to `origin` plus a multiple of `step` if that is not 0, then held within `low` and `high`."""

    latent: Floats = field(default_factory=lambda: np.empty(0))
    values: Floats = field(default_factory=lambda: np.empty(0))
    step: float = 0.0
    origin: float = 0.0
    low: float = -np.inf
    high: float = np.inf

    @classmethod
    def learn(cls, y: Floats, bounds: tuple[float, float]) -> Self:
        """From the training responses, and the limits that the user gave.

        >>> counts = Support.learn(np.repeat([0.0, 1, 2, 4], [40, 30, 20, 5]), (-np.inf, np.inf))
        >>> counts.observed(np.array([-3, 0.4, 0.6, 2.8])).tolist()
        [0.0, 0.0, 1.0, 3.0]
        """
        values, counts = np.unique(y, return_counts=True)
        n, (low, high) = len(y), bounds
        if len(values) == 1 or counts @ (counts - 1.0) < TIES * n * n / 8:
            return cls(low=low, high=high)
        tied = counts @ (counts - 1.0) >= TIES * n * n
        whole = tied and np.abs(values).max() < 2**52 and not (values % 1).any()
        step = float(np.gcd.reduce(np.diff(values).astype(np.int64))) if whole else 0.0
        stairs = tied and not whole and len(values) <= n / 5 and np.sum(counts == 1) <= 0.02 * n
        gaps = np.diff(values) * stairs
        below, above = np.r_[gaps[0], gaps] / 2, np.r_[gaps, gaps[-1]] / 2

        heavy, extra = counts >= max(5, ATOM * n), np.zeros(len(values))
        for k in np.flatnonzero(heavy).tolist():
            width, cell = _even_width(values, counts, k), step + below[k] + above[k]
            extra[k] = width - cell if width > 2 * cell else 0.0
        if heavy[0] and 2 * counts[0] >= counts[1]:
            low = float(values[0])
        elif whole and 0 <= values[0] <= 1:
            low = max(low, 0.0)
        if heavy[-1] and 2 * counts[-1] >= counts[-2]:
            high = float(values[-1])

        inserted, flat = np.cumsum(extra), (extra > 0) | stairs
        ends = np.c_[values - below + inserted - extra, values + above + inserted][flat].ravel()
        latent = np.maximum.accumulate(ends)
        return cls(latent, values[flat].repeat(2), step, float(values[0]), low, high)

    def matched(
        self, y: Floats, weights: Floats, relocate: Callable[[Floats, Floats], Floats]
    ) -> Self:
        """With the cells of the atoms moved, so that a model gives each its share of the rows.

        `relocate(edges, shares)` gives the latent values with those shares below them. Averaging
        blurs the edge of a cell, and would otherwise leak mass from an atom to its neighbours.
        """
        values, which, counts = np.unique(y, return_inverse=True, return_counts=True)
        mass = np.bincount(which, weights) / weights.sum()
        cells, shares = np.c_[self.cell(values)], np.cumsum(mass)[:, None] - np.c_[mass, 0 * mass]
        atom = (counts >= max(5, ATOM * len(y))) & (cells[:, 1] > cells[:, 0])
        if mass[atom].sum() < MATCHED:
            return self
        # Some points among the other values are matched too, or they would all move with an edge.
        pinned, rest = np.c_[atom, atom], np.cumsum(counts * ~atom)
        if rest[-1] >= 30:
            pinned[rest.searchsorted(rest[-1] * np.array([0.3, 0.6, 0.85])), 1] = True
        inside = pinned & np.isfinite(cells) & (shares > 1e-9) & (shares < 1 - 1e-9)
        edges, first = np.unique(cells[inside], return_index=True)
        if not len(edges) or not np.all(
            np.diff(moved := relocate(edges, shares[inside][first])) > 0
        ):
            return self
        added = ~np.isin(edges, self.latent)
        latent = np.r_[_along(self.latent, edges, moved), moved[added]]
        levels = np.r_[self.values, _along(edges[added], self.latent, self.values)]
        order = np.lexsort((levels, latent))
        return replace(self, latent=latent[order], values=np.maximum.accumulate(levels[order]))

    @property
    def is_identity(self) -> bool:
        """Whether y is the latent response itself."""
        return not (len(self.latent) or self.step or self.low > -np.inf or self.high < np.inf)

    def observed(self, latent: Floats) -> Floats:
        """g(latent). An infinite bound stays infinite."""
        if self.is_identity:
            return latent
        y = _along(latent, self.latent, self.values)
        if self.step:
            y = self.origin + self.step * np.floor((y - self.origin) / self.step + 0.5)
        return np.where(np.isinf(latent), latent, y.clip(self.low, self.high))

    def cell(self, y: Floats, limits: bool = True) -> tuple[Floats, Floats]:
        """The least latent value with g ≥ y, and the greatest with g ≤ y.

        With `limits`, the cell of a limit reaches to infinity.
        """
        lower = upper = y
        if self.step:
            steps = (y - self.origin) / self.step
            lower = self.origin + self.step * (np.ceil(steps) - 0.5)
            upper = self.origin + self.step * (np.floor(steps) + 0.5)
        lower = -_along(-lower, -self.values[::-1], -self.latent[::-1])
        upper = _along(upper, self.values, self.latent)
        if not limits or self.is_identity:
            return lower, upper
        lower = np.where(y <= self.low, -np.inf, np.where(y > self.high, np.inf, lower))
        return lower, np.where(y >= self.high, np.inf, np.where(y < self.low, -np.inf, upper))

    def drawn_cell(self, y: Floats, draws: Floats) -> tuple[Floats, Floats]:
        """The part of each y's cell that an interval must meet in calibration; `draws` are uniform.

        With the whole cell, a limit that is never missed would pass its share of the misses to the
        other tail. With one random point, rounding outwards would cover more than is asked. So it
        is a random point at a limit, and elsewhere the part within a quarter cell of one.
        """
        lower, upper = self.cell(y, limits=False)
        point = lower + (upper - lower) * draws.clip(1e-6, 1 - 1e-6)
        reach = (upper - lower) / 4 * ((y > self.low) & (y < self.high))
        first, last = self.inner_cell(y)
        return np.maximum(point - reach, first), np.minimum(point + reach, last)

    def inner_cell(self, y: Floats) -> tuple[Floats, Floats]:
        """The cell less a sliver at each end, so that rounding cannot map an end to a neighbour."""
        sliver = 1e-6 * np.subtract(*self.cell(y, limits=False)[::-1])
        lower, upper = self.cell(y)
        return lower + sliver, upper - sliver


def _along(x: Floats, xs: Floats, ys: Floats) -> Floats:
    """Linear interpolation, with slope 1 outside the points. At a jump it takes the upper value."""
    if not len(xs):
        return x
    return np.interp(x, xs, ys) + (x - x.clip(xs[0], xs[-1]))


def _even_width(values: Floats, counts: Ints, k: int) -> float:
    """The width over which value k's rows would be as dense as the nearest 5% of the rest."""
    distance = np.abs(values - values[k])
    nearest = np.argsort(distance)[1:]
    enough = np.cumsum(counts[nearest]).searchsorted(max(5, (counts.sum() - counts[k]) / 20))
    reach = distance[nearest[min(enough, len(nearest) - 1)]]
    near = counts[distance <= reach].sum() - counts[k]
    sides = 2 if 0 < k < len(values) - 1 else 1
    widest = max(1, (counts.sum() - counts[k]) / (2 * near))
    return float(reach * min(sides * counts[k] / near, WIDEST * widest))
