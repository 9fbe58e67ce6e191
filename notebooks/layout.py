"""The pieces of page that the apps and tutorials share. This file is not itself a notebook."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import marimo as mo
import pandas as pd
import xarray as xr

from pbie_bayes import save
from pbie_bayes.inputs.errors import in_words
from pbie_bayes.report import write_report
from pbie_bayes.report.page import Block, fragment, image, table
from pbie_bayes.results.files import write_csv

WIDE = (9.6, 3.4)

#: The library's names for settings, as the page has them. A control's label shows its --option.
LABELS = {
    "max_bins": "K_max",
    "time_column": "Time",
    "group_column": "Group",
    "strata_column": "Strata",
    "expert_column": "Expert's probability",
    "header_row": "Header row",
    "confidence_level": "Coverage",
}


def show(*blocks: Block) -> mo.Html:
    """Paragraphs, verdicts, tables and figures as in a report. Users' text stays text."""
    return mo.Html(f'<div class="report">{fragment(blocks)}</div>')


def listed(frame: pd.DataFrame) -> mo.Html:
    """A small table, with its index."""
    return show(table(frame.rename_axis(frame.index.name or ""), index=True))


def picture(ax: Any, caption: str = "") -> mo.Html:
    """The figure that these axes belong to."""
    return show(image(ax.figure, caption))


def unbroken(frame: pd.DataFrame) -> pd.DataFrame:
    """A table whose cells each stay on one line."""
    return frame.replace(" ", "\u00a0", regex=True)


def recorded(record: Mapping[str, Any]) -> str:
    """What a result says of its input, on one line."""
    facts = {name: v for name, v in record.items() if name not in ("notes", "generator")}
    return "; ".join(f"{name.replace('_', ' ')}: {v}" for name, v in facts.items() if v is not None)


def literal(text: object) -> str:
    """Markdown that shows exactly this text, for a control that a user's column names."""
    return "".join(c if c.isalnum() else f"&#{ord(c)};" for c in str(text))


def hint(text: str) -> mo.Html:
    """A quiet remark."""
    return mo.Html(f'<p class="hint">{escape(text)}</p>')


def heading(text: str) -> mo.Html:
    """The name of a group of controls."""
    return mo.Html(f'<p class="controls-name">{escape(text)}</p>')


def grid(*controls: object, narrow: bool = False) -> mo.Html:
    """Controls in as many equal columns as fit."""
    cells = "".join(f"<div>{mo.as_html(control).text}</div>" for control in controls)
    return mo.Html(f'<div class="controls{" narrow" * narrow}">{cells}</div>')


def problem(error: Exception) -> mo.Html:
    """What is wrong with the input, in the page's own words."""
    text = in_words(error, LABELS)
    return mo.Html(f'<p class="problem" role="alert">{escape(text)}</p>')


@contextmanager
def attempt() -> Iterator[None]:
    """Show bad input as a message, and go on after the block."""
    try:
        yield
    except ValueError as error:
        mo.output.append(problem(error))


def downloads(
    result: xr.DataTree | None,
    model: object = None,
    tables: Mapping[str, pd.DataFrame | Callable[[], pd.DataFrame]] = {},
) -> mo.Html:
    """Buttons for the files that a command would write. Each is made when it is asked for."""
    writers: dict[str, Callable[[Path], None]] = {}
    if result is not None:
        writers = {"report.html": partial(write_report, result), "result.nc": partial(save, result)}
    if model is not None:
        writers["model.nc"] = partial(save, model)
    writers |= {name: partial(_write_table, frame) for name, frame in tables.items()}
    buttons = [
        mo.download(partial(_content, write), name, "application/octet-stream", label=name)
        for name, write in writers.items()
    ]
    return mo.hstack(buttons, justify="start", wrap=True)


def _write_table(frame: pd.DataFrame | Callable[[], pd.DataFrame], path: Path) -> None:
    write_csv(frame() if callable(frame) else frame, path)


def _content(write: Callable[[Path], None]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder) / "download")
        return path.read_bytes()
