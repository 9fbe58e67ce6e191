"""Rows that sum up the others, such as a closing "Total", and are no data."""

import re

import numpy as np
import pandas as pd

from pbie_bayes.inputs.arrays import Floats

_SUM = r"(?:grand |sub-? ?)?total[se]?|totaal|sum|summe|suma|somme|(?:ins)?gesamt\w*|合[计計]|итого"
_TOTAL = re.compile(rf"(?i)(?:{_SUM})\b.{{0,30}}|.{{1,30}} (?:sub)?total:?")
_MEAN = re.compile(r"(?i)(?:average|avg|mean|mittelwert|durchschnitt|moyenne|media|overall|all)\W*")


def summary_rows(columns: list) -> list[int]:
    """The rows to leave out. A word alone is no proof: "total" may be one of a column's labels.

    A row at either end is a summary if it bears such a word and a column's sum or mean, or if
    every number in it is a sum. Subtotals go with it if every number sums the rows just above.
    """
    n = len(columns[0])
    numeric = [cells for cells in columns if cells.dtype.kind in "iuf"]
    texts = [cells for cells in columns if cells.dtype.kind == "O"]

    def says(row: int, words: re.Pattern) -> bool:
        return any(isinstance(c[row], str) and words.fullmatch(c[row]) for c in texts)

    end = n
    while end > max(2, n - 5) and (says(end - 1, _TOTAL) or says(end - 1, _MEAN)):
        end -= 1
    ends = [0] * (n > 2 and says(0, _TOTAL)) + [*range(end, n)]
    if not ends:
        filled = [cells for cells in numeric if cells[-1] == cells[-1]]
        sums = all(
            _equal(c[-1], np.nansum(c[:-1])) and c[-1] > np.nanmax(c[:-1]) for c in filled if n > 4
        )
        return [n - 1] if n > 4 and sums and len(filled) + (len(filled) < len(columns)) > 1 else []

    mixed = [pd.to_numeric(cells, errors="coerce") for cells in texts if cells.dtype == object]
    values = np.column_stack([*numeric, *mixed, np.full(n, np.nan)]).astype(float)
    marked = np.array(sorted({*ends, *(row for row in range(n) if says(row, _TOTAL))}))
    if not len(data := np.delete(values, marked, axis=0)):
        return []
    total = np.nansum(data, axis=0)
    mean = total / np.maximum(np.sum(~np.isnan(data), axis=0), 1)
    proofs = [_equal(values[row], total if says(row, _TOTAL) else mean).any() for row in ends]
    if not any(proofs):
        return []
    blocks = zip(np.r_[0, marked[:-1] + 1], marked, strict=True)
    proved = [
        row
        for start, row in blocks
        if _equal(values[row], np.nansum(values[start:row], axis=0)).any()
    ]
    return sorted({*ends, *proved})


def _equal(value: Floats, computed: Floats) -> np.ndarray:
    """Equal as far as the rounding of the figures allows. Sums of 0 prove nothing."""
    return (np.abs(value - computed) <= 2e-3 * np.abs(computed)) & (computed != 0)
