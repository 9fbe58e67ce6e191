"""Find the table in a grid of cells: its header, without titles, footnotes and empty rows."""

from collections import Counter

import numpy as np
import pandas as pd

from pbie_bayes.inputs.arrays import Bools
from pbie_bayes.inputs.columns import label_key
from pbie_bayes.inputs.errors import InputError, counted, listing
from pbie_bayes.inputs.numbers import parse_numbers

_HEAD = 30
"""The header is looked for among this many filled rows."""


def find_table(grid: pd.DataFrame, header_row: int | None) -> tuple[pd.DataFrame, list[str]]:
    """The rows under the header, named by it, and a note on every row left out or filled in."""
    filled = np.array([_filled(column) for _, column in grid.items()], dtype=bool).T
    if not filled.any():
        raise InputError("it is empty")
    rows = np.flatnonzero(filled.any(axis=1))
    if header_row is None:
        header = rows[_wordiest(grid.iloc[rows[:_HEAD], filled.any(axis=0)])]
    elif (header := header_row - 1) not in rows:
        raise InputError(f"row {header_row} is empty, so it cannot be the header")
    above, below = rows[rows < header], rows[rows > header]
    body = below[: len(below) - _footnotes(grid, filled, below)]
    used = filled[header] | filled[body].any(axis=0)
    names, cells = grid.iloc[header, used], grid.iloc[body, used]
    if names.isna().any():
        row = body[filled[body][:, used][:, names.isna().to_numpy()].any(axis=1).argmax()]
        raise InputError(
            f"row {row + 1} has more cells than the header in row {header + 1}; put quotes around "
            "a cell that holds the separator, or pass --separator or --header-row"
        )

    notes = []
    if len(above):
        notes.append(f"Skipped {counted(len(above), 'row')} above the header in row {header + 1}.")
    if len(body) and (empty := int(body[-1] - header) - len(body)):
        notes.append(f"Skipped {counted(empty, 'empty row')}.")
    if len(below) > len(body):
        notes.append(f"Skipped {counted(len(below) - len(body), 'row')} of notes under the table.")
    if short := int(cells.iloc[:, -1].isna().sum()):
        notes.append(f"Took the missing end of {counted(short, 'short row')} as empty cells.")
    cells, renamed = name_columns(cells.reset_index(drop=True), names.tolist())
    return cells, notes + renamed


def name_columns(cells: pd.DataFrame, header: list[object]) -> tuple[pd.DataFrame, list[str]]:
    """Give every column a name of its own, with no stray spaces, and a note if any was repeated."""
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for position, cell in enumerate(header):
        whole = isinstance(cell, float) and cell.is_integer()
        name = base = " ".join(f"{cell:{'.0f' if whole else ''}}".split()) or f"Unnamed: {position}"
        while name in names:
            repeats[base] += 1
            name = f"{base} ({repeats[base] + 1})"
        names[name] = None
    note = f"Numbered the columns that repeat a name: {listing(repeats)}."
    return cells.set_axis(list(names), axis=1), [note] if repeats else []


def _filled(column: pd.Series) -> Bools:
    if column.dtype == object:
        return np.array([not isinstance(x, str) or bool(x.strip()) for x in column], dtype=bool)
    return (column.str.strip().str.len() > 0).to_numpy()


def _wordiest(head: pd.DataFrame) -> int:
    """The first row with the most distinct words: titles have fewer cells, and data has numbers."""
    cells = head.to_numpy(dtype=object)
    flat = pd.Series(cells.ravel(), dtype=object)
    is_word = (parse_numbers(flat, ".")[1] & parse_numbers(flat, ",")[1]).reshape(cells.shape)
    # A header may leave its corner empty, above the names of the rows.
    corner = (cells[:, 0] == "") & is_word[:, 1:].all(axis=1)
    words = [len(set(map(label_key, row[mask]))) for row, mask in zip(cells, is_word, strict=True)]
    remark = head.iloc[:, 0].astype("str").str.fullmatch(r"#.+|.+:\s*").to_numpy()  # "Source:"
    return int(np.argmax(words + corner - remark / 2))


def _footnotes(grid: pd.DataFrame, filled: Bools, rows: np.ndarray) -> int:
    """How many closing rows are notes: a lone text each, after an empty row or on short lines."""
    lone = filled[rows].sum(axis=1) == 1
    if lone.all():
        return 0
    tail = rows[len(rows) - int(lone[::-1].argmin()) :]
    for i, row in enumerate(tail):
        set_apart = not filled[row - 1].any() or pd.isna(grid.iloc[row, -1])
        if set_apart:
            texts = pd.Series(grid.iloc[tail[i:]].to_numpy(dtype=object)[filled[tail[i:]]])
            return len(texts) if parse_numbers(texts)[1].all() else 0
    return 0
