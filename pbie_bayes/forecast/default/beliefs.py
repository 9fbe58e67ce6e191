"""What a model believes of each row's probability, and mixtures of such beliefs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, ndtr, ndtri

from pbie_bayes.forecast.posterior.logistic import BLOCK
from pbie_bayes.forecast.posterior.quadrature import logistic_normal
from pbie_bayes.inputs.arrays import Floats


@dataclass(frozen=True)
class Belief:
    """Normal log-odds for each row, with the mean `p` and the variance `spread` of σ(log-odds)."""

    p: Floats
    spread: Floats
    log_odds: Floats
    variance: Floats

    @classmethod
    def from_log_odds(cls, mean: Floats, variance: Floats) -> Belief:
        """Averaging over the log-odds pulls p toward 0.5: the uncertainty adjustment."""
        return cls(*logistic_normal(mean, variance), mean, variance)

    @classmethod
    def from_probability(cls, p: Floats, variance: Floats) -> Belief:
        """A given forecast, held with a given variance of the log-odds."""
        return replace(cls.from_log_odds(bounded_logit(p), variance), p=p)

    def plug_in(self) -> Belief:
        """The same belief with σ(mean log-odds) as its forecast."""
        return replace(self, p=expit(self.log_odds))


@dataclass(frozen=True)
class Member:
    """One part of a mixture: a belief about some of the rows, and its weight in them."""

    rows: Any
    weight: Floats | float
    belief: Belief


def bounded_logit(p: Floats, margin: float = 1e-6) -> Floats:
    """The log-odds of p, kept `margin` away from 0 and 1."""
    p = np.clip(p, margin, 1 - margin)
    return np.log(p / (1 - p))


def match_beta(beliefs: Sequence[Belief], weights: Floats) -> tuple[Floats, Floats]:
    """The mean ψ and the evidence n(x) = α + β of the Beta with a mixture's mean and variance.

    Disagreement among the members adds to the variance, and so takes from the evidence.
    """
    forecasts = np.array([belief.p for belief in beliefs])
    psi = np.minimum(weights @ forecasts, 1)
    variance = weights @ (np.array([belief.spread for belief in beliefs]) + (forecasts - psi) ** 2)
    inside = np.clip(psi, 1e-9, 1 - 1e-9)
    return psi, np.clip(inside * (1 - inside) / np.maximum(variance, 1e-30) - 1, 1e-3, 1e12)


def mixture_interval(members: Sequence[Member], n_rows: int, level: float) -> Floats:
    """The equal-tailed interval of each row's mixture, as probabilities, of shape (rows, 2)."""
    weight, mean, sd = np.zeros((3, len(members), 1, n_rows))
    for k, member in enumerate(members):
        weight[k, 0, member.rows], mean[k, 0, member.rows] = member.weight, member.belief.log_odds
        sd[k, 0, member.rows] = np.sqrt(member.belief.variance)
    sd += 1e-12
    tails = np.array([[1 - level], [1 + level]]) / 2
    bounds = np.empty((2, n_rows))
    for i in range(0, n_rows, BLOCK):
        w, m, s = (values[..., i : i + BLOCK] for values in (weight, mean, sd))
        own = m + s * ndtri(tails)  # the members' own quantiles bracket the mixture's
        low, high = own.min(axis=0), own.max(axis=0)
        for _ in range(16):
            middle = (low + high) / 2
            below = (w * ndtr((middle - m) / s)).sum(axis=0) < tails
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        bounds[:, i : i + BLOCK] = (low + high) / 2
    return expit(bounds.T)
