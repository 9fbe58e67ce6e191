"""One parser for each kind of file. Libraries do the work; each returns the cells as written."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice

import pandas as pd
import pyarrow as pa

from pbie_bayes.inputs.columns import label_key
from pbie_bayes.inputs.errors import InputError, listing, quote

MAX_CELLS = 200_000_000
MAX_COLUMNS = 10_000

#: Unicode and the common Windows code pages. Among all encodings, a small file is often misjudged.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1250", "cp1251", "cp932", "gb18030", "cp949"),
)


@dataclass(frozen=True)
class Grid:
    """Cells as written. An empty cell is "", and one that its line did not reach is missing."""

    cells: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    separator: str | None = None


def parse_text(content: bytes, encoding: str | None, separator: str | None) -> Grid:
    """Delimited text: chardet finds the encoding, CleverCSV the separator, and Arrow parses."""
    import chardet

    found = encoding or chardet.detect(
        content, max_bytes=len(content), include_encodings=_ENCODINGS
    ).get("encoding")
    if found is None:
        raise InputError("it is not text; save it as CSV, or name it .xlsx or .parquet")
    try:
        text = content.decode(found).removeprefix("\ufeff").replace("\0", "")
    except (UnicodeError, LookupError):
        raise InputError(f"it cannot be decoded as {found}; pass --encoding NAME") from None
    guessed = not (encoding or content.isascii() or found.lower().startswith("utf"))
    notes = [f"Read as {found}; if names look wrong, pass --encoding."] if guessed else []

    head = list(islice(io.StringIO(text[:1_000_000], newline=None), 50))
    separator = separator or _separator(head)
    with _unreadable("a table of text", csv.Error, pa.ArrowException):
        width = max(1, *map(len, csv.reader(head, delimiter=separator)))
        _check_size(1, width)
        return Grid(_split(text, separator, width), notes, separator)


def parse_workbook(content: bytes, sheet: str | None) -> Grid:
    """A sheet of an Excel or OpenDocument workbook, by calamine: the one named, or the largest."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    with _unreadable("a workbook", CalamineError):
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if sheet is None:
            names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        else:
            names = [name for name in book.sheet_names if label_key(name) == label_key(sheet)]
        if not names:
            raise InputError(f"it has no sheet {quote(sheet)}, only {listing(book.sheet_names)}")
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        chosen = max(sheets, key=lambda s: s.height * s.width)
        _check_size(chosen.height, chosen.width)
        cells = pd.DataFrame(chosen.to_python(skip_empty_area=False), dtype=object)
    note = f"Read sheet {quote(chosen.name)}, the largest of {len(names)}; --sheet picks another."
    return Grid(cells, [note] if len(names) > 1 else [])


def parse_parquet(content: bytes) -> Grid:
    """A Parquet file, with its own column names and types."""
    from pyarrow import parquet

    with _unreadable("a Parquet file", pa.ArrowException, OSError):
        file = parquet.ParquetFile(pa.BufferReader(content))
        _check_size(file.metadata.num_rows, file.metadata.num_columns)
        table = file.read()
        cells = table.to_pandas(ignore_metadata=True, integer_object_nulls=True)
    for position, kind in enumerate(table.schema.types):
        if pa.types.is_nested(kind) or "binary" in str(kind):
            cells.isetitem(position, cells.iloc[:, position].map(str, na_action="ignore"))
    return Grid(cells)


def _separator(head: list[str]) -> str:
    sample = "".join(line[:500].rstrip("\n") + "\n" for line in head)
    present = [mark for mark in ",;\t|" if mark in sample] or [","]
    if len(present) == 1:  # nothing to decide, so the slow import is saved
        return present[0]
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=present)
    return (dialect and dialect.delimiter) or ","


def _split(text: str, separator: str, width: int) -> pd.DataFrame:
    """Arrow takes the lines of full width. Titles and other short lines go back in their places."""
    from pyarrow import csv as arrow

    irregular: dict[int, str] = {}

    def set_aside(row: arrow.InvalidRow) -> str:
        irregular[row.number - 1] = row.text
        return "skip"

    names = [str(position) for position in range(width)]
    # The closing line is lost only if an open quote swallows it, and the rows before it too.
    closing = f"\n\0{separator * (width - 1)}\n"
    cells = arrow.read_csv(
        pa.BufferReader((text + closing).encode()),
        arrow.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
        arrow.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    ).to_pandas()
    if cells.empty or cells.iloc[-1, 0] != "\0":
        raise InputError('a quotation mark (") is opened and never closed')
    cells = cells.iloc[:-1]
    if not irregular:
        return cells

    rows = {i: next(csv.reader([line], delimiter=separator)) for i, line in irregular.items()}
    for i, row in rows.items():
        if "".join(row[width:]).strip():
            raise InputError(f"row {i + 1} has more cells than the header: {quote(irregular[i])}")
    padded = [[*row, *[None] * width][:width] for row in rows.values()]
    short = pd.DataFrame(padded, index=list(rows), columns=names, dtype="str")
    cells.index = pd.RangeIndex(len(cells) + len(short)).difference(short.index)
    return pd.concat([cells, short]).sort_index()


def _check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"it has {columns:,} columns, and the limit is {MAX_COLUMNS:,}")
    if rows * columns > MAX_CELLS:
        raise InputError(f"it has {rows * columns:,} cells, and the limit is {MAX_CELLS:,}")


@contextmanager
def _unreadable(kind: str, *errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        raise InputError(f"it is damaged, or is not {kind} ({quote(error)})") from error
