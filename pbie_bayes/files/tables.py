"""The one reader: a CSV, TSV, Excel or Parquet file, as people save it, to a data frame."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from pbie_bayes.files.conversion import convert
from pbie_bayes.files.formats import Grid, parse_parquet, parse_text, parse_workbook
from pbie_bayes.files.layout import find_table, name_columns
from pbie_bayes.inputs.dates import DateOrder
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.inputs.settings import as_choice

MAX_BYTES = 1_000_000_000
MAX_WORKBOOK_BYTES = 100_000_000

type Source = str | os.PathLike[str] | bytes

_WORKBOOK = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_MARKS: dict[str | None, Any] = {None: None, "point": ".", "comma": ","}
_SEPARATORS = {None: None, "comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}


def read_table(
    source: Source,
    name: str | None = None,
    *,
    dates: DateOrder | None = None,
    decimal: Literal["point", "comma"] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    separator: Literal["comma", "semicolon", "tab", "pipe", "space"] | None = None,
) -> pd.DataFrame:
    r"""Read a table from a path, or from an upload's bytes and `name`; the suffix gives the format.

    The options settle what a file leaves open, and an `InputError` asks for one when it is needed.
    `attrs["notes"]` counts every row that was skipped, and `attrs["source"]` is the file's name.

    >>> table = read_table(b"Trial 7\n\nday;expert\n31.01.2025;70,5%\n", "trial.csv")
    >>> table
             day  expert
    0 2025-01-31   0.705
    >>> table.attrs["notes"]
    ['Skipped 1 row above the header in row 3.']
    """
    options = {
        "sheet": sheet,
        "encoding": encoding,
        "header_row": header_row,
        "separator": separator,
    }
    return read_written_and_typed(source, name, dates=dates, decimal=decimal, **options)[1]


def read_written_and_typed(
    source: Source,
    name: str | None = None,
    *,
    dates: DateOrder | None = None,
    decimal: str | None = None,
    **options: Any,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A table twice: with its cells as written, to be copied to an output, and as `read_table`."""
    as_choice(dates, (None, "day-first", "month-first"), "dates")
    as_choice(decimal, _MARKS, "decimal")
    name = name or ("the upload" if isinstance(source, bytes) else os.fspath(source))
    try:
        grid = _read_grid(source, Path(name).suffix.lower(), **options)
        if not len(grid.cells):
            raise InputError("it has a header but no rows")
        table = convert(grid.cells, dates, _MARKS[decimal], grid.separator)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error
    except InputError as error:
        raise InputError(f"Cannot read {name}: {str(error).removesuffix('.')}.") from None
    table.attrs = {"source": Path(name).name, "notes": grid.notes}
    return grid.cells, table


def _read_grid(
    source: Source,
    suffix: str,
    sheet: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    separator: str | None = None,
) -> Grid:
    as_choice(separator, _SEPARATORS, "separator")
    content = _content(source, MAX_WORKBOOK_BYTES if suffix in _WORKBOOK else MAX_BYTES)
    if suffix in _PARQUET:
        grid = parse_parquet(content)
        cells, notes = name_columns(grid.cells, grid.cells.columns.tolist())
    else:
        grid = (
            parse_workbook(content, sheet)
            if suffix in _WORKBOOK
            else parse_text(content, encoding, _SEPARATORS[separator])
        )
        cells, notes = find_table(grid.cells, header_row)
    return replace(grid, cells=cells, notes=grid.notes + notes)


def _content(source: Source, limit: int) -> bytes:
    if not isinstance(source, bytes) and Path(source).stat().st_size <= limit:
        with Path(source).open("rb") as stream:
            source = stream.read(limit + 1)  # a pipe has no size to ask for
    if not isinstance(source, bytes) or len(source) > limit:
        raise InputError(f"it is larger than the limit of {limit // 10**6:,} MB for its format")
    if not source:
        raise InputError("it is empty")
    return source
