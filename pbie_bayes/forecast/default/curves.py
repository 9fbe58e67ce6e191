"""Bend continuous features, so that a linear model can follow skew and curvature."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from pbie_bayes.inputs.arrays import Floats, Ints
from pbie_bayes.results.storable import storable

KNOTS = 32
MAX_CURVES = 60
"""Features that are bent; past this many, the least normal ones."""


@storable("curves")
@dataclass(frozen=True)
class Curves:
    """Legendre polynomials of each continuous feature's rank, read off a table of its quantiles.

    The second and third let an effect turn. The first, the rank itself, is a monotone effect that
    ignores skew and outliers; only features that are clearly not normal get it, for it would copy
    the others.
    """

    columns: Ints
    """The continuous features, the `n_skewed` that are not normal first."""
    n_skewed: int
    knots: Floats
    ranks: Floats
    """The rank of each knot, from −1 to 1."""

    @classmethod
    def learn(cls, features: Floats) -> Curves:
        """Tabulate the ranks of every feature with more than two values."""
        n = len(features)
        ordered = np.sort(features.T)
        columns = np.flatnonzero(np.count_nonzero(np.diff(ordered), axis=1) > 1)
        ordered = ordered[columns]
        # Shapiro and Francia's statistic, scaled so that a normal sample seldom passes 6.
        normal = ndtri((np.arange(n) + 0.625) / (n + 0.25))
        fit = (ordered @ normal) ** 2 / (n * ordered.var(axis=1) * (normal @ normal))
        oddness = n * (1 - fit)
        chosen = np.argsort(-oddness, kind="stable")[:MAX_CURVES]
        knots = ordered[chosen][:, np.linspace(0, n - 1, KNOTS).round().astype(int)]
        ranks = np.empty_like(knots)
        for j, values in enumerate(ordered[chosen]):
            ranks[j] = values.searchsorted(knots[j]) + values.searchsorted(knots[j], "right")
        skewed = int(np.count_nonzero(oddness[chosen] > 6))
        return cls(columns[chosen], skewed, knots, ranks / n - 1)

    def expand(self, features: Floats) -> tuple[Floats, Floats]:
        """The monotone terms and the turning terms, each of about unit variance or less."""
        u = np.empty((len(self.columns), len(features)))
        for j, column in enumerate(self.columns):
            u[j] = np.interp(features[:, column], self.knots[j], self.ranks[j])
        u = u.T
        square = u * u
        second, third = np.sqrt(5) * (3 * square - 1) / 2, np.sqrt(7) * u * (5 * square - 3) / 2
        return np.sqrt(3) * u[:, : self.n_skewed], np.hstack([second, third / 2])
