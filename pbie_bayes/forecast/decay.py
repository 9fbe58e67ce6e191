"""Exponential forgetting: the weight of a row by its age."""

import numpy as np

from pbie_bayes.inputs.arrays import Floats

NEGLIGIBLE = 1e-12
"""A row that weighs less than this share of the newest is left out, even of the scaling."""


def decay_weights(time: Floats, gamma: float, t_query: float) -> Floats:
    """wᵢ = exp(−γ (t_query − tᵢ)).

    >>> decay_weights(np.array([0.0, 10.0, 20.0]), decay_rate(half_life=10), t_query=20)
    array([0.25, 0.5 , 1.  ])
    """
    return np.exp(-gamma * (t_query - time))


def decay_rate(half_life: float | None) -> float:
    """γ = log 2 / half-life; 0 for no decay."""
    return 0.0 if half_life is None else float(np.log(2) / half_life)


def kish_scaled(weights: Floats) -> Floats:
    """The weights, scaled to sum to Kish's effective sample size (Σw)² / Σw².

    Decayed rows are worth about twice their summed weight, and a posterior that counts only the sum
    forecasts too timidly.

    >>> kish_scaled(np.array([0.5, 0.5, 0.5]))
    array([1., 1., 1.])
    """
    return weights * (weights.sum() / (weights @ weights))
