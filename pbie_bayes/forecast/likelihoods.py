"""The two likelihoods that expectation propagation runs on: outcomes, and censored reports."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import erfcx

from pbie_bayes.forecast.quadrature import nodes
from pbie_bayes.inputs.arrays import Floats


class Likelihood(Protocol):
    """Each row's likelihood as a function of its linear predictor f."""

    def smoothed(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Slope and negated curvature, in `mean`, of log ∫ L(f) N(f | mean, variance) df."""


@dataclass(frozen=True)
class Logistic:
    """L(f) = σ(±(f + offset))^weight, with + for an event."""

    y: Floats
    weights: Floats
    offset: Floats | float = 0.0

    def smoothed(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        sign = 2 * self.y - 1
        first, second = np.empty(len(sign)), np.empty(len(sign))
        for rows, f, log_share in nodes(sign * (mean + self.offset), variance, self.weights):
            miss = np.exp(np.minimum(-f, 600))
            log_mass = log_share - self.weights[rows] * np.log1p(miss)
            miss /= 1 + miss
            mass = np.exp(log_mass - log_mass.max(axis=0))
            total = mass.sum(axis=0)
            mass *= miss
            first[rows] = mass.sum(axis=0) / total
            second[rows] = np.einsum("ij,ij->j", mass, miss) / total
        # With q = 1 − σ: slope = w E[q] and curvature = w E[q (1 − q)] − w² Var[q], under the
        # tilted distribution. Unlike a difference of moments of f, this holds up as variance → 0.
        w = self.weights
        return sign * w * first, w * (first - second - w * (second - first**2))


@dataclass
class Censored:
    """A report z ~ N(f, noise / weight) that is known only to be at least or at most z.

    `side` is +1 for a report at the ceiling, −1 at the floor and 0 for one seen exactly.
    """

    z: Floats
    side: Floats
    weights: Floats
    noise: float

    def smoothed(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        total = variance + self.noise / self.weights
        residual, shrink = censored_residual(self.z, self.side, mean, total)
        return residual / total, shrink / total

    def learn_noise(self, slope: Floats, curvature: Floats) -> float:
        """One fixed-point step toward the noise that maximises the evidence; returns its size.

        Two imagined residuals of sd 0.3 keep the noise above 0 when the reports can be fitted
        exactly.
        """
        ratio = (slope**2 @ (self.noise / self.weights) + 2 * 0.09 / self.noise) / (
            self.noise * curvature.sum() + 2
        )
        self.noise *= ratio
        return abs(np.log(ratio)) / 2


def censored_residual(
    z: Floats, side: Floats, mean: Floats, variance: Floats
) -> tuple[Floats, Floats]:
    """How a report changes N(mean, variance): the shift, and the share of variance gone."""
    sd = np.sqrt(variance)
    margin = side * (mean - z) / sd
    mills = np.sqrt(2 / np.pi) / erfcx(-margin / np.sqrt(2))
    exact = side == 0
    return np.where(exact, z - mean, side * sd * mills), np.where(
        exact, 1, mills * (mills + margin)
    )
