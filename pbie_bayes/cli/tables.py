"""Read the files that a command names, with its options, and print what was left out."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from pbie_bayes.files.tables import for_output, read_table, read_written_and_typed
from pbie_bayes.inputs.errors import InputError, listing
from pbie_bayes.inputs.training import Training, select_training
from pbie_bayes.results.files import refuse_replacing

_FILE_OPTIONS = ("dates", "decimal", "sheet", "encoding", "header_row", "separator")
_COLUMN_OPTIONS = (
    *("outcome", "time", "expert", "expert_scale", "group", "weight"),
    *("positive", "features", "drop", "categorical"),
)


def read(args: Namespace, path: Path, like: object = None) -> pd.DataFrame:
    """`read_table` with the options of `options.add_file_options`. Labels stay as written."""
    _protect(args, path)
    labels = [*(getattr(args, "categorical", None) or ()), getattr(args, "group", None)]
    return read_table(path, like=like, labels=filter(None, labels), **_chosen(args, _FILE_OPTIONS))


def read_training(args: Namespace) -> Training:
    """The rows named by `options.add_forecast_columns`; with no file, the SUPPORT example."""
    roles = _chosen(args, _COLUMN_OPTIONS)
    if args.file is None:
        from pbie_bayes.datasets.examples import example_path

        print("No file given: using the SUPPORT example, 60-day survival with a physician's view.")
        table = read_table(example_path("support"))
        if args.outcome is None:
            roles = {"outcome": "outcome", "expert": "expert"} | roles
    else:
        table = read(args, args.file)
    if "outcome" not in roles:
        raise InputError(f"Name the outcome with --outcome, among {listing(table.columns, 10)}.")
    training = select_training(table, **roles)
    print_notes(training.notes)
    return training


def predict_file(
    model: Any, path: Path, args: Namespace, level: float | None = None
) -> pd.DataFrame:
    """A file's columns, then the model's prediction and its interval."""
    from pbie_bayes.checks.prediction import beside, predict_table

    _protect(args, path)
    written, table = read_written_and_typed(path, like=model, **_chosen(args, _FILE_OPTIONS))
    try:
        predictions = predict_table(model, table, level)
    except InputError as error:
        raise InputError(f"Cannot predict for {path}. {error}") from None
    joined = beside(for_output(written, table), predictions)
    print_notes(f"{path.name}: {note}" for note in joined.attrs["notes"])
    return joined


def print_notes(notes: Iterable[str]) -> None:
    """Print the notes on an input, one to a line."""
    for note in notes:
        print(note, flush=True)


def _protect(args: Namespace, path: Path) -> None:
    """Refuse, before any work, to write an output over this file or the one to be predicted."""
    new_rows = getattr(args, "predict", path)
    outputs = ["result.nc", "report.html", "model.nc", *["predictions.csv"] * bool(new_rows)]
    for target in (args.out / name for name in outputs if getattr(args, "out", None)):
        refuse_replacing(target, [path, new_rows or path])


def _chosen(args: Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}
