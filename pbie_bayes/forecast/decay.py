"""Exponential forgetting: the weight of a row by its age."""

import numpy as np

from pbie_bayes.inputs.arrays import Floats

NEGLIGIBLE = 1e-12
"""A row that weighs less than this share of the newest is left out, even of the scaling."""


def decay_weights(time: Floats, gamma: float, t_query: float) -> Floats:
    """wᵢ = exp(−γ (t_query − tᵢ)), and 1 for a row that is later than `t_query`.

    >>> decay_weights(np.array([0.0, 10.0, 20.0]), decay_rate(half_life=10), t_query=20)
    array([0.25, 0.5 , 1.  ])
    """
    return np.exp(-gamma * np.maximum(t_query - time, 0))


def decay_rate(half_life: float | None) -> float:
    """γ = log 2 / half-life; 0 for no decay."""
    return 0.0 if half_life is None else float(np.log(2) / half_life)


def present_time(time: Floats, gamma: float) -> float:
    """The time that ages are measured from: the latest, unless a few stray rows lie far beyond.

    One mistyped year would otherwise decay every other row to nothing. Strays are up to 1% of the
    rows, after a gap of over a half-life that is also five times as long as any earlier gap of the
    latest half of the rows.

    >>> present_time(np.r_[np.arange(100.0), 1000], decay_rate(half_life=20))
    99.0
    """
    if gamma == 0 or len(time) < 20:
        return float(time.max())
    ordered = np.sort(time)[len(time) // 2 :]
    gaps, few = np.diff(ordered), max(1, len(time) // 100)
    usual = gaps[:-few].max()
    strays = np.flatnonzero(gaps[-few:] > max(np.log(2) / gamma, 5 * usual or np.inf))
    return float(ordered[strays[0] - few - 1] if len(strays) else ordered[-1])


def kish_scaled(weights: Floats, mass: Floats | float = 1.0) -> Floats:
    """The weights, scaled to sum to Kish's effective sample size (Σw)² / Σw².

    Decayed rows are worth about twice their summed weight, and a posterior that counts only the sum
    forecasts too timidly. Each row stands for `mass` rows.

    >>> kish_scaled(np.array([0.5, 0.5, 0.5]))
    array([1., 1., 1.])
    """
    total = mass * weights
    return total * (total.sum() / (total @ weights))
