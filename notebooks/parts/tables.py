"""Where an app's table comes from: an example, or an upload with the options for reading it."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

import layout as ui
import marimo as mo
import pandas as pd

from parts.workspace import Form, Workspace
from pbie_bayes import datasets, read_table
from pbie_bayes.report.page import Details, table


@dataclass(frozen=True)
class Upload:
    """A file. Its options are its own, so the next file starts without them."""

    name: str
    contents: bytes
    options: Workspace = field(default_factory=Workspace)
    identity: str = field(default_factory=secrets.token_hex)


def upload_button(work: Workspace) -> mo.ui.file:
    """Takes one table, and keeps it as `work["upload"]`."""

    def keep(files: Sequence[Upload]) -> None:
        work["upload"] = Upload(files[0].name, files[0].contents) if files else None

    return mo.ui.file(label="Choose a CSV, Excel or Parquet file", on_change=keep)


def uploaded(work: Workspace, _button: mo.ui.file) -> Upload | None:
    """The latest file. A cell that passes the button runs again whenever there is a new one."""
    return work.get("upload")


def file_options(upload: Upload | None) -> Form:
    """The options of `read_table`. Each label has the name by which a message asks for it."""
    work = Workspace() if upload is None else upload.options
    separators = ["comma", "semicolon", "tab", "pipe", "space"]
    return Form(
        dates=work.choice("Date order (--dates)", ["day-first", "month-first"]),
        decimal=work.choice("Decimal mark (--decimal)", ["point", "comma"]),
        separator=work.choice("Separator (--separator)", separators),
        header_row=work.number("Header row (--header-row)", None, step=1),
        sheet=work.control(mo.ui.text, "Sheet (--sheet)", "", full_width=True),
        encoding=work.control(mo.ui.text, "Encoding (--encoding)", "", full_width=True),
    )


def upload_panel(button: mo.ui.file, options: Form) -> mo.Html:
    """The button, with the options folded away under it."""
    folded = mo.accordion({"File options, if a message asks for one": ui.grid(*options.values())})
    return mo.vstack([button, folded])


def read(source: str, upload: Upload | None, options: Form) -> pd.DataFrame | None:
    """The table of an example or of the "upload"; None for the "generator" or before an upload."""
    if source == "generator" or (source == "upload" and upload is None):
        return None
    if source != "upload":
        return read_table(datasets.example_path(source))
    chosen = {name: value or None for name, value in options.value.items()}
    return read_table(upload.contents, upload.name, **chosen)


def own_part(work: Workspace, source: str, upload: Upload | None) -> Workspace:
    """Where one source's choices are kept. A file that is uploaded again gets its columns back."""
    return work.part(source, upload.name if source == "upload" and upload else None)


def column_panel(frame: pd.DataFrame, roles: Form, advice: str) -> mo.Html:
    """The table's size, the controls that give its columns their roles, and its first rows."""
    size = ui.hint(f"{frame.attrs['source']}: {len(frame):,} rows. {advice}")
    first = ui.show(Details("The first rows", [table(frame.iloc[:5, :30])]))
    return mo.vstack([size, ui.grid(*roles.values()), first], gap=1)
