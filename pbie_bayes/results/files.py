"""Writing files so that a kill or a full disk leaves the previous ones whole."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pbie_bayes.inputs.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

type PathLike = str | os.PathLike[str]

#: A cell that a spreadsheet would evaluate, unless it is just a signed number or a dash.
_FORMULA = r"\s*[=+\-@]|[\t\r]"
_HARMLESS = r"\s*[+-][$€£]?(?:inf|[\d.,' ]*(?:[eE][+-]?\d+)?)\s*[%$€£]?\s*"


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


def refuse_replacing(target: Path, inputs: Iterable[Path]) -> None:
    """Raise an error if writing `target` would replace an input, under any of its names."""
    for source in inputs:
        if source.exists() and target.exists() and target.samefile(source):
            raise InputError(f"The output would replace the input {source}: choose another --out.")


def write_csv(frame: "pd.DataFrame", path: PathLike) -> None:
    """Write a table without its index, so that pandas and a spreadsheet both read it rightly.

    An apostrophe keeps text from running as a formula. A file that is not all ASCII starts with a
    byte-order mark, without which Excel garbles UTF-8.
    """
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OSU":
            safe.isetitem(position, _as_text(frame.iloc[:, position]))
    header = _as_text(frame.columns.to_series()).tolist()
    # With CRLF as the line end, a cell with either character in it gets quoted.
    text = safe.to_csv(index=False, header=header, lineterminator="\r\n")
    with atomic_write(path) as scratch:
        scratch.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def _as_text(cells: "pd.Series") -> "pd.Series":
    text = cells.astype("str")
    return text.mask(text.str.match(_FORMULA) & ~text.str.fullmatch(_HARMLESS), "'" + text)
