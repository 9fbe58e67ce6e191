"""Give each column of written cells its type: numbers, dates, true and false, or text."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from pbie_bayes.inputs.arrays import Bools, Floats
from pbie_bayes.inputs.dates import DateOrder, looks_like_dates, parse_dates
from pbie_bayes.inputs.errors import InputError, quote
from pbie_bayes.inputs.numbers import Decimal, parse_numbers

_NO_TEXT = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
_THOUSANDS_OR_DECIMAL = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"


@dataclass(frozen=True)
class _Readings:
    """A column of numbers, read once with each decimal mark."""

    cells: pd.Series
    point: Floats
    comma: Floats
    stray: Bools

    @property
    def proves(self) -> set[Decimal]:
        """The marks that some cell needs, as 0.25 needs the point."""
        point, comma = ~np.isnan(self.point), ~np.isnan(self.comma)
        needs: dict[Decimal, Bools] = {".": point & ~comma, ",": comma & ~point}
        return {mark for mark, cells in needs.items() if cells.any()}


def convert(
    cells: pd.DataFrame, dates: DateOrder | None, decimal: Decimal | None, separator: str | None
) -> pd.DataFrame:
    """The table with its columns typed, and NaN in its empty cells.

    A column that is mostly numbers or dates keeps a stray cell as it is written. Whoever uses that
    column then refuses it by name, and a column that nobody uses stops nothing.
    """
    columns: dict[str, pd.Series | _Readings] = {}
    proved: set[Decimal] = set()
    for name, column in cells.items():
        columns[name], marks = _convert_column(column, dates)
        proved |= marks
    typed = {
        name: _settle(column, decimal, proved, separator)
        if isinstance(column, _Readings)
        else column
        for name, column in columns.items()
    }
    return pd.DataFrame({name: _compact_dates(name, typed[name]) for name in typed}, copy=False)


def _convert_column(
    column: pd.Series, dates: DateOrder | None
) -> tuple[pd.Series | _Readings, set[Decimal]]:
    """The typed column, or its two readings as numbers; and the decimal marks that it proves."""
    if column.dtype == object:
        column = column.mask(column.isin(_NO_TEXT)).infer_objects()
    if column.dtype.kind == "f":
        return _whole_if_possible(column), set()
    if column.dtype != object and not isinstance(column.dtype, pd.StringDtype):
        return column, set()

    # A space after the separator hides a quoted cell's quotes from the parser.
    text = column.astype("str").str.strip()
    if text.str.startswith('"').any():
        text = text.str.replace(r'^"([^"]*)"$', r"\1", regex=True)
    text = text.mask(text.isin(_NO_TEXT))
    sample = text.dropna().iloc[:: 1 + len(text) // 1000]
    if column.dtype != object:
        column = text
        if plain := _plain_numbers(text, sample):
            return plain

    if len(sample) and sample.str.lower().isin(["true", "false"]).all():
        truth = text.str.lower().map({"true": True, "false": False})
        if truth.count() == text.count():
            return truth.astype("boolean" if truth.hasnans else bool), set()
    if looks_like_dates(text):
        return _dates(text, dates), set()
    point, stray = parse_numbers(sample, ".")
    comma, stray_too = parse_numbers(sample, ",")
    n_numbers = np.isfinite(np.fmax(point, comma)).sum()
    if not n_numbers or (stray & stray_too).sum() > n_numbers:
        return text, set()
    (point, stray), (comma, stray_too) = parse_numbers(column, "."), parse_numbers(column, ",")
    readings = _Readings(column, point, comma, stray & stray_too)
    return readings, readings.proves


def _plain_numbers(text: pd.Series, sample: pd.Series) -> tuple[pd.Series, set[Decimal]] | None:
    """The quick way, for numbers as programs write them: integers, or one evident decimal mark."""
    marked = sample[sample.str.contains("[.,]")]
    evident = marked[~marked.str.fullmatch(_THOUSANDS_OR_DECIMAL)]
    mark: Decimal = "," if len(evident) and "," in evident.iloc[0] else "."
    if mark == ",":
        text = text.str.replace(".", "?", regex=False).str.replace(",", ".", regex=False)
    try:
        plain = pa.array(text).cast(pa.float64() if len(evident) else pa.int64())
    except pa.ArrowInvalid:
        return None
    numbers = pd.Series(plain.to_numpy(zero_copy_only=False), copy=False)
    return _whole_if_possible(numbers), {mark} if len(evident) else set()


def _dates(text: pd.Series, order: DateOrder | None) -> pd.Series:
    try:
        return parse_dates(text, text.name, order)
    except InputError:
        if order is not None:
            raise
        return text


def _compact_dates(name: str, column: pd.Series) -> pd.Series:
    """20250131 is a date if the column's name says so, and every number in it is one."""
    if column.dtype.kind not in "iuf" or not re.search("date|day|time|datum", name, re.IGNORECASE):
        return column
    numbers = column.dropna()
    if numbers.empty or not numbers.between(1900_01_01, 2100_01_01).all() or (numbers % 1).any():
        return column
    dates = pd.to_datetime(numbers.astype(np.int64).astype("str"), format="%Y%m%d", errors="coerce")
    return column if dates.hasnans else dates.reindex(column.index)


def _settle(
    column: _Readings, decimal: Decimal | None, proved: set[Decimal], separator: str | None
) -> pd.Series:
    """Choose between 1.234 and 1234 by the option, else by the rest of the file, else refuse."""
    numbers = np.where(np.isnan(column.point), column.comma, column.point)
    twofold = (column.point < column.comma) | (column.point > column.comma)
    if twofold.any():
        example = column.cells.iloc[twofold.argmax()]
        # Where commas separate the cells, the point is the likelier mark whatever else is seen.
        marks = proved | {"."} if separator == "," and "." in example else proved
        if decimal is None and (len(marks) == 1 or column.proves == {"."}):
            decimal = "," if marks == {","} else "."
        if decimal is None:
            first, second = column.point[twofold][0], column.comma[twofold][0]
            raise InputError(
                f"in column {quote(column.cells.name)}, {quote(example)} may be {first:g} or "
                f"{second:g}; pass --decimal point for the first, or --decimal comma"
            )
        numbers = np.where(twofold & (decimal == ","), column.comma, numbers)
    if column.stray.any():
        return pd.Series(numbers, dtype=object).mask(column.stray, column.cells.astype(object))
    return _whole_if_possible(pd.Series(numbers))


def _whole_if_possible(numbers: pd.Series) -> pd.Series:
    """Integers, so that 12.0 from a spreadsheet is the 12 of a text file."""
    values = numbers.to_numpy()
    whole = (np.rint(values) == values).all() and (np.abs(values) < 2.0**53).all()
    return numbers.astype(np.int64) if whole else numbers
