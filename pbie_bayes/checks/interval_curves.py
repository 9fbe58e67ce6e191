"""The curves that the plots of an interval model draw."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pbie_bayes.binning.base import ConformalRegressor
from pbie_bayes.binning.partition.regressor import BinningRegressor
from pbie_bayes.inputs.arrays import Floats, Ints
from pbie_bayes.inputs.fields import Field
from pbie_bayes.inputs.values import as_dates

type Quantile = Callable[[Floats, float], Floats]

GRID = 400
CLOSE_STEPS = 8
"""A Venn band keeps every step within this many of its median, however many rows its bin has."""


def axis_field(model: ConformalRegressor) -> Field | None:
    """The column that the plots run along: the only feature or, with none, the time."""
    schema = model.schema_
    if model.features_.is_axis:
        return schema.numeric[0]
    return None if schema.features else schema.time


def typical_rows(x: Floats, edges: Floats) -> Ints:
    """The row with the median x of each bin."""
    order = np.argsort(x)
    starts = x[order].searchsorted(edges)
    return order[(starts[:-1] + starts[1:] - 1) // 2]


def partition_groups(one: BinningRegressor, X: Any, x: Floats) -> dict[str, xr.Dataset]:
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
    rows, steps = (
        [getattr(X, "iloc", X)[[b]] for b in chosen],
        np.arange(-CLOSE_STEPS, CLOSE_STEPS + 1),
    )
    shares = [
        np.r_[np.linspace(0, 1, GRID), 0.5 + steps / max(m, 2 * CLOSE_STEPS)]
        for m in one.bin_counts_[chosen]
    ]
    t = np.vstack(
        [one.predict_quantiles(row, np.sort(q)) for row, q in zip(rows, shares, strict=True)]
    )
    margin = 0.05 * (np.ptp(t) or 1.0)
    t = np.column_stack([t[:, 0] - margin, t, t[:, -1] + margin])
    ecdf, lower, upper = np.empty((3, *t.shape))
    for i, row in enumerate(rows):
        ecdf[i] = one.predict_cdf(row, t[i])
        lower[i], upper[i] = one.predict_venn_band(row, t[i])
    bands = {"t": t, "ecdf": ecdf, "lower": lower, "upper": upper}
    return xr.Dataset(
        {name: (("bin", "step"), values) for name, values in bands.items()},
        {"bin": chosen + 1, "x": ("bin", x[chosen]), "count": ("bin", one.bin_counts_[chosen])},
    )


def p_value_curves(
    model: ConformalRegressor, X: pd.DataFrame, x: Floats, y: Floats, level: float
) -> xr.Dataset:
    """p(y) for each bin's typical row, on a grid that spans its set."""
    ends = model.predict_interval(X, level)
    ends = np.where(np.isfinite(ends), ends, [y.min(), y.max()])
    margin = 0.4 * np.where(np.diff(ends) > 0, np.diff(ends), np.ptp(y) or 1.0)[:, 0]
    grid = np.linspace(ends[:, 0] - margin, ends[:, 1] + margin, GRID, axis=1)
    p = model.predict_p(X.iloc[np.arange(len(X)).repeat(GRID)], grid.ravel())
    curves = {"y": (("bin", "step"), grid), "p": (("bin", "step"), p.reshape(grid.shape))}
    return xr.Dataset(curves, {"bin": np.arange(1, len(x) + 1), "x": ("bin", x)})


def fan_groups(
    model: ConformalRegressor,
    X: pd.DataFrame,
    x: Floats,
    levels: list[float],
    level: float,
    quantile: Quantile | None,
) -> dict[str, xr.Dataset]:
    """The model's intervals and sets on a grid of x; with several features, at some of the rows."""
    field = axis_field(model)
    if field is None:
        rows = np.argsort(x)[np.unique(np.linspace(0, len(x) - 1, GRID).astype(np.intp))]
        grid, X = x[rows], X.iloc[rows]
    else:
        onward = 0.25 * np.ptp(x) if field is model.schema_.time else 0.0
        grid, X = np.linspace(x.min(), x.max() + onward, GRID), _along(model, X, field)
        written = {"date": as_dates, "duration": lambda days: pd.to_timedelta(days, unit="D")}
        X.isetitem(field.position, written.get(field.kind, np.asarray)(grid))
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
    if field is None:
        return {"fan": fan}
    if quantile is not None:
        fan["oracle_lower"] = "point", quantile(grid, (1 - level) / 2)
        fan["oracle_upper"] = "point", quantile(grid, (1 + level) / 2)
    sets = model.predict_set(X, level)
    lower, upper = np.concatenate(sets).T
    pieces = {"x": grid.repeat([len(found) for found in sets]), "lower": lower, "upper": upper}
    return {"fan": fan, "sets": xr.Dataset({name: ("piece", v) for name, v in pieces.items()})}


def _along(model: ConformalRegressor, X: pd.DataFrame, field: Field) -> pd.DataFrame:
    """Copies of one row to write a grid into. They have no time, which means the next one."""
    rows, time = X.iloc[np.zeros(GRID, np.intp)].copy(), model.schema_.time
    if time is not None and time is not field:
        rows.isetitem(
            time.position,
            np.full(GRID, np.datetime64("NaT", "s") if time.kind == "date" else np.nan),
        )
    return rows
