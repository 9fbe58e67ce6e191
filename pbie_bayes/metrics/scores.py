"""Proper scores and discrimination."""

import numpy as np
from numpy.typing import ArrayLike

from pbie_bayes.metrics.forecasts import Forecasts


def brier_score(
    y_true: ArrayLike,
    y_prob: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    positive: object = None,
) -> float:
    """The mean of (p - y)², where y is 1 for the label `positive`.

    >>> round(brier_score([1, 1], [0.9, 0.7]), 6)
    0.05

    References
    ----------
    Brier (1950), Verification of forecasts expressed in terms of probability.
    """
    rows = Forecasts.of(y_true, y_prob, sample_weight, positive)
    return rows.mean((rows.p - rows.y) ** 2)


def log_loss(
    y_true: ArrayLike,
    y_prob: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    positive: object = None,
) -> float:
    """The mean of -log P(what happened), also called NLL.

    As in scikit-learn, a probability counts as at least 2⁻⁵², so a sure miss costs 36.04.
    """
    rows = Forecasts.of(y_true, y_prob, sample_weight, positive)
    given = np.abs(rows.y - 1 + rows.p)
    return 0.0 - rows.mean(np.log(np.maximum(given, np.finfo(float).eps)))


def auroc(
    y_true: ArrayLike,
    y_prob: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    positive: object = None,
) -> float:
    """The chance that an event has a higher forecast than a non-event; a tie counts half.

    NaN if only one outcome occurs.

    >>> auroc([0, 0, 1, 1], [0.1, 0.4, 0.4, 0.8])
    0.875
    """
    _, weight, events = Forecasts.of(y_true, y_prob, sample_weight, positive).by_forecast()
    others = weight - events
    pairs = events.sum() * others.sum()
    return float(events @ (np.cumsum(others) - others / 2) / pairs) if pairs > 0 else np.nan
