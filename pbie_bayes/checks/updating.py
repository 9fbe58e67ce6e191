"""The round of `pbie update`: score a model on new outcomes, then learn them."""

import warnings
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import binom
from sklearn.base import is_classifier

from pbie_bayes.binning.bagged.online import WATCHED_LEVEL
from pbie_bayes.binning.features import responses
from pbie_bayes.forecast.base import LeakWarning
from pbie_bayes.forecast.online.stream import outcomes_of
from pbie_bayes.inputs.arrays import Bools
from pbie_bayes.inputs.errors import InputError, counted
from pbie_bayes.inputs.frames import as_table
from pbie_bayes.inputs.schema import UnseenLabelWarning, schema_of
from pbie_bayes.inputs.values import as_weights
from pbie_bayes.metrics import brier_score, coverage, interval_score
from pbie_bayes.results.tree import new_result
from pbie_bayes.streaming.alarm import THRESHOLD
from pbie_bayes.streaming.history import History, amend
from pbie_bayes.streaming.window import Window, read_later

KEPT_DIGESTS = 500
"""The latest tables that are recognised whole, even once their rows are no longer kept."""

COINCIDENCE = 0.01
"""Rows that equal kept ones count as learned if so many would match by chance less often."""

FEWEST_REPEATED = 10
"""The rows of whole time stamps, or of a whole table, that, met again, are no coincidence."""

_LOGGED = {"forecast": "probability", "median": "prediction"} | {
    name: name for name in ("lower", "upper", "base_rate", "log_evidence", "weight", "time")
}


def update[M](
    model: M,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    force: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> tuple[M, xr.DataTree]:
    """A copy of the model that has learned new rows, and a result of kind "update".

    Rows that the model has already learned are left out, and a table of nothing else is refused.
    With `force`, every row is learned. The result's attributes say whether the `alarm` was raised,
    and hold the scores of these rows before they were learned. Its group `record` is
    `running_record`.

    >>> from pbie_bayes import PBIEClassifier, datasets
    >>> data = datasets.make_pbie_data(300, expert=None, n_features=3, random_state=0)
    >>> model = PBIEClassifier(time_column="time").fit(data.X[:200], data.y[:200])
    >>> model, result = update(model, data.X[150:], data.y[150:])
    >>> model.n_rows_, result.attrs["alarm"]
    (300, 0)
    """
    learner: Any = copy(model)
    schema, table = schema_of(learner), as_table(X)
    if not hasattr(learner, "partial_fit"):
        raise InputError(f"A {type(model).__name__} cannot learn more rows: fit it afresh on all.")
    rows = read_later(schema, table, type(model).__name__)
    outcome = (
        outcomes_of(learner, y, len(rows)) if is_classifier(learner) else responses(y, len(rows))
    )
    weight = as_weights(sample_weight, len(rows))
    batch, history = Window.of(rows, outcome, weight), learner.stream_.history
    new = np.ones(len(rows), dtype=bool) if force else _unlearned(learner, batch)
    left_out = f"Left out {counted(int((~new).sum()), 'row')} of {len(new):,}"
    notes = [] if new.all() else [f"{left_out} as already learned, or too old to check."]
    table, outcome, weight = table[new], outcome[new], None if weight is None else weight[new]

    with warnings.catch_warnings(action="ignore", category=UnseenLabelWarning):
        warnings.simplefilter("ignore", LeakWarning)  # a late outcome is scored as of now
        scores = _scores(learner, table, outcome, weight)
    labels = learner.classes_[outcome.astype(np.intp)] if is_classifier(learner) else outcome
    learner.partial_fit(table, labels, sample_weight=weight)
    amend(learner, tables=(*history.tables, batch.digest())[-KEPT_DIGESTS:])

    about = {"estimator": type(model).__name__, "dates": schema.dates, **(settings or {})}
    about |= {"confidence_level": WATCHED_LEVEL, "notes": [*about.get("notes", []), *notes]}
    record = running_record(learner)
    result = new_result("update", {"record": record}, about)
    result.attrs |= scores | {"n_new": len(outcome), "n_rows": learner.n_rows_}
    result.attrs["alarm"] = int(learner.stream_.history.alarm.raised)
    last = record if rows.time is None else record.isel(obs=record["time"] <= rows.time[new].max())
    if last.sizes["obs"]:  # after late outcomes, the latest evidence is not the last in time
        result.attrs["log_evidence"] = last["log_evidence"][-1].item()
    high = record["time"].to_numpy()[record["log_evidence"] >= np.log(THRESHOLD)]
    high = high[np.isin(high, batch["time"][new])]
    if result.attrs["alarm"] and rows.time is not None and len(high):
        result.attrs["alarm_time"] = high[0]
    return learner, result


def running_record(model: Any) -> xr.Dataset:
    """What the model said of each row that `partial_fit` learned, just before it learned it.

    Over `obs`, the latest such rows in time order: `time`, `outcome`, `weight` and the alarm's
    `log_evidence`. A forecaster adds `probability` and `base_rate`, and for each `expert` their
    `report`, `standing` and `pull`, which is how far they moved the fitted model's forecast. A
    regressor adds its median as `prediction`, and the 90% `lower` and `upper`.
    """
    experts, window = (
        [field.name for field in schema_of(model).experts],
        model.stream_.history.window,
    )
    if window is None:
        return xr.Dataset()
    window = window.take(np.flatnonzero(~np.isnan(window["log_evidence"])))
    logged = {name: window[key] for key, name in _LOGGED.items() if key in window.columns}
    record = xr.Dataset({k: ("obs", v) for k, v in (logged | {"outcome": window["y"]}).items()})
    if not experts:
        return record
    both = {"report": window.rows.reports, "standing": window["standing"], "pull": window["pull"]}
    record = record.assign({name: (("obs", "expert"), values) for name, values in both.items()})
    return record.assign_coords(expert=experts)


def _scores(model: Any, table: pd.DataFrame, y: np.ndarray, weight: Any) -> dict[str, float]:
    if is_classifier(model):
        return {"brier": brier_score(y, model.predict_proba(table)[:, 1], sample_weight=weight)}
    ends = model.predict_interval(table, WATCHED_LEVEL)
    return {
        "coverage": float(coverage(y, ends, sample_weight=weight)),
        "interval_score": float(interval_score(y, ends, WATCHED_LEVEL, sample_weight=weight)),
    }


def _unlearned(model: Any, batch: Window) -> Bools:
    """The rows that the model has not learned."""
    history: History = model.stream_.history
    kept, timed = history.window, batch.rows.time is not None
    if kept is not None and history.strays is not None:
        kept = kept.joined(history.strays)[0]
    known = _known_tables(batch.fingerprints(), history.tables)
    seen = known.copy()
    if kept is not None and not known.all():
        rest = np.flatnonzero(timed | ~known)
        seen[rest] |= _matches(kept, batch.take(rest))
        seen[rest] |= _matches(*_to_same_decimals(kept, batch.take(rest)))
    # What comes before every kept row cannot be checked, and may have been learned.
    if kept is None and timed and hasattr(model, "t_latest_"):
        seen |= batch["time"] <= model.t_latest_
    elif kept is None:  # a table as long as the model's own is likely to hold it
        seen |= not known.any() and not history.tables and len(batch) >= model.n_rows_
    elif kept is not None and model.n_rows_ > len(kept) and seen.any() and not timed:
        seen[: 0 if known.any() else _oldest_kept(kept, batch, seen)] = True
    elif kept is not None and model.n_rows_ > len(kept) and timed:
        first = kept["time"][0]
        seen |= batch["time"] <= first if seen.any() else batch["time"] < first
    if seen.all():
        raise InputError(
            "These rows were already learned, or are too old to check, so the model is unchanged. "
            "If they are new, pass --force (in Python, force=True)."
        )
    return ~seen


def _known_tables(prints: np.ndarray, digests: tuple[str, ...]) -> Bools:
    """The rows of earlier tables that stand, one after another, at either end of this one."""
    sums = np.array([int(digest, 16) for digest in digests], np.uint64)
    known = np.full(len(prints), prints.sum() in sums)
    for marks, rest in ((known, prints), (known[::-1], prints[::-1])):
        done = 0
        while (ends := np.isin(rest[done:].cumsum(), sums)[FEWEST_REPEATED - 1 :]).any():
            done += FEWEST_REPEATED + int(np.flatnonzero(ends)[-1])
        marks[:done] = True
    return known


def _oldest_kept(kept: Window, batch: Window, seen: Bools) -> int:
    """Where the kept rows begin in a table with no time; 0 if it does not reach back so far."""
    reached = np.flatnonzero(seen & (batch.fingerprints() == kept.fingerprints()[0]))
    if len(reached) and reached[0] > seen.argmax():
        raise InputError(
            "Some of these rows were already learned, and with no time column the model cannot "
            "tell all of them in this order. Send the new rows alone, or the oldest rows first."
        )
    return int(reached[0]) if len(reached) else 0


def _to_same_decimals(*windows: Window) -> list[Window]:
    """With each column cut to the decimals, two or more, that the coarser table gives it."""
    tables = [np.column_stack([w.rows.numbers, w.rows.reports, w["y"]]) for w in windows]
    for j in range(tables[0].shape[1]):
        for decimals in range(2, 12):
            cut = [table[:, j].round(decimals) for table in tables]
            pairs = zip(cut, tables, strict=True)
            if any(np.allclose(c, table[:, j], 1e-14, 0, equal_nan=True) for c, table in pairs):
                for column, table in zip(cut, tables, strict=True):
                    table[:, j] = column
                break
    d = windows[0].rows.numbers.shape[1]
    return [
        Window(replace(w.rows, numbers=t[:, :d], reports=t[:, d:-1]), w.columns | {"y": t[:, -1]})
        for w, t in zip(windows, tables, strict=True)
    ]


def _matches(kept: Window, batch: Window) -> Bools:
    """The rows that equal kept ones, each kept row matching once; none if chance explains them.

    In a table of few distinct rows, a new row often equals an old one. The chance is estimated by
    the share of kept rows that equal another. A table that repeats a whole earlier time stamp is
    not chance either.
    """
    counts, prints = pd.Series(kept.fingerprints()).value_counts(), pd.Series(batch.fingerprints())
    equal = (prints.groupby(prints).cumcount() < prints.map(counts).fillna(0)).to_numpy(copy=True)
    chance = counts[counts > 1].sum() / len(kept)
    could = len(batch) if batch.rows.time is None else np.isin(batch["time"], kept["time"]).sum()
    if binom.sf(equal.sum() - 1, could, chance) < COINCIDENCE:
        return equal
    if batch.rows.time is None:
        return equal & (equal.sum() == len(kept))
    stamps, matched = np.unique(batch["time"][equal], return_counts=True)
    held = kept["time"].searchsorted(stamps, "right") - kept["time"].searchsorted(stamps)
    whole = matched == held
    return equal & (matched[whole].sum() >= FEWEST_REPEATED)
