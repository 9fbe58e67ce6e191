"""Fit an interval model, score it on rows that it never saw, and keep what its plots need."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from pbie_bayes.binning.base import ConformalRegressor, UnboundedWarning
from pbie_bayes.binning.features import responses
from pbie_bayes.binning.partition.regressor import BinningRegressor
from pbie_bayes.checks.interval_coverage import coverage_groups, held_out_rows
from pbie_bayes.inputs.arrays import Floats, Ints
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.inputs.settings import Seed, as_choice, as_rng
from pbie_bayes.inputs.values import as_level
from pbie_bayes.results.tree import new_result

SHOWN_ROWS = 3000
"""The most rows kept for a scatter plot."""

GRID = 400
FAN_LEVELS = (0.5, 0.8, 0.95)


def evaluate_intervals(
    estimator: ConformalRegressor,
    X: Any,
    y: Any,
    *,
    confidence_level: float = 0.9,
    test: tuple[Any, Any] | None = None,
    quantile: Callable[[Any, Any], Floats] | None = None,
    random_state: Seed = 0,
    settings: Mapping[str, Any] | None = None,
) -> tuple[Any, xr.DataTree]:
    """A copy of the estimator fitted to all rows, and a result of kind "intervals".

    Coverage is measured on `test`, a pair (X, y) of fresh rows, or else by repeating the whole fit
    in five-fold cross-validation. `quantile(x, p)`, the true one, adds oracle lines to the fan.

    The groups `selection`, `partition` and `venn` describe one partition: the model's own or, for
    a bagged model, the optimal one for the same rows. `data`, `p_values`, `fan` and `sets` show
    the model, and `held_out`, `coverage` and `by_bin` score it.
    """
    options: dict[str, Any] = {"test": test, "quantile": quantile, "settings": settings}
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
    quantile: Callable[[Any, Any], Floats] | None = None,
    random_state: Seed = 0,
    settings: Mapping[str, Any] | None = None,
) -> tuple[Any, Callable[[float], xr.DataTree]]:
    """`evaluate_intervals` for several levels: the model, and a function from level to result.

    All fitting is done here, so the function is quick.
    """
    if not isinstance(estimator, ConformalRegressor):
        raise InputError("the estimator must be a BinningRegressor or a BaggedBinningRegressor")
    scored, rng = sorted({*FAN_LEVELS, *map(as_level, confidence_levels)}), as_rng(random_state)
    model = clone(estimator).fit(X, y)
    labels = _labels(model, y)
    X = model.features_.table(X, type(model).__name__)
    y = responses(y, len(X))
    if test is not None:
        X_test = model.features_.table(test[0], type(model).__name__)
        test = X_test, responses(test[1], len(X_test))

    # The result shows unbounded intervals, and counts those at the level asked for.
    with warnings.catch_warnings(action="ignore", category=UnboundedWarning):
        X_held, held = held_out_rows(model, X, y, test, scored, rng)
        n_rows = len(y)
        if isinstance(model, BinningRegressor) or model.features_.is_axis:
            x, held["x"] = _axis(model, X), ("obs", _axis(model, X_held))
        else:  # a model's predictions for its own training rows would flatter it
            held["x"] = held["prediction"]
            X, x, y = X_held, held["x"].values, held["y"].values
        own = isinstance(model, BinningRegressor)
        one = model if own else BinningRegressor(calibration="transductive").fit(x[:, None], y)
        typical = _typical_rows(x, one.edges_)
        X_typical = _safe_indexing(X, typical)
        shown = np.sort(rng.permutation(len(y))[:SHOWN_ROWS])
        groups = {
            "data": xr.Dataset({"x": ("obs", x[shown]), "y": ("obs", y[shown])}),
            **_partition_groups(one, X_typical if own else x[typical, None], x[typical]),
        }
    described = {"estimator": type(model).__name__, **model.get_params(deep=False)}
    facts = labels | {
        "method": model.calibration if own else "bagged",
        "n_rows": n_rows,
        "n_features": model.n_features_in_,
        "n_folds": 0 if own else model.n_folds_,
        "scored_on": "cross-validation" if test is None else "fresh rows",
    }

    def result_at(confidence_level: float) -> xr.DataTree:
        level = as_choice(as_level(confidence_level), scored, "the level")
        levels = sorted({*FAN_LEVELS, level})
        rows = held.sel(level=levels)
        with warnings.catch_warnings(action="ignore", category=UnboundedWarning):
            every = groups | {
                "p_values": _p_values(model, X_typical, x[typical], y, level),
                **_fan_groups(model, x, rows, levels, level, quantile),
                **coverage_groups(rows, one.edges_, level),
            }
        result = new_result("intervals", every, described | dict(settings or {}), random_state)
        result.attrs |= facts | {"confidence_level": level}
        return result

    return model, result_at


def _labels(model: ConformalRegressor, y: Any) -> dict[str, str]:
    features, response = model.features_, str(getattr(y, "name", None) or "y")
    name = features.roles.columns[0] if features.roles.named else "x"
    return {
        "x_label": name if features.is_axis else f"predicted {response}",
        "x_kind": "dates" if features.dates else "feature" if features.is_axis else "prediction",
        "y_label": response,
    }


def _axis(model: ConformalRegressor, X: pd.DataFrame) -> Floats:
    if isinstance(model, BinningRegressor):
        return model.predict_axis(X)
    return model.features_.numbers(X, type(model).__name__)[:, 0]


def _typical_rows(x: Floats, edges: Floats) -> Ints:
    """The row with the median x of each bin."""
    order = np.argsort(x)
    starts = x[order].searchsorted(edges)
    return order[(starts[:-1] + starts[1:] - 1) // 2]


def _partition_groups(one: BinningRegressor, X: Any, x: Floats) -> dict[str, xr.Dataset]:
    """`X` holds a row from each bin, and `x` its place on the axis."""
    found, bins = one.partition_, {"bin": np.arange(1, one.n_bins_ + 1)}
    curves = {
        "within_sample": ("n_bins", found.within_sample),
        "held_out": ("n_bins", found.held_out),
    }
    columns = {
        "lower": one.edges_[:-1],
        "upper": one.edges_[1:],
        "count": one.bin_counts_,
        "mean": one.predict(X),
    }
    return {
        "selection": xr.Dataset(curves, {"n_bins": found.sizes}, {"chosen": one.n_bins_}),
        "partition": xr.Dataset(
            {name: ("bin", values) for name, values in columns.items()},
            bins,
            {"loo_crps": one.loo_crps_, "search": "exact" if one.exact_ else "candidates"},
        ),
        "venn": _venn_bands(one, X, x),
    }


def _venn_bands(one: BinningRegressor, X: Any, x: Floats) -> xr.Dataset:
    """Up to four bins' bands, at their ECDFs' steps (thinned if many) and a point either side."""
    chosen = np.unique(np.linspace(0, one.n_bins_ - 1, 4).round().astype(np.intp))
    t = one.predict_quantiles(X, np.linspace(0, 1, GRID))[chosen]
    margin = 0.05 * (np.ptp(t) or 1.0)
    t = np.column_stack([t[:, 0] - margin, t, t[:, -1] + margin])
    ecdf, lower, upper = np.empty((3, *t.shape))
    for i, b in enumerate(chosen):
        row = _safe_indexing(X, [b])
        ecdf[i] = one.predict_cdf(row, t[i])
        lower[i], upper[i] = one.predict_venn_band(row, t[i])
    bands = {"t": t, "ecdf": ecdf, "lower": lower, "upper": upper}
    return xr.Dataset(
        {name: (("bin", "step"), values) for name, values in bands.items()},
        {"bin": chosen + 1, "x": ("bin", x[chosen]), "count": ("bin", one.bin_counts_[chosen])},
    )


def _p_values(model: Any, X: pd.DataFrame, x: Floats, y: Floats, level: float) -> xr.Dataset:
    """p(y) for each bin's typical row, on a grid that spans its set."""
    ends = model.predict_interval(X, level)
    ends = np.where(np.isfinite(ends), ends, [y.min(), y.max()])
    margin = 0.4 * np.where(np.diff(ends) > 0, np.diff(ends), np.ptp(y) or 1.0)[:, 0]
    grid = np.linspace(ends[:, 0] - margin, ends[:, 1] + margin, GRID, axis=1)
    p = model.predict_p(X.iloc[np.arange(len(X)).repeat(GRID)], grid.ravel())
    curves = {"y": (("bin", "step"), grid), "p": (("bin", "step"), p.reshape(grid.shape))}
    return xr.Dataset(curves, {"bin": np.arange(1, len(x) + 1), "x": ("bin", x)})


def _fan_groups(
    model: ConformalRegressor,
    x: Floats,
    held: xr.Dataset,
    levels: list[float],
    level: float,
    quantile: Callable[[Any, Any], Floats] | None,
) -> dict[str, xr.Dataset]:
    """Intervals and sets on a grid of x. With several features, the held-out rows' intervals."""
    if not model.features_.is_axis:
        some = np.unique(np.linspace(0, held.sizes["obs"] - 1, GRID).astype(np.intp))
        rows = held[["x", "lower", "upper", "prediction"]].sortby("x").isel(obs=some)
        return {"fan": rows.rename(obs="point")}
    grid = np.linspace(x.min(), x.max(), GRID)
    X = pd.Series(pd.to_datetime(grid, unit="D")) if model.features_.dates else grid[:, None]
    bounds, along = model.predict_interval(X, levels), ("point", "level")
    fan = xr.Dataset(
        {
            "x": ("point", grid),
            "prediction": ("point", model.predict(X)),
            "lower": (along, bounds[:, 0]),
            "upper": (along, bounds[:, 1]),
        },
        {"level": levels},
    )
    if quantile is not None:
        fan["oracle_lower"] = "point", quantile(grid, (1 - level) / 2)
        fan["oracle_upper"] = "point", quantile(grid, (1 + level) / 2)
    sets = model.predict_set(X, level)
    lower, upper = np.concatenate(sets).T
    pieces = {"x": grid.repeat([len(found) for found in sets]), "lower": lower, "upper": upper}
    return {"fan": fan, "sets": xr.Dataset({name: ("piece", v) for name, v in pieces.items()})}
