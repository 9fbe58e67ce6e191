"""Give each column of written cells its type: numbers, dates, true and false, or text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pbie_bayes.files.formats import NO_SEPARATOR, Cells
from pbie_bayes.inputs.conventions import Convention, DateOrder, Decimal
from pbie_bayes.inputs.dates import date_order, looks_like_dates, parse_dates
from pbie_bayes.inputs.errors import InputError, quote
from pbie_bayes.inputs.fields import Field
from pbie_bayes.inputs.missing import MISSING
from pbie_bayes.inputs.numbers import Numerals

_TWOFOLD = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_MISSING = pa.array(MISSING)
_TEXT = pd.StringDtype(na_value=np.nan)


@dataclass
class Typed:
    """A column's values and how they were written. `doubt` awaits the file's decimal mark."""

    values: Any
    written: Convention = field(default_factory=Convention)
    proves: set[Decimal] = field(default_factory=set)
    doubt: Numerals | None = None


def convert(
    cells: Mapping[str, Cells],
    trained: Mapping[str, Field],
    dates: DateOrder | None,
    decimal: Decimal | None,
    separator: str | None,
) -> dict[str, Typed]:
    """The columns with their types, and NaN in their empty cells.

    A column that is mostly numbers or dates keeps a stray cell as it is written. Whoever uses that
    column then refuses it by name, and a column that nobody uses stops nothing. Where a cell can be
    read in two ways, the option decides; then its column; then the other columns and training,
    which must agree.
    """
    typed = {name: _type(column, trained.get(name), dates) for name, column in cells.items()}
    proved = set().union(*(column.proves for column in typed.values()))
    usual = next(filter(None, (field.decimal for field in trained.values())), None)
    for name, column in typed.items():
        known = trained[name].decimal if name in trained else usual
        marks = {decimal} if decimal else column.proves or {*proved, known} - {None}
        mark: Any = next(iter(marks)) if len(marks) == 1 else None
        if (read := column.doubt) is not None:
            example = str(column.values[read.twofold.argmax()]).strip()
            # Where commas separate the cells, 1.234 is seldom a thousand.
            is_open = not (decimal or known or column.proves)
            if is_open and "." in example and separator in (",", NO_SEPARATOR):
                column.written["assumed"] = not marks
                mark = "." if "," not in marks else None
            if mark is None:
                first, second = read.point[read.twofold][0], read.comma[read.twofold][0]
                raise InputError(
                    f"in column {quote(name)}, {quote(example)} may be {first:g} or {second:g}; "
                    "pass --decimal point for the first, or --decimal comma"
                )
            column.values = _numbers(read, mark, column.values)
        if mark:
            column.written["decimal"] = mark
        may_be_dates = name not in trained or trained[name].kind == "any"
        if may_be_dates and re.search("(?i)date|day|time|datum", name):
            column.values = _compact_dates(column.values)
    return typed


def _type(cells: Cells, trained: Field | None, order: DateOrder | None) -> Typed:
    is_label = trained is not None and trained.kind == "label"
    if isinstance(cells, pd.Series):
        cells = cells.reset_index(drop=True)
        if cells.dtype == object:
            blank = [isinstance(cell, str) and cell.strip() in MISSING for cell in cells]
            cells = cells.mask(blank).infer_objects()
        if cells.dtype == object:
            return _parsed(cells, trained, order)
        if not isinstance(cells.dtype, pd.StringDtype):
            return Typed(_whole(cells.to_numpy()) if cells.dtype == float else cells.array)
        cells = pa.chunked_array([pa.array(cells, pa.string())])
    if not is_label and (plain := _plain(cells)):
        return plain
    text = pc.utf8_trim_whitespace(cells)
    if pc.any(pc.starts_with(text, '"')).as_py():  # a space before it hides a quote from Arrow
        text = pc.replace_substring_regex(text, r'^"([^"]*)"$', r"\1")
    text = pc.if_else(pc.is_in(text, _MISSING), pa.scalar(None, pa.string()), text)
    if not is_label and (plain := _plain(text)):
        return plain
    column = _TEXT.__from_arrow__(text)
    distinct = pc.unique(text).drop_null()
    sample = " ".join(distinct[:: 1 + len(distinct) // 100].to_pylist())
    if is_label or not re.search(r"(?i)\d|^(true|false)\b", sample):
        return Typed(column)
    return _parsed(pd.Series(column), trained, order)


def _plain(text: pa.ChunkedArray) -> Typed | None:
    """The quick way, for dates and numbers as programs write them."""
    head = text[:8].to_pylist()
    first = next(filter(None, head), "0")
    try:
        if re.match(r"\d{4}-\d\d-", first):
            return Typed(text.cast(pa.timestamp("us")).to_numpy().copy())
        if not re.fullmatch(r"[-+\d.,eE]+", first):
            return None
        mark: Decimal = "," if "," in "".join(filter(None, head)) else "."
        values = (text if mark == "." else _with_points(text)).cast(pa.float64()).to_numpy()
        if any(mark in cell and not re.match(_TWOFOLD, cell) for cell in filter(None, head)):
            return Typed(_whole(values), proves={mark})
        if not len(marked := text.filter(pc.match_substring(text, mark))):
            huge = (np.abs(values) >= 2**53).any() and not re.search("[eE]", first)
            return Typed(_TEXT.__from_arrow__(text) if huge else _whole(values))
    except pa.ArrowInvalid:
        return None
    if not pc.all(pc.match_substring_regex(marked, _TWOFOLD)).as_py():
        return Typed(_whole(values), proves={mark})
    other = pc.replace_substring(text, mark, "").cast(pa.float64()).to_numpy()
    point, comma = (values, other) if mark == "." else (other, values)
    doubt = Numerals(point, comma, np.array([""]), np.zeros(len(values), dtype=bool))
    return Typed(pd.Series(_TEXT.__from_arrow__(text)), doubt=doubt)


def _with_points(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Commas as points, and points as no number, in one pass over the column's bytes."""
    cells = pa.concat_arrays(text.chunks)
    *layout, content = cells.buffers()
    swapped = pa.py_buffer(content.to_pybytes().translate(bytes.maketrans(b",.", b".?")))
    return pa.chunked_array([pa.Array.from_buffers(cells.type, len(cells), [*layout, swapped])])


def _parsed(cells: pd.Series, trained: Field | None, order: DateOrder | None) -> Typed:
    """Dates, truth values and numbers as people write them."""
    if looks_like_dates(cells):
        try:
            order = order or date_order(cells, "", trained.date_order if trained else None)
            dates = parse_dates(cells, "", order).to_numpy()
        except InputError:
            dates = cells.array
        return Typed(dates, {"date_order": order} if order else {})
    sample = cells.dropna().iloc[:: 1 + len(cells) // 300]
    if set(sample.astype("str").str.lower()) <= {"true", "false"}:
        truth = cells.astype("str").str.lower().map({"true": True, "false": False})
        if truth.count() == cells.count():
            return Typed(truth.astype("boolean").array if truth.hasnans else truth.to_numpy(bool))
    kind = trained.kind if trained else None
    if kind == "label" or not (kind in ("number", "report") or Numerals.of(sample).are_most):
        return Typed(cells.array)
    read = Numerals.of(cells)
    written = Convention(unit=read.unit) if read.unit else Convention()
    if read.unit and _mixes_units(read, is_new=trained is not None):
        read = replace(read, stray=read.stray | (read.units != ""))
    if read.twofold.any():
        return Typed(cells, written, read.proves, read)
    return Typed(_numbers(read, ".", cells), written, read.proves)


def _mixes_units(read: Numerals, is_new: bool) -> bool:
    """Whether the cells must keep their signs for a schema to judge: $5 and €5, or 5% and 7."""
    bare = np.abs(read.values(".")[read.units == ""])
    may_lack_sign = read.unit == "%" and (bare > (0 if is_new else 1)).any()
    return bool(may_lack_sign) or len({*read.units.tolist()} - {""}) > 1


def _numbers(read: Numerals, mark: Decimal, cells: pd.Series) -> np.ndarray:
    if read.stray.any():
        return np.where(read.stray, cells.to_numpy(object), read.values(mark))
    return _whole(read.values(mark))


def _whole(values: np.ndarray) -> np.ndarray:
    """Integers if possible, so that 12.0 from a spreadsheet is the 12 of a text file."""
    whole = values[0].is_integer() and (np.rint(values) == values).all()
    return values.astype(np.int64) if whole and np.abs(values).max() < 2**53 else values.copy()


def _compact_dates(values: Any) -> Any:
    """20250131 is a date if the column's name says so, and every number in it is one."""
    if values.dtype.kind not in "iuf":
        return values
    numbers = pd.Series(values).dropna()
    if numbers.empty or not numbers.between(1900_01_01, 2100_01_01).all() or (numbers % 1).any():
        return values
    dates = pd.to_datetime(numbers.astype(np.int64).astype("str"), format="%Y%m%d", errors="coerce")
    return values if dates.hasnans else dates.reindex(range(len(values))).to_numpy()
