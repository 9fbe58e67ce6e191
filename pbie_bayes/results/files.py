"""Writing files so that a kill or a full disk leaves the previous ones whole."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

type PathLike = str | os.PathLike[str]

#: A cell that a spreadsheet would evaluate, unless it is just a signed number or a dash.
_FORMULA = r"\s*[=+\-@]|[\t\r]"
_HARMLESS = r"\s*[+-][$€£]?[\d.,' ]*(?:[eE][+-]?\d+)?\s*[%$€£]?\s*"


@contextmanager
def atomic_outputs(folder: PathLike) -> Iterator[Path]:
    """Yield a scratch folder. Its files move into `folder` once all of them are on disk."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".pbie-partial-", dir=folder) as scratch:
        try:
            yield Path(scratch)
        except OSError as error:
            if error.errno and (error.filename is None or ".pbie-partial-" in str(error.filename)):
                error.filename = str(folder)  # the place that the user knows
            raise
        moves = {file: folder / file.name for file in sorted(Path(scratch).iterdir())}
        for file, target in moves.items():
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())
            if target.is_dir():
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(target))
            if target.exists():
                shutil.copymode(target, file)  # a private file stays private
        for file, target in moves.items():
            file.replace(target)


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path to write to. It replaces `path` if the block ends without error."""
    target = Path(path).resolve()
    with atomic_outputs(target.parent) as scratch:
        yield scratch / target.name


def write_csv(frame: "pd.DataFrame", path: PathLike) -> None:
    """Write a table without its index. An apostrophe keeps text from running as a formula."""
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OSU":
            safe.isetitem(position, _as_text(frame.iloc[:, position]))
    header = _as_text(frame.columns.to_series()).tolist()
    with atomic_write(path) as scratch:
        # With CRLF as the line end, a cell with either character in it gets quoted.
        safe.to_csv(scratch, index=False, header=header, lineterminator="\r\n")


def _as_text(cells: "pd.Series") -> "pd.Series":
    text = cells.astype("str")
    return text.mask(text.str.match(_FORMULA) & ~text.str.fullmatch(_HARMLESS), "'" + text)
