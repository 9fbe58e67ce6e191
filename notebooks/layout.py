"""The pieces of page that the notebooks share. This file is not itself a notebook."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass
from functools import partial
from html import escape
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import marimo as mo
import pandas as pd
import xarray as xr

from pbie_bayes import read_table, save
from pbie_bayes.inputs.query import Choice, Range
from pbie_bayes.report import write_report
from pbie_bayes.report.page import Block, fragment, image, table
from pbie_bayes.results.files import write_csv

WIDE = (9.6, 3.4)


@dataclass(frozen=True)
class Rows:
    """What the PBIE app's Data tab hands to the others."""

    X: pd.DataFrame
    y: Any
    columns: dict[str, Any]
    """`time_column` and `expert_column`."""
    regime: Any
    seed: int
    record: dict[str, Any]
    """What a result should say of its input."""


def show(*blocks: Block) -> mo.Html:
    """Paragraphs, verdicts, tables and figures as in a report. Users' text stays text."""
    return mo.Html(f'<div class="report">{fragment(blocks)}</div>')


def listed(frame: pd.DataFrame) -> mo.Html:
    """A small table, with its index."""
    return show(table(frame.rename_axis(frame.index.name or ""), index=True))


def picture(ax: Any) -> mo.Html:
    """The figure that these axes belong to."""
    return show(image(ax.figure))


def unbroken(frame: pd.DataFrame) -> pd.DataFrame:
    """A table whose cells each stay on one line."""
    return frame.replace(" ", "\u00a0", regex=True)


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


def tab_bar(*names: str, value: str | None = None) -> mo.ui.tabs:
    """Tabs with no content. Each cell checks `.value`, so only the open tab is ever drawn."""
    return mo.ui.tabs(dict.fromkeys(names, ""), value=value)


def number(label: str, value: float, low: Any = None, high: Any = None, step: Any = None) -> Any:
    """A number field. It has no debounce, which would lose an entry to a quick change of tab."""
    return mo.ui.number(low, high, step, value, label=label, full_width=True)


def choice(label: str, options: Any, value: Any = None) -> mo.ui.dropdown:
    """A drop-down list. It can be left empty only if it starts so."""
    return mo.ui.dropdown(options, value, label=label, full_width=True)


def several(label: str, options: Any, value: Any = None) -> mo.ui.multiselect:
    """A list from which any number can be chosen."""
    return mo.ui.multiselect(options, value, label=label, full_width=True)


def field_control(field: Range | Choice) -> Any:
    """A slider or a list for one column of a what-if row."""
    label = literal(field.name)
    if isinstance(field, Choice):
        return choice(label, {str(option): option for option in field.options}, str(field.value))
    ends = field.low, field.high, field.step, field.value
    return mo.ui.slider(*ends, show_value=True, label=label, full_width=True)


@contextmanager
def attempt() -> Iterator[None]:
    """Show bad input as a message, and go on after the block."""
    try:
        yield
    except ValueError as error:
        mo.output.append(mo.Html(f'<p class="problem" role="alert">{escape(str(error))}</p>'))


@contextmanager
def progress(title: str) -> Iterator[Callable[[int, int], None]]:
    """A bar, and the function by which a study moves it."""
    with mo.status.progress_bar(
        total=100, title=title, show_rate=False, remove_on_exit=True
    ) as bar:
        yield lambda done, total: bar.update(100 * done // total - bar.current)


@contextmanager
def steps(title: str) -> Iterator[None]:
    """A spinner, under which stands the latest step that the library reported."""
    with mo.status.spinner(title) as spinner:

        def write(text: str) -> None:
            if text.strip():
                spinner.update(subtitle=literal(text.strip()))

        log: Any = SimpleNamespace(write=write, flush=lambda: None, isatty=lambda: False)
        with redirect_stderr(log):
            yield


def upload_button() -> mo.ui.file:
    """Takes one table."""
    return mo.ui.file(label="Choose a CSV, Excel or Parquet file")


def file_options() -> mo.ui.dictionary:
    """The options of `read_table`, under the names by which its messages ask for them."""
    lists = {
        "dates": ["day-first", "month-first"],
        "decimal": ["point", "comma"],
        "separator": ["comma", "semicolon", "tab", "pipe", "space"],
    }
    options: dict[str, Any] = {name: choice(f"--{name}", items) for name, items in lists.items()}
    options["header_row"] = mo.ui.number(step=1, label="--header-row", full_width=True)
    for name in ("sheet", "encoding"):
        options[name] = mo.ui.text(label=f"--{name}", full_width=True)
    return mo.ui.dictionary(options)


def upload_panel(upload: mo.ui.file, options: mo.ui.dictionary) -> mo.Html:
    """The button, with the options folded away under it."""
    folded = mo.accordion({"File options, if a message asks for one": grid(*options.values())})
    return mo.vstack([upload, folded])


def read_upload(upload: mo.ui.file, options: mo.ui.dictionary) -> pd.DataFrame | None:
    """The uploaded table, or None while there is none."""
    if not upload.value:
        return None
    chosen: dict[str, Any] = {name: value or None for name, value in options.value.items()}
    return read_table(upload.value[0].contents, upload.value[0].name, **chosen)


def downloads(
    result: xr.DataTree | None, model: object = None, tables: Mapping[str, pd.DataFrame] = {}
) -> mo.Html:
    """Buttons for the files that a command would write. Each is made when it is asked for."""
    writers: dict[str, Callable[[Path], None]] = {}
    if result is not None:
        writers = {"report.html": partial(write_report, result), "result.nc": partial(save, result)}
    if model is not None:
        writers["model.nc"] = partial(save, model)
    writers |= {name: partial(write_csv, frame) for name, frame in tables.items()}
    buttons = [
        mo.download(partial(_content, write), name, "application/octet-stream", label=name)
        for name, write in writers.items()
    ]
    return mo.hstack(buttons, justify="start", wrap=True)


def _content(write: Callable[[Path], None]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder) / "download")
        return path.read_bytes()
