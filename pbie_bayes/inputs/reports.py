"""An expert's figures, written as probabilities, percentages or decimal odds."""

from typing import Any

import numpy as np

from pbie_bayes.inputs.arrays import Bools, Floats
from pbie_bayes.inputs.conventions import Scale
from pbie_bayes.inputs.errors import InputError, quote, refuse_cells

_CHOOSE = "--expert-scale percent or --expert-scale odds (in Python, pass x / 100 or 1 / x)"
_FAULTS = {
    "probability": f"is outside [0, 1]; write a probability as 0.7 or 70%, or use {_CHOOSE}",
    "percent": "is outside [0, 100], and the column holds percentages",
    "odds": "is below 1, and the column holds decimal odds",
}
_READ_AS = {
    "percent": "percentages: 65 is a probability of 0.65. For decimal odds, --expert-scale odds.",
    "odds": "decimal odds: 4 is a probability of 0.25.",
}


def evident_scale(figures: Floats, name: object) -> Scale:
    """The scale of a column's figures. It is an error if they could be odds or percentages.

    A few figures above 1 are slips among probabilities, and are refused when they are read.

    >>> evident_scale(np.array([90, 65, np.nan, 40]), "doctor")
    'percent'
    """
    given = figures[~np.isnan(figures)]
    if np.sum(given > 1) <= np.sum((given > 0) & (given < 1)) + np.sum(given == 1) / 5:
        return "probability"
    like_odds = given.min() >= 1 and (given % 1).any() and np.median(given) < 20
    if like_odds or given.max() <= 10:  # small whole numbers may also be a rating
        raise InputError(
            f"Column {quote(name)} runs from {given.min():g} to {given.max():g}, outside [0, 1], "
            f"and may hold percentages or decimal odds. Say which: {_CHOOSE}."
        )
    return "percent"


def probabilities(figures: Floats, signed: Bools, scale: Scale, cells: Any, name: object) -> Floats:
    """The figures as probabilities. A cell that is `signed` with % is one already."""
    p = figures
    if scale != "probability":
        with np.errstate(divide="ignore"):
            p = np.where(signed, figures, figures / 100 if scale == "percent" else 1 / figures)
    refuse_cells((p < 0) | (p > 1), cells, name, _FAULTS[scale])
    return p


def scale_notes(name: object, scale: Scale) -> list[str]:
    """The note that tells how a column was read, unless it held probabilities."""
    return [f"Read {quote(name)} as {_READ_AS[scale]}"] if scale in _READ_AS else []
