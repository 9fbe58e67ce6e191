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

    A row at either end is a summary if its figures are the sums, or the means, of the other rows.
    If no other row bears its word, one sum is enough. Subtotals go with it.
    """
    n = len(columns[0])
    numeric = [cells for cells in columns if cells.dtype.kind in "iuf"]
    texts = [cells for cells in columns if cells.dtype.kind == "O"]

    def word(row: int, pattern: re.Pattern) -> str:
        return next((c[row] for c in texts if pattern.fullmatch(str(c[row]))), "")

    end = n
    while end > max(2, n - 5) and (word(end - 1, _TOTAL) or word(end - 1, _MEAN)):
        end -= 1
    if not (ends := [0] * bool(n > 2 and word(0, _TOTAL)) + [*range(end, n)]):
        filled = [cells for cells in numeric if cells[-1] == cells[-1]]
        telling = n > 3 and len(filled) + any(pd.isna(cells[-1]) for cells in columns) > 1
        return [n - 1] if telling and all(_sums(c[-1], c[:-1]) for c in filled) else []

    mixed = [pd.to_numeric(cells, errors="coerce") for cells in texts if cells.dtype == object]
    values = np.column_stack([*numeric, *mixed, np.full(n, np.nan)]).astype(float)
    words = [word(row, _TOTAL) or word(row, _MEAN) for row in range(n)]
    marked = [row for row in range(n) if words[row]]
    data = np.delete(values, marked, axis=0)
    mean = np.nansum(data, axis=0) / np.maximum(np.sum(~np.isnan(data), axis=0), 1)

    def is_summary(row: int) -> bool:
        filled, sums = ~np.isnan(values[row]), _sums(values[row], data)
        if words.count(words[row]) > 1:
            return bool(sums.any() and sums[filled].all())
        return bool(sums.any() or _equal(values[row], mean)[filled].all())

    if not any(map(is_summary, ends)):
        return []
    blocks = zip(np.r_[0, np.add(marked[:-1], 1)].astype(int), marked, strict=True)
    sums = {row: np.nansum(values[start:row], axis=0) for start, row in blocks}
    return [row for row in marked if row in ends or _equal(values[row], sums[row]).any()]


def _sums(figure: Floats, others: Floats) -> np.ndarray:
    """Whether the figure is the sum of two or more others, and is not just the largest of them."""
    is_largest = figure == np.nanmax(others, axis=0, initial=0)
    return _equal(figure, np.nansum(others, axis=0)) & ~is_largest


def _equal(figure: Floats, computed: Floats) -> np.ndarray:
    """Equal as far as the rounding of the figures allows. Zeros prove nothing."""
    return (np.abs(figure - computed) <= 2e-3 * np.abs(computed)) & (computed != 0)
