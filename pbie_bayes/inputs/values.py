"""Turn one column into numbers, probabilities or times, or say which cell is in the way.

Numeric arrays pass straight through; only text reaches the parsers.
"""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.inputs.dates import looks_like_dates, parse_dates
from pbie_bayes.inputs.errors import InputError, refuse_cells
from pbie_bayes.inputs.numbers import parse_numbers


def as_numbers(values: Any, name: object) -> Floats:
    """Finite numbers, with NaN for an empty cell. A stray word or an infinity is an error.

    >>> as_numbers(["1.5", " ", "70%"], "dose")
    array([1.5, nan, 0.7])
    """
    if _kind(values) in "biuf":
        numbers = _floats(values)
    else:
        cells = _series(values)
        numbers, unread = parse_numbers(cells)
        refuse_cells(unread, cells, name, "is not a number")
    refuse_cells(np.isinf(numbers), numbers, name, "is not a finite number")
    return numbers


def as_probability(values: Any, name: object) -> Floats:
    """Probabilities in [0, 1], with NaN where none was given.

    >>> as_probability(["70%", None, 0.25], "expert")
    array([0.7 ,  nan, 0.25])
    """
    numbers = as_numbers(values, name)
    outside = (numbers < 0) | (numbers > 1)
    refuse_cells(outside, numbers, name, "is outside [0, 1]; write a probability as 0.7 or 70%")
    return numbers


def is_dates(values: Any) -> bool:
    """Whether a column holds dates, as date objects or as text."""
    kind = _kind(values)
    return kind == "M" or (kind not in "biufm" and looks_like_dates(_series(values)))


def check_dates_as_trained(values: Any, dates: bool, name: object) -> None:
    """Refuse dates in a column that held numbers in training, and the reverse."""
    if is_dates(values) != dates:
        kind = "dates" if dates else "numbers"
        raise InputError(f"column {name!r} held {kind} in training, and must hold them here")


def as_time(values: Any, name: object) -> Floats:
    """A time axis: dates as days since 1970 (UTC), durations as days, numbers as they are.

    >>> as_time(["1970-01-02 12:00", "1970-01-03T02:00+02:00"], "time")
    array([1.5, 2. ])
    """
    if _kind(values) == "m":
        time = _floats(_series(values) / pd.Timedelta(days=1))
    elif is_dates(values):
        dates = parse_dates(_series(values), name).dt.tz_localize(None).to_numpy()
        time = (dates - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    else:
        time = as_numbers(values, name)
    refuse_cells(np.isnan(time), None, name, "is empty, and every row needs a time")
    return time


def as_level(confidence_level: Any) -> float:
    """A confidence level strictly between 0 and 1. For 90, the error suggests 0.9.

    >>> as_level(0.9)
    0.9
    """
    level = float(confidence_level) if isinstance(confidence_level, Real) else np.nan
    if 0 < level < 1:
        return float(level)
    suggestion = level / 100 if 50 <= level < 100 else 0.9
    raise InputError(
        f"The confidence level must lie between 0 and 1, not {confidence_level}: "
        f"try {suggestion:g}."
    )


def _kind(values: Any) -> str:
    return (
        values if hasattr(getattr(values, "dtype", None), "kind") else _series(values)
    ).dtype.kind


def _floats(values: Any) -> Floats:
    if isinstance(values, pd.Series):
        return values.to_numpy(dtype=np.float64, na_value=np.nan)
    return np.asarray(values, dtype=np.float64)


def _series(values: Any) -> pd.Series:
    series = values if isinstance(values, pd.Series) else pd.Series(values)
    if isinstance(series.dtype, pd.PeriodDtype):
        return series.dt.to_timestamp()
    return series.astype(object) if isinstance(series.dtype, pd.CategoricalDtype) else series
