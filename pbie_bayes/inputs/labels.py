"""A column of labels as integer codes, whatever their case, spacing or type."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pbie_bayes.inputs.arrays import Ints
from pbie_bayes.inputs.columns import label_key
from pbie_bayes.inputs.conventions import DateOrder, Decimal
from pbie_bayes.inputs.dates import dates_or_nat
from pbie_bayes.inputs.missing import MISSING
from pbie_bayes.inputs.numbers import Numerals

UNSEEN = -1
"""The code of a label that training did not have."""


def spell(cells: pd.Series | np.ndarray) -> tuple[Ints, list[str]]:
    """Each row's index into the column's distinct cells, and those as text; "" for a gap."""
    try:
        codes, distinct = pd.factorize(cells)
    except TypeError:  # cells that are lists
        codes, distinct = pd.factorize(pd.Series(cells).map(str, na_action="ignore"))
    texts = [f"{c:.15g}" if _is_fraction(c) else str(c).strip() for c in distinct]
    if (gaps := codes < 0).any():
        return np.where(gaps, len(texts), codes), [*texts, ""]
    return codes, texts


def distinct_labels(texts: Sequence[str]) -> dict[str, str]:
    """Each label's key and one of its spellings, in an order that does not depend on the rows'.

    >>> distinct_labels(["west", "NA", "West ", "East"])
    {'': '', 'east': 'East', 'west': 'West '}
    """
    written = sorted(("" if text in MISSING else text for text in texts), reverse=True)
    return dict(sorted({label_key(text): text for text in written}.items()))


def meanings(texts: Sequence[str], decimal: Decimal | None, order: DateOrder | None) -> list:
    """The number or the date that each label spells, or None.

    A reader that types each file afresh gives 5% as text beside words, and as 0.05 without them.
    """
    cells = pd.Series(texts, dtype="str")
    numbers = Numerals.of(cells, truth=True).values(decimal or ".")
    dates = dates_or_nat(cells, order)
    if order is None:
        other = dates_or_nat(cells, "day-first")  # 03/04/2025 then spells no one date
        dates = dates.fillna(other).where(dates.isna() | other.isna() | (dates == other))
    return [
        number if number == number else None if date is pd.NaT else date
        for number, date in zip(numbers.tolist(), dates, strict=True)
    ]


def _is_fraction(cell: object) -> bool:
    return isinstance(cell, float) and not cell.is_integer()
