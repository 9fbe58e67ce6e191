"""How far expectation propagation may be from the posterior, and comparisons held to that."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, ndtri, softmax

from pbie_bayes import bayes
from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.verification import estimates
from pbie_bayes.verification.estimates import Estimate
from pbie_bayes.verification.verdicts import Comparison

MEAN_ERROR = (0.02, 0.3)
SD_ERROR = (0.02, 0.9)
"""Expectation propagation may be off by a + b r² posterior sds, in a mean and in an sd. r is the
share of the sd that the score leaves unexplained: 0 for a normal posterior, where EP is exact."""
EXTRA_ERROR = 0.15
"""The relative error allowed in the sd of an `extra` variance."""
QUADRATURE = 2e-4
"""The error allowed in an integral over a normal."""
NORMAL = ndtri((np.arange(1000) + 0.5) / 1000)
"""Evenly spaced quantiles, which stand in for draws from a standard normal."""
CORNERS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
"""The signs of the error in a mean and in an sd."""


@dataclass(frozen=True)
class Linear:
    """Draws of quantities that are linear in a regression's coefficients, such as log-odds."""

    draws: Floats
    """As (chain, draw, quantity)."""
    score: Floats
    ok: bool
    extra: Floats | float = 0.0
    """A variance that the closed form adds to the posterior's, as the twin computes it."""
    slack: float = 0.0
    """More error to allow, in sds, where the two sides' rows differ by Monte Carlo error."""

    @classmethod
    def of(cls, fit: bayes.Regression, design: Floats, offset: Floats | float = 0.0) -> Linear:
        """The linear predictor at the rows of a design."""
        return cls(fit.coefficients @ design.T + offset, fit.score, fit.health.ok)

    @cached_property
    def steadied(self) -> Floats:
        """The draws less their regression on the score: the same mean, with far less noise."""
        return estimates.without_score(self.draws, self.score)

    @cached_property
    def mean(self) -> Estimate:
        """The posterior mean."""
        return estimates.mean(self.steadied)

    @cached_property
    def sd(self) -> Estimate:
        """The posterior sd, with the `extra` variance."""
        plain = estimates.sd(self.draws)
        total = np.sqrt(plain.value**2 + self.extra) + 1e-150
        return Estimate(total, plain.mcse * plain.value / total)

    @cached_property
    def allowed(self) -> Floats:
        """The error allowed in the mean and in the sd, in posterior sds."""
        if self.score.shape[0] * self.score.shape[1] < 10 * self.score.shape[2]:
            r = np.full(self.draws.shape[2], 0.5)  # too few draws to regress on so long a score
        else:
            r = self.steadied.std(axis=(0, 1)) / np.maximum(self.draws.std(axis=(0, 1)), 1e-300)
        shift, stretch = (a + b * r**2 + self.slack for a, b in (MEAN_ERROR, SD_ERROR))
        return np.array([shift, stretch + EXTRA_ERROR * self.extra / self.sd.value**2])

    def corners(self) -> tuple[Floats, Floats]:
        """The means and sds of the furthest normals that EP may give, as (corner, quantity)."""
        shift, stretch = self.allowed
        return (
            self.mean.value + CORNERS[:, :1] * shift * self.sd.value,
            self.sd.value * (1 + stretch) ** CORNERS[:, 1:],
        )

    def compare(
        self, family: str, labels: Sequence[str], mean: Floats, sd: Floats, per_unit: Any
    ) -> Iterator[Comparison]:
        """A closed form's means, as `family`, and its sds, as `family_sd`."""
        allowed = self.allowed * self.sd.value + 1e-9
        for name, closed, found, most in (
            (family, mean, self.mean, allowed[0]),
            (f"{family}_sd", sd, self.sd, allowed[1]),
        ):
            yield Comparison(name, labels, "approximation", closed, found, most, self.ok, per_unit)


def near(
    family: str, labels: Sequence[str], closed_form: Any, found: Estimate, corners: Floats, ok: bool
) -> Comparison:
    """A probability that may be as far off as the same one from the furthest allowed normals."""
    allowed = np.abs(corners - found.value).max(axis=0) + QUADRATURE
    return Comparison(family, labels, "approximation", closed_form, found, allowed, ok)


def normal_forecasts(mean: Floats, sd: Floats) -> Floats:
    """σ(f) at `NORMAL`'s points of f ~ N(mean, sd²), along a new first axis."""
    return expit(mean + np.multiply.outer(NORMAL, sd))


def compare_coefficients(
    fit: bayes.Regression, mean: Floats, sd: Floats, extra: Floats | None = None, slack: float = 0.0
) -> Iterator[Comparison]:
    """A closed form's posterior means and sds of the named coefficients."""
    named = slice(len(fit.model.names))
    added = 0.0 if extra is None else extra[named]
    linear = Linear(fit.coefficients[..., named], fit.score, fit.health.ok, added, slack)
    return linear.compare("coefficient", fit.model.names, mean, sd, reach(fit)[named])


def reach(fit: bayes.Regression) -> Floats:
    """The change in probability per unit of each coefficient, averaged over the rows."""
    design = fit.model.design
    p = expit(design @ fit.coefficients.mean(axis=(0, 1)) + fit.model.offset)
    return p * (1 - p) @ np.abs(design) / len(p)


def normal_moments(mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of σ(f) for f ~ N(mean, sd²), by the trapezoid rule."""
    z = np.linspace(-6, 6, 49)
    share, p = softmax(-(z**2) / 2), expit(mean + np.multiply.outer(z, sd))
    average = share @ p
    return average, share @ (p - average) ** 2
