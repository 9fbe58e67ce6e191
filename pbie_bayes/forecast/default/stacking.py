"""Weigh rival forecasts by their held-out log score."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from pbie_bayes.inputs.arrays import Floats

TEMPER = 0.6
"""Log scores are noisy, so the prior on the weights takes them at this share of face value."""

PRIOR_ROWS = 10.0
"""The strength of that prior."""


def outcome_probabilities(held_out: Sequence[Floats], y: Floats) -> Floats:
    """The probability that each model (a row) gave to each outcome (a column)."""
    return np.abs(np.array(held_out) + (y - 1)) + 1e-9


def stacking_weights(
    held_out: Sequence[Floats], y: Floats, weights: Floats, prior: Floats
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
