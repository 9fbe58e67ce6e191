"""Fit an interval model, score it on rows that it never saw, and keep what its plots need."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from sklearn.base import clone

from pbie_bayes.binning.base import ConformalRegressor, UnboundedWarning
from pbie_bayes.binning.features import cells, responses
from pbie_bayes.binning.partition.regressor import BinningRegressor
from pbie_bayes.checks import interval_coverage as coverage
from pbie_bayes.checks.interval_coverage import Labelled
from pbie_bayes.checks.interval_curves import (
    Quantile,
    axis_field,
    fan_groups,
    p_value_curves,
    partition_groups,
    typical_rows,
)
from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.inputs.frames import as_table
from pbie_bayes.inputs.schema import UnseenLabelWarning
from pbie_bayes.inputs.settings import Seed, as_choice, as_rng
from pbie_bayes.inputs.splits import independent_units
from pbie_bayes.inputs.values import as_level, as_weights
from pbie_bayes.results.tree import new_result

SHOWN_ROWS = 3000
"""The most rows kept for a scatter plot."""

FAN_LEVELS = (0.5, 0.8, 0.95)


def evaluate_intervals(
    estimator: ConformalRegressor,
    X: Any,
    y: Any,
    *,
    confidence_level: float | None = None,
    test: tuple[Any, Any] | None = None,
    quantile: Quantile | None = None,
    sample_weight: ArrayLike | None = None,
    others: pd.DataFrame | None = None,
    random_state: Seed = 0,
    settings: Mapping[str, Any] | None = None,
) -> tuple[Any, xr.DataTree]:
    """A copy of the estimator fitted to all rows, and a result of kind "intervals".

    Coverage is measured on `test`, a pair (X, y) of fresh rows, or else by repeating the whole fit
    five times, without the rows, groups or later times that the estimator is calibrated for.
    `quantile(x, p)`, the true one, adds oracle lines to the fan.

    The group `other_targets` has the coverage of later times too, if a date is among the features;
    and that of new groups, if labels in X or in the table's `others` columns group the errors.

    The groups `selection`, `partition` and `venn` describe one partition: the model's own or, for
    a bagged model, the optimal one for the same rows. `data`, `p_values`, `fan` and `sets` show
    the model, and `held_out`, `coverage` and `by_bin` score it.
    """
    if confidence_level is None:
        confidence_level = getattr(estimator, "confidence_level", 0.9)
    options: dict[str, Any] = {"test": test, "quantile": quantile, "settings": settings}
    options |= {"sample_weight": sample_weight, "others": others}
    model, result_at = evaluate_levels(
        estimator, X, y, [confidence_level], random_state=random_state, **options
    )
    return model, result_at(confidence_level)


def evaluate_levels(
    estimator: ConformalRegressor,
    X: Any,
    y: Any,
    confidence_levels: Sequence[float],
    *,
    test: tuple[Any, Any] | None = None,
    quantile: Quantile | None = None,
    sample_weight: ArrayLike | None = None,
    others: pd.DataFrame | None = None,
    random_state: Seed = 0,
    settings: Mapping[str, Any] | None = None,
) -> tuple[Any, Callable[[float], xr.DataTree]]:
    """`evaluate_intervals` for several levels: the model, and a function from level to result.

    All fitting is done here, so the function is quick.
    """
    if not isinstance(estimator, ConformalRegressor):
        raise InputError("the estimator must be a BinningRegressor or a BaggedBinningRegressor")
    scored, rng = sorted({*FAN_LEVELS, *map(as_level, confidence_levels)}), as_rng(random_state)
    if sample_weight is not None and isinstance(estimator, BinningRegressor):
        raise InputError("one partition takes no weights: use the bagged method")
    weighted = {} if sample_weight is None else {"sample_weight": sample_weight}
    model = clone(estimator).fit(X, y, **weighted)
    facts, data = _labels(model, y), _read(model, X, y, sample_weight)

    with _quietly():
        if test is None:
            scoring, calibrating = data, np.inf
            held = coverage.held_out_rows(model, data, coverage.own_splits(data, rng), scored, rng)
        else:
            scoring, calibrating = _read(model, *test), _calibrating(model, data)
            held = coverage.score_rows(model, scoring, np.arange(len(scoring.y)), scored, rng)
            held["unit"] = (
                "obs",
                independent_units(cells(scoring.rows), scoring.y, scoring.rows.group),
            )
        held = held.merge(coverage.summarise(held, calibrating))
        other_targets = _other_targets(model, data, others, scored, rng) if test is None else {}

        x, X_shown, y_shown = _axis(model, data), data.X, data.y
        places, shown_x = (x if test is None else _axis(model, scoring))[held["row"].values], x
        if facts["x_kind"] == "prediction" and not isinstance(model, BinningRegressor):
            # A model's predictions for its own training rows would flatter it.
            places = shown_x = held["prediction"].values
            X_shown, y_shown = scoring.X.iloc[held["row"].values], held["y"].values
        held["x"] = "obs", places
        own = (
            isinstance(model, BinningRegressor)
            and model.schema_.strata is None
            and len(model.schema_.features) > 0
        )
        one: Any = (
            model
            if own
            else BinningRegressor(calibration="transductive").fit(shown_x[:, None], y_shown)
        )
        typical = typical_rows(shown_x, one.edges_)
        X_typical, x_typical = X_shown.iloc[typical], shown_x[typical]
        shown = np.sort(rng.permutation(len(y_shown))[:SHOWN_ROWS])
        held["bin"] = "obs", one.edges_.searchsorted(places, "right")
        groups = {
            "data": xr.Dataset({"x": ("obs", shown_x[shown]), "y": ("obs", y_shown[shown])}),
            "coverage": coverage.coverage_curve(held),
            **partition_groups(one, X_typical if own else x_typical[:, None], x_typical),
        }
    described = {"estimator": type(model).__name__} | model.get_params(deep=False)
    facts |= {
        "method": getattr(model, "calibration", "bagged"),
        "n_rows": len(data.y),
        "n_features": len(model.schema_.features),
        "n_folds": getattr(model, "n_folds_", 0),
        "n_copies": int(len(data.y) - independent_units(cells(data.rows), data.y).max() - 1),
        "scored_on": "cross-validation" if test is None else "fresh rows",
        "target": model.target_,
    }

    def result_at(confidence_level: float) -> xr.DataTree:
        level = as_choice(as_level(confidence_level), scored, "the level")
        levels, at_level = sorted({*FAN_LEVELS, level}), held.sel(level=level)
        with _quietly():
            every = groups | {
                "held_out": held.sel(level=levels),
                "by_bin": coverage.coverage_within(at_level, held["bin"].values, "bin"),
                "p_values": p_value_curves(model, X_typical, x_typical, y_shown, level),
                **fan_groups(model, data.X, x, levels, level, quantile),
                **{
                    name: found.sel(level=level, drop=True) for name, found in other_targets.items()
                },
            }
        if (strata := model.schema_.strata) and scoring.rows.strata is not None:
            names = np.array([*strata.spellings, "(unseen)"])[
                scoring.rows.strata[held["row"].values]
            ]
            every["by_stratum"] = coverage.coverage_within(at_level, names, "stratum")
        chosen = described | {"confidence_level": level} | dict(settings or {})
        result = new_result("intervals", every, chosen, random_state)
        result.attrs |= facts | {"confidence_level": level, "bound": model.coverage_bound(level)}
        return result

    return model, result_at


@contextmanager
def _quietly() -> Iterator[None]:
    """The result counts unbounded intervals itself, and a fold is bound to lack some labels."""
    with warnings.catch_warnings(action="ignore", category=UnboundedWarning):
        warnings.simplefilter("ignore", UnseenLabelWarning)
        yield


def _read(model: ConformalRegressor, X: Any, y: Any, weights: ArrayLike | None = None) -> Labelled:
    table = as_table(pd.Series(X).to_frame(0) if np.ndim(X) == 1 else X)
    if not model.schema_.named:  # so that a refit takes it as the model did
        table = table.set_axis(range(table.shape[1]), axis=1)
    rows = model.schema_.read(table, type(model).__name__, warn=False)
    return Labelled(table, rows, responses(y, len(rows)), as_weights(weights, len(rows)))


def _calibrating(model: ConformalRegressor, data: Labelled) -> float:
    """The independent rows or groups that calibrated the model."""
    if isinstance(model, BinningRegressor):
        return float(model.bin_counts_.sum())
    return float(independent_units(cells(data.rows), data.y, data.rows.group).max() + 1)


def _other_targets(
    model: ConformalRegressor,
    data: Labelled,
    others: pd.DataFrame | None,
    levels: list[float],
    rng: np.random.Generator,
) -> dict[str, xr.Dataset]:
    found = []
    for column, splits in coverage.other_splits(data, others, rng):
        with suppress(InputError):  # too few rows are left to fit on, so there is no such figure
            scores = coverage.summarise(coverage.held_out_rows(model, data, splits, levels, rng))
            found.append(
                scores.expand_dims(target=[splits.target]).assign(column=("target", [column]))
            )
    return {"other_targets": xr.concat(found, "target")} if found else {}


def _labels(model: ConformalRegressor, y: Any) -> dict[str, Any]:
    field, response = axis_field(model), str(getattr(y, "name", None) or "y")
    if field is None:
        return {"x_label": f"predicted {response}", "x_kind": "prediction", "y_label": response}
    name, kind = (
        field.name if model.schema_.named else "x",
        "dates" if field.kind == "date" else "feature",
    )
    return {"x_label": name, "x_kind": kind, "y_label": response}


def _axis(model: ConformalRegressor, data: Labelled) -> Floats:
    """Each row's place along the plots."""
    if model.features_.is_axis:
        return data.rows.numbers[:, 0]
    if axis_field(model) is not None and data.rows.time is not None:
        return data.rows.time
    return (
        model.predict_axis(data.X) if isinstance(model, BinningRegressor) else model.predict(data.X)
    )
