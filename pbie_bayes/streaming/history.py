"""The part of an estimator's state that any `partial_fit` keeps, and when to fit afresh."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

from pbie_bayes.inputs.arrays import Bools, Floats, State
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.inputs.fields import Field
from pbie_bayes.inputs.schema import Schema
from pbie_bayes.streaming.alarm import Alarm
from pbie_bayes.streaming.window import KEPT_ROWS, Window

FEWEST_NEW = 5
"""Rows between two refits, at the least."""

LARGER = 1.5
"""A fit to this many times the kept rows stays until a fit to them alone forecasts better."""


@dataclass(frozen=True)
class History:
    """The latest rows, and how the forecasts of them fared."""

    window: Window | None = None
    """None in a model from format 1, which kept no rows."""
    fitted_rows: int = 0
    """The rows that the fitted model saw."""
    waiting: int = 0
    """The rows learned since a refit was last due."""
    alarm: Alarm = field(default_factory=Alarm)
    tables: tuple[str, ...] = ()
    """Digests of the latest tables that `fit` or `update` learned."""
    columns: State = field(default_factory=dict)
    """Where a command has recorded them, the names of the `outcome` and `weight` columns, and how
    a `response` was written, as keywords of `Field`."""
    strays: Window | None = None
    """Rows dated far after all others. They join the window once its time comes near theirs."""

    @classmethod
    def begin(cls, rows: Window) -> History:
        """After a fit to these rows."""
        window, strays = rows.latest().split_strays()
        return cls(window, len(rows), tables=(rows.digest(),), strays=strays)

    def add(self, new: Window, alarm: Alarm) -> tuple[History, Window, int]:
        """With rows in time order; also the new window, and where it first differs from the old."""
        window, first = (new, 0) if self.window is None else self.window.joined(new)
        if self.strays is not None:
            window, place = window.joined(self.strays)
            first = min(first, place)
        window, strays = window.split_strays(new["time"][0])
        history = replace(
            self, window=window, waiting=self.waiting + len(new), alarm=alarm, strays=strays
        )
        return history, window, first

    def watched(
        self, new: Window, y: Floats | Bools, p: Floats, time: Floats, rivals: Floats
    ) -> tuple[Alarm, Floats]:
        """`Alarm.watch` of new rows, each weighed against the heaviest row that is kept."""
        heaviest = max(each["weight"].max() for each in (new, self.window or new))
        return self.alarm.watch(y, p, time, rivals, new["weight"] / heaviest)

    def cut(self) -> History:
        """With no more rows than are kept, for an estimator that is never refitted."""
        return replace(self, window=self.window and self.window.take(slice(-KEPT_ROWS, None)))

    def is_due(self, share: float) -> bool:
        """Whether the rows since the last refit have come to this share of the earlier ones."""
        earlier = 0 if self.window is None else len(self.window) - self.waiting
        return self.waiting >= max(FEWEST_NEW, share * earlier)

    def refit[M](
        self, window: Window, fit: Callable[[Window], M], beats: Callable[[M, Window], bool]
    ) -> tuple[History, M | None, Window, Window]:
        """Fit the window afresh, and cut it to size: (history, new model, dropped rows, kept rows).

        A model of many more rows is first challenged: one fitted to the window less its last fifth
        must be one that `beats` it there. There is no new model if the old one wins,
        or if these rows cannot be fitted, as when they are all of one class.
        """
        model, cut = None, len(window) * 4 // 5
        with suppress(InputError):
            wins = self.fitted_rows <= LARGER * len(window)
            if not wins and cut >= 4 * FEWEST_NEW:
                wins = beats(fit(window.take(slice(cut))), window.take(slice(cut, None)))
            model = fit(window) if wins else None
        dropped, kept = window.take(slice(-KEPT_ROWS)), window.latest()
        fitted_rows = self.fitted_rows if model is None else len(window)
        return replace(self, window=kept, fitted_rows=fitted_rows, waiting=0), model, dropped, kept

    def to_state(self) -> State:
        """The history as plain data."""
        return {
            "window": None if self.window is None else self.window.to_state(),
            "fitted_rows": self.fitted_rows,
            "waiting": self.waiting,
            "alarm": self.alarm.to_state(),
            "tables": list(self.tables),
            "columns": self.columns,
            "strays": self.strays and self.strays.to_state(),
        }

    @classmethod
    def from_state(cls, state: State, schema: Schema) -> History:
        """The inverse of `to_state`."""
        parts: State = {"alarm": Alarm(**state["alarm"]), "tables": tuple(state["tables"])}
        for key in ("window", "strays"):
            parts[key] = state[key] and Window.from_state(state[key], schema)
        return cls(**state | parts)


def amend(model: Any, **changes: Any) -> None:
    """Change fields of a model's history."""
    model.stream_ = replace(model.stream_, history=replace(model.stream_.history, **changes))


def name_columns(
    model: Any, outcome: str, weight: str | None, response: Field | None = None
) -> None:
    """Record where `pbie update` will find the outcome and the weight, if the model can learn."""
    if hasattr(model, "stream_"):
        keys = ("unit", "decimal", "fractions", "ceiling")
        written = response and {key: getattr(response, key) for key in keys}
        amend(model, columns={"outcome": outcome, "weight": weight, "response": written})


def without_rows[M](model: M) -> M:
    """A copy of a fitted model that forecasts the same, and holds none of the rows it has kept.

    Save this one to share. It can still learn, but is refitted only on the rows that come later.
    """
    bare: Any = copy(model)
    if hasattr(bare, "stream_"):
        amend(bare, window=None, strays=None, waiting=0)
        if (bank := bare.stream_.bank) is not None:
            states = replace(bank.states, origin=bank.states.present, rewound=None)
            bare.stream_ = replace(bare.stream_, bank=replace(bank, states=states))
    return bare
