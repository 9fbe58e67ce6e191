"""Which columns of X are features, which is the time and which hold experts' probabilities."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.inputs.columns import find_column
from pbie_bayes.inputs.errors import InputError, quote
from pbie_bayes.inputs.frames import as_table, column_names
from pbie_bayes.inputs.values import as_probability, as_time, check_dates_as_trained, is_dates
from pbie_bayes.results.storable import storable

type Column = str | int


@dataclass(frozen=True)
class Rows:
    """Rows as every model takes them, closed form and PyMC alike."""

    features: Floats
    """The design matrix, without an intercept."""
    time: Floats | None
    """Days for dates, else the column's own unit."""
    expert: Floats
    """One column of probabilities per expert, NaN where there is no report."""


def find_roles(
    names: Sequence[str], experts: Column | Sequence[Column] | None, **single: Column | None
) -> tuple[dict[str, int], list[int]]:
    """The positions of the columns with a role, and of the experts'. Groups may also be strata."""
    roles = {role: find_column(names, key) for role, key in single.items() if key is not None}
    wanted = [experts] if isinstance(experts, str | int | np.integer) else experts
    reports = [] if wanted is None else [find_column(names, key) for key in wanted]
    taken = [*reports, *(j for role, j in roles.items() if role != "strata")]
    taken += {roles["strata"]} - {roles.get("group")} if "strata" in roles else ()
    if twice := [j for j in taken if taken.count(j) > 1]:
        raise InputError(f"Column {quote(names[twice[0]])} is given two roles.")
    return roles, reports


@storable("roles")
@dataclass(frozen=True)
class Roles:
    """The columns of the training table, and the positions of its time and expert columns."""

    columns: list[str]
    named: bool
    """Whether the training table named its columns; later tables are then matched by name."""
    time: int | None
    experts: list[int]
    dates: bool

    @classmethod
    def learn(
        cls,
        X: Any,
        time_column: Column | None = None,
        expert_column: Column | Sequence[Column] | None = None,
    ) -> Roles:
        """Find the named or numbered columns in a training table."""
        frame = as_table(X)
        columns = column_names(frame)
        time = None if time_column is None else find_column(columns, time_column)
        wanted = (
            [expert_column] if isinstance(expert_column, str | int | np.integer) else expert_column
        )
        experts = [] if wanted is None else [find_column(columns, name) for name in wanted]
        taken = [time, *experts]
        if twice := [j for j in experts if taken.count(j) > 1]:
            raise InputError(f"column {columns[twice[0]]!r} is given two roles")
        dates = time is not None and is_dates(frame.iloc[:, time])
        return cls(columns, _has_names(X), time, experts, dates)

    @property
    def features(self) -> list[int]:
        """Positions of the columns that are neither time nor expert."""
        return [j for j in range(len(self.columns)) if j != self.time and j not in self.experts]

    def split(
        self, X: Any, owner: str = "the model", new: bool = False
    ) -> tuple[pd.DataFrame, Floats | None, Floats]:
        """The feature columns, the times and the experts' probabilities of a table.

        A forecast does not depend on its own date, so for `new` rows it may be absent or empty.
        """
        frame = as_table(X)
        labels = column_names(frame)
        place: dict[int, int | None] = {j: j for j in range(len(self.columns))}
        if self.named and labels != self.columns and _has_names(X):
            place = {j: self._find(labels, j) for j in place}
        elif len(labels) != len(self.columns):
            raise InputError(
                f"X has {len(labels)} features, but {owner} is expecting "
                f"{len(self.columns)} features as input"
            )
        time = None
        if self.time is not None and place[self.time] is not None:
            column = frame.iloc[:, place[self.time]]
            if not (new and column.isna().all()):
                check_dates_as_trained(column, self.dates, self.columns[self.time])
                time = as_time(column, self.columns[self.time])
        expert = np.empty((len(frame), len(self.experts)))
        for k, j in enumerate(self.experts):
            expert[:, k] = as_probability(frame.iloc[:, place[j]], self.columns[j])
        wanted = [place[j] for j in self.features]
        return frame if wanted == [*range(len(labels))] else frame.iloc[:, wanted], time, expert

    def _find(self, labels: list[str], j: int) -> int | None:
        try:
            return find_column(labels, self.columns[j])
        except InputError:
            if j == self.time:
                return None
            raise


def _has_names(X: Any) -> bool:
    return hasattr(X, "columns") and all(isinstance(label, str) for label in X.columns)
