"""Weigh rival forecasts by their held-out log score, and pool them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from pbie_bayes.forecast.quadrature import logistic_normal
from pbie_bayes.inputs.arrays import Floats

TEMPER = 0.6
"""Log scores are noisy, so the prior on the weights takes them at this share of face value."""

PRIOR_ROWS = 10.0
"""The strength of that prior."""


@dataclass(frozen=True)
class Belief:
    """What a model believes of each row's probability p: two moments of p and of its log-odds."""

    p: Floats
    spread: Floats
    """The variance of p."""
    log_odds: Floats
    variance: Floats
    """The variance of the log-odds."""

    @classmethod
    def from_log_odds(cls, mean: Floats, variance: Floats) -> Belief:
        """Normal log-odds. Averaging over them pulls p toward 0.5: the uncertainty adjustment."""
        return cls(*logistic_normal(mean, variance), mean, variance)

    @classmethod
    def from_probability(cls, p: Floats, variance: Floats) -> Belief:
        """A given forecast, held with a given variance of the log-odds."""
        log_odds = bounded_logit(p)
        return cls(p, logistic_normal(log_odds, variance)[1], log_odds, variance)

    @property
    def evidence(self) -> Floats:
        """n(x): the α + β of the Beta distribution with this mean and variance."""
        p = np.clip(self.p, 1e-9, 1 - 1e-9)
        return np.clip(p * (1 - p) / np.maximum(self.spread, 1e-30) - 1, 1e-3, 1e12)

    def plug_in(self) -> Belief:
        """The same belief with σ(mean log-odds) as its forecast."""
        return Belief(expit(self.log_odds), self.spread, self.log_odds, self.variance)

    def take(self, rows: np.ndarray) -> Belief:
        """The belief about some of the rows."""
        return Belief(*(field[rows] for field in vars(self).values()))

    def replace(self, rows: np.ndarray, other: Belief) -> Belief:
        """This belief, with `other` in its place for some of the rows."""
        fields = np.array([*vars(self).values()])
        fields[:, rows] = [*vars(other).values()]
        return Belief(*fields)


def bounded_logit(p: Floats, margin: float = 1e-6) -> Floats:
    """The log-odds of p, kept `margin` away from 0 and 1."""
    p = np.clip(p, margin, 1 - margin)
    return np.log(p / (1 - p))


def pool(beliefs: Sequence[Belief], weights: Sequence[Floats | float] | Floats) -> Belief:
    """The mixture. Disagreement among its members adds to its variance."""
    if len(beliefs) == 1:
        return beliefs[0]
    members = list(zip(weights, beliefs, strict=True))
    p = sum(w * b.p for w, b in members)
    log_odds = sum(w * b.log_odds for w, b in members)
    spread = sum(w * (b.spread + (b.p - p) ** 2) for w, b in members)
    variance = sum(w * (b.variance + (b.log_odds - log_odds) ** 2) for w, b in members)
    return Belief(np.minimum(p, 1), *map(np.asarray, (spread, log_odds, variance)))


def outcome_probabilities(held_out: Sequence[Belief], y: Floats) -> Floats:
    """The probability that each model (a row) gave to each outcome (a column)."""
    return np.abs(np.array([belief.p for belief in held_out]) + (y - 1)) + 1e-9


def stacking_weights(
    held_out: Sequence[Belief], y: Floats, weights: Floats, prior: Floats
) -> Floats:
    """The mixture weights v that maximise Σᵢ wᵢ log Σₖ vₖ pₖ(yᵢ) + Σₖ aₖ log vₖ.

    That is stacking (Yao, Vehtari, Simpson and Gelman 2018) under a weak Dirichlet prior a. The
    prior leans toward the models that score well alone, which steadies the weights on few rows
    and leaves them to the data on many. The objective is concave; EM climbs it.
    """
    scored = outcome_probabilities(held_out, y)
    alone = softmax(TEMPER * np.log(scored) @ weights + np.log(prior))
    pseudo_counts, total = PRIOR_ROWS * alone, weights.sum() + PRIOR_ROWS
    v = 0.9 * alone + 0.1 / len(alone)
    for _ in range(150):
        before, v = v, (v * (scored @ (weights / (v @ scored))) + pseudo_counts) / total
        if np.abs(v - before).max() < 1e-5:
            break
    return v
