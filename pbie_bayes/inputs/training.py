"""From a table and the roles of its columns to the rows and columns that a model is fitted on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pbie_bayes.inputs.arrays import Ints
from pbie_bayes.inputs.columns import find_column
from pbie_bayes.inputs.errors import InputError, counted, listing, quote
from pbie_bayes.inputs.outcome import code_outcome
from pbie_bayes.inputs.values import as_numbers, as_probability, as_time, is_dates

type Names = str | Sequence[str] | None

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|index|key|row)$|^id[\W_]|^unnamed|^__index)|[a-z]I[dD]$"
)


@dataclass(frozen=True)
class Training:
    """What a forecaster is fitted on. `X` holds the features, the time and the experts."""

    X: pd.DataFrame
    y: Ints
    labels: tuple[Any, Any]
    """The outcome's labels: the other one, then the event."""
    outcome: str
    time_column: str | None
    expert_column: str | list[str] | None
    source: str
    notes: list[str]

    @property
    def settings(self) -> dict[str, Any]:
        """What a result should record of its input."""
        return {
            "source": self.source,
            "outcome": self.outcome,
            "event": str(self.labels[1]),
            "notes": self.notes,
        }


def select_training(
    table: pd.DataFrame,
    outcome: str,
    *,
    time: str | None = None,
    expert: Names = None,
    positive: object = None,
    features: Names = None,
    drop: Names = None,
    categorical: Names = None,
) -> Training:
    """Give the columns their roles, check them, and leave out IDs and rows with no outcome or time.

    The notes say which label is the event, and count all that was left out.

    >>> table = pd.DataFrame({"id": [7, 8, 9], "age": [50, 61, 44], "died": ["no", None, "yes"]})
    >>> print(*select_training(table, "Died").notes, sep="\\n")
    The event is died = 'yes' (1 of 2 rows); --positive 'no' reverses that.
    Left out 1 row of 3 with no 'died'.
    Left out 'id' as an ID; to use one, name it in --features or --time.
    """
    (outcome,), times, experts = (_named(table, names) for names in (outcome, time, expert))
    roles = [outcome, *times, *experts]
    if twice := [name for name in roles if roles.count(name) > 1]:
        raise InputError(f"Column {quote(twice[0])} is given two roles.")
    categories = _named(table, categorical)
    chosen, remarks = _features(table, roles, _named(table, features), _named(table, drop))
    if not chosen and not experts and not times:
        raise InputError(
            " ".join([f"No column is left to forecast {quote(outcome)} from.", *remarks])
        )

    # Checked before any row goes, so that a message counts rows as the file does.
    for name in experts:
        as_probability(table[name], name)
    for name in times:
        as_time(table[name].ffill().bfill(), name)
    for name in chosen:
        if name not in categories:
            _check_feature(table[name])
    rows, dropped = complete_rows(table, [outcome, *times])
    y, labels = code_outcome(rows[outcome], positive)

    if not times and (dated := [name for name in chosen if is_dates(table[name])]):
        remarks.append(
            f"{quote(dated[0])} holds dates and is used as a feature. If the rows form a history, "
            "pass it as --time, so that scores come from forecasting forward."
        )
    event = (
        f"The event is {outcome} = {quote(labels[1])} ({y.sum():,} of {counted(len(y), 'row')}); "
        f"--positive {quote(labels[0])} reverses that."
    )
    if experts:
        event += " An expert's figure is read as the probability of the event."
    X = rows[[name for name in table.columns if name in {*chosen, *times, *experts}]]
    X = X.astype({name: "category" for name in categories if name in chosen})
    X.attrs = {}
    return Training(
        X=X,
        y=y,
        labels=labels,
        outcome=outcome,
        time_column=times[0] if times else None,
        expert_column=experts if len(experts) > 1 else next(iter(experts), None),
        source=table.attrs.get("source", "a table"),
        notes=[event, *table.attrs.get("notes", []), *dropped, *remarks],
    )


def complete_rows(table: pd.DataFrame, columns: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    """The rows that have a value in each of these columns, and a note that counts the others."""
    empty = table[list(columns)].isna()
    gaps = empty.any(axis=1)
    if not gaps.any():
        return table, []
    lacking = " or no ".join(map(quote, empty.columns[empty.any()]))
    if gaps.all():
        raise InputError(f"No row is left: each has no {lacking}.")
    note = f"Left out {counted(int(gaps.sum()), 'row')} of {len(table):,} with no {lacking}."
    return table[~gaps].reset_index(drop=True), [note]


def _named(table: pd.DataFrame, names: Names) -> list[str]:
    """The table's own spelling of each name. "a,b" is two names, unless a column is called that."""
    found = []
    for name in [names] if isinstance(names, str) else names or []:
        is_list = not any("," in str(column) for column in table.columns)
        for part in name.split(",") if is_list else [name]:
            found.append(table.columns[find_column(table.columns, part)])
    return found


def _features(
    table: pd.DataFrame, roles: list[str], wanted: list[str], dropped: list[str]
) -> tuple[list[str], list[str]]:
    names = [name for name in wanted or table.columns if name not in {*roles, *dropped}]
    if wanted:
        return names, []
    empty = [name for name in names if table[name].isna().all()]
    ids = [name for name in names if name not in empty and _is_id(table[name])]
    notes = [f"Left out {listing(empty)}, with no values."] if empty else []
    if ids:
        notes.append(
            f"Left out {listing(ids)} as an ID; to use one, name it in --features or --time."
        )
    return [name for name in names if name not in {*empty, *ids}], notes


def _is_id(column: pd.Series) -> bool:
    """Text that hardly repeats, a running number, or distinct whole numbers under an ID's name."""
    cells = column.dropna()
    distinct, named = cells.nunique(), bool(_ID_NAME.search(str(column.name)))
    if is_dates(cells) or cells.dtype.kind == "b":
        return False
    if cells.dtype.kind not in "iuf":
        has_numbers = pd.api.types.infer_dtype(cells).startswith("mixed")
        return distinct > 0.9 * len(cells) and (named or (len(cells) >= 10 and not has_numbers))
    if distinct <= 0.9 * len(cells) or (cells % 1 != 0).any():
        return False
    return named or (
        len(cells) >= 10 and np.ptp(cells.to_numpy(float)) + 1 == distinct == len(cells)
    )


def _check_feature(column: pd.Series) -> None:
    """Refuse a stray word among numbers here, where the options that get past it are known."""
    if pd.api.types.infer_dtype(column).startswith("mixed") and not is_dates(column):
        try:
            as_numbers(column, column.name)
        except InputError as error:
            raise InputError(f"{error} Correct it, or use --drop or --categorical.") from None
