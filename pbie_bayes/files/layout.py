"""Find the table in a grid of cells: its header, without titles, footnotes and empty rows."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from pbie_bayes.files.formats import Cells, Grid
from pbie_bayes.inputs.arrays import Bools, Ints
from pbie_bayes.inputs.columns import label_key
from pbie_bayes.inputs.errors import InputError, counted, listing
from pbie_bayes.inputs.numbers import is_word

_HEAD = 30
"""The header is looked for among this many filled rows."""

_UNIT = re.compile(r"[-–$€£¥%]?|\(\D+\)|\[\D+\]")


def find_table(
    grid: Grid, header_row: int | None
) -> tuple[list[str], list[Cells], Ints, list[str]]:
    """The header, the columns under it, their rows' places in the grid, and notes on other rows."""
    columns, empty = grid.text.columns, np.arange(len(grid.text))
    for column in columns:
        if len(empty):
            empty = empty[~_filled(column.take(empty))]
    rows = np.delete(np.arange(len(grid.text)), empty)
    if not len(rows):
        raise InputError("it is empty")

    def line(row: int) -> list[str]:
        return [(column[row].as_py() or "").strip() for column in columns]

    if header_row is None:
        header = rows[_wordiest(map(line, rows[:_HEAD]))]
    elif (header := header_row - 1) not in rows:
        raise InputError(f"row {header_row} is empty, so it cannot be the header")
    names, below = line(header), rows[rows > header]
    has_units = min(len(below), len(names)) > 1 and all(map(_UNIT.fullmatch, line(below[0])))
    body = below = below[int(has_units) :]
    if (
        sum(map(bool, names)) > 1
    ):  # notes are a lone text each, after an empty row or on short lines
        for k in range(len(below) - 1, 0, -1):
            if len(cells := [*filter(None, line(below[k]))]) > 1 or not is_word(cells[0]):
                break
            if below[k - 1] < below[k] - 1 or below[k] in grid.short:
                body = below[:k]
    if not len(body):
        raise InputError("it has a header but no rows")

    is_block = body[-1] - body[0] + 1 == len(body)
    found = (grid.text[body[0] : body[-1] + 1] if is_block else grid.text.take(body)).columns
    used = [j for j, name in enumerate(names) if name or _filled(found[j]).any()]
    if used[-1] >= grid.short.get(header, len(names)):
        raise InputError(
            f"row {body[_filled(found[used[-1]]).argmax()] + 1} has more cells than the header in "
            f"row {header + 1}; put quotes around a cell that holds the separator, or pass "
            "--separator or --header-row"
        )
    short = [row for row, length in grid.short.items() if length <= used[-1]]
    counts = {
        f"Skipped {{}} above the header in row {header + 1}.": ("row", np.sum(rows < header)),
        "Skipped {} of units under the header.": ("row", int(has_units)),
        "Skipped {}.": ("empty row", body[-1] - header - has_units - len(body)),
        "Skipped {} of notes under the table.": ("row", len(below) - len(body)),
        "Took the missing end of {} as empty cells.": (
            "short row",
            short and np.isin(short, body).sum(),
        ),
    }
    notes = [note.format(counted(n, noun)) for note, (noun, n) in counts.items() if n]
    if grid.values is not None:
        found = [pd.Series(cells, dtype=object) for cells in grid.values[body].T]
        names = [re.sub(r"^(\d+)\.0$", r"\1", name) for name in names]
    return [names[j] for j in used], [found[j] for j in used], body, notes


def unique_names(header: list[str]) -> tuple[list[str], list[str]]:
    """Give every column a name of its own, with no stray spaces, and a note if any was repeated."""
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for position, cell in enumerate(header):
        name = base = re.sub('^"(.*)"$', r"\1", " ".join(cell.split())) or f"Unnamed: {position}"
        while name in names:
            repeats[base] += 1
            name = f"{base} ({repeats[base] + 1})"
        names[name] = None
    note = f"Numbered the columns that repeat a name: {listing(repeats)}."
    return list(names), [note] if repeats else []


def _filled(column: Cells) -> Bools:
    return pc.binary_length(pc.utf8_trim_whitespace(column)).to_numpy() > 0


def _wordiest(head: Iterable[list[str]]) -> int:
    """The first row with the most distinct words: titles have fewer cells, and data has numbers."""
    scores = []
    for cells in head:
        words = [cell for cell in cells if is_word(cell)]
        corner = not cells[0] and len(words) == len(cells) - 1  # above the names of the rows
        remark = bool(re.fullmatch(r"#.+|.+:", cells[0]))  # "Source:"
        scores.append(len(set(map(label_key, words))) + corner - remark / 2)
        if scores[-1] == len(cells):
            break
    return int(np.argmax(scores))
