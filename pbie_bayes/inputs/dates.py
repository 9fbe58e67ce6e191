"""Dates as people write them. pandas parses; this module refuses to guess 03/04/2025."""

import warnings
from typing import Literal

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from pbie_bayes.inputs.errors import InputError, quote, refuse_cells
from pbie_bayes.inputs.numbers import NO_NUMBER

type DateOrder = Literal["day-first", "month-first"]

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"(?i)(?:[a-z]+,? )?(?:"  # after an optional weekday:
    r"\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/.] ?\d\d?[-/.] ?(?:\d\d){1,2}(?:$|[ ,t])"  # 2025-03-04, 4/3/25
    r"|\d{4}[-/](?:0\d|1[0-2])$|\d\d?/\d{4}$|\d{4}-?q[1-4]$|\d{8}t\d"  # 2025-03, 2025Q1
    rf"|(?:\d\d?(?:st|nd|rd|th|\.)?[-/ ]?|\d{{4}}[-/ ]){_MONTH}\.?[-/, ]*\d"  # 4 March 2025
    rf"|{_MONTH}\.?[-/ ](?:\d\d?(?:st|nd|rd|th)?[-/, ]+\d\d|\d{{4}}))"  # March 4, 2025
)
_YEAR_LAST = r"(?:^|[a-zA-Z,] )(\d\d?)[-/.] ?(\d\d?)[-/.] ?\d\d"


def looks_like_dates(cells: pd.Series) -> bool:
    """Whether most of the filled cells, judged on the first hundred, have the shape of a date."""
    sample = _text(cells.dropna().iloc[:100]).dropna()
    return len(sample) > 0 and bool(sample.str.match(_DATE).mean() >= 0.5)


def parse_dates(cells: pd.Series, name: object, order: DateOrder | None = None) -> pd.Series:
    """Dates in UTC, with NaT for an empty cell. A date with no zone is taken to be in UTC.

    >>> parse_dates(pd.Series(["03/04/2025", "13/04/2025"]), "day").dt.month.tolist()
    [4, 4]
    """
    if cells.dtype.kind == "M":
        return pd.to_datetime(cells, utc=True, cache=False)
    text = _text(cells).reset_index(drop=True)
    dated = text.str.match(_DATE)
    dates = pd.to_datetime(text.where(dated), format="ISO8601", utc=True, errors="coerce")
    dates = dates.dt.as_unit("us")

    rest = text[dated & dates.isna()]
    year_last = rest.str.extract(_YEAR_LAST).dropna().astype(int)
    if len(year_last):
        day_first = (order or _evident_order(year_last, rest, name)) == "day-first"
        # Left to itself, pandas would swap a month above 12 with the day.
        possible = year_last.index[year_last[int(day_first)] <= 12]
        dates[possible] = _parse(rest[possible], day_first)
    worded = rest.index.difference(year_last.index)
    dates[worded] = _parse(rest[worded], day_first=False)

    refuse_cells((text.notna() & dates.isna()).to_numpy(), cells, name, "is not a readable date")
    return dates.set_axis(cells.index)


def _text(cells: pd.Series) -> pd.Series:
    text = cells.astype("str").str.replace("[\\s\u00a0\u202f]+", " ", regex=True).str.strip()
    return text.mask(text.str.lower().isin(NO_NUMBER))


def _evident_order(fields: pd.DataFrame, text: pd.Series, name: object) -> DateOrder:
    """The order of day and month that a number above 12 proves."""
    first, second = fields[0], fields[1]
    day_first, month_first = (first > 12) & (second <= 12), (second > 12) & (first <= 12)
    if day_first.any() and month_first.any():
        raise InputError(
            f"Column {quote(name)} mixes day-first dates ({quote(text[day_first.idxmax()])}) "
            f"with month-first ones ({quote(text[month_first.idxmax()])})."
        )
    open_to_both = (first != second) & (first <= 12) & (second <= 12)
    if open_to_both.any() and not (day_first.any() or month_first.any()):
        raise InputError(
            f"Column {quote(name)}: {quote(text[open_to_both.idxmax()])} may have the day or the "
            "month first, and no date settles it. Pass --dates day-first or --dates month-first "
            "(in Python, dates= of read_table), or write dates as 2025-04-03."
        )
    return "day-first" if day_first.any() else "month-first"


def _parse(text: pd.Series, day_first: bool) -> pd.Series:
    """All cells at once in the first one's format, then one by one those that differ from it."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        usual = guess_datetime_format(text.iloc[0], dayfirst=day_first) if len(text) else None
    options = {"dayfirst": day_first, "utc": True, "errors": "coerce"}
    dates = pd.to_datetime(text, format=usual or "mixed", **options).dt.as_unit("us")
    others = dates.isna()
    dates[others] = pd.to_datetime(text[others], format="mixed", **options).dt.as_unit("us")
    last_century = (dates.dt.year >= 2050) & ~text.str.contains(r"\d{4}")  # 31/12/68
    return dates.mask(last_century, dates - pd.DateOffset(years=100))
