"""How an interval model does on rows that it never saw."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import betaincinv
from sklearn.base import clone

from pbie_bayes.binning.partition.regressor import BinningRegressor
from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.metrics.intervals import coverage, coverage_by_group, interval_score, mean_width

FOLDS = 5
SCORED_ROWS = 5000
"""Cross-validation stops once it has scored this many, which gives coverage to half a point."""

LEAST_ROWS = 7


def held_out_rows(
    model: Any,
    X: pd.DataFrame,
    y: Floats,
    test: tuple[pd.DataFrame, Floats] | None,
    levels: list[float],
    rng: np.random.Generator,
) -> tuple[pd.DataFrame, xr.Dataset]:
    """The scored rows, and each one's prediction, intervals, p-value, PIT and CRPS."""
    if test is not None:
        return test[0], _score(model, *test, levels, rng)
    if len(y) < LEAST_ROWS:
        raise InputError(f"{len(y)} rows are too few to hold any out: {LEAST_ROWS} are needed")
    folds = [rows[:SCORED_ROWS] for rows in np.array_split(rng.permutation(len(y)), FOLDS)]
    folds = folds[: -(-SCORED_ROWS // len(folds[0]))]
    scores = []
    for rows in folds:
        rest = np.delete(np.arange(len(y)), rows)
        refit = clone(model).fit(_as_fitted(model, X.iloc[rest]), y[rest])
        scores.append(_score(refit, X.iloc[rows], y[rows], levels, rng))
    return X.iloc[np.concatenate(folds)], xr.concat(scores, "obs")


def coverage_groups(held: xr.Dataset, edges: Floats, level: float) -> dict[str, xr.Dataset]:
    """`held_out`, with its scores at each level; the `coverage` curve; and coverage `by_bin`."""
    y, levels = held["y"].values, held["level"].values
    intervals = np.stack([held["lower"], held["upper"]], axis=1)
    covered = np.asarray(coverage(y, intervals))
    held = held.assign(
        bin=("obs", edges.searchsorted(held["x"].values, "right")),
        coverage=("level", covered),
        width=("level", mean_width(intervals)),
        interval_score=("level", interval_score(y, intervals, levels)),
    ).assign(_margins("level", covered, len(y)))
    nominal = np.arange(1, 100) / 100
    curve = (held["p_value"].values > (1 - nominal[:, None]) * (1 + 1e-12)).mean(axis=1)
    at_level = intervals[:, :, levels == level][:, :, 0]
    bins = coverage_by_group(y, at_level, held["bin"].values).rename_axis("bin")
    margins = _margins("bin", bins["coverage"].to_numpy(), bins["count"].to_numpy())
    return {
        "held_out": held,
        "coverage": xr.Dataset({"coverage": ("level", curve)}, {"level": nominal}),
        "by_bin": bins.to_xarray().assign(margins),
    }


def _as_fitted(model: Any, X: pd.DataFrame) -> Any:
    """The rows in the form that the model was first given: with names, or without."""
    return X if model.features_.roles.named else X.set_axis(range(X.shape[1]), axis=1)


def _score(
    model: Any, X: pd.DataFrame, y: Floats, levels: list[float], rng: np.random.Generator
) -> xr.Dataset:
    intervals, p = model.predict_interval(X, levels), model.predict_p(X, y)
    single = isinstance(model, BinningRegressor)
    columns = {
        "y": y,
        "prediction": model.predict(X),
        "p_value": p,
        "smoothed_p_value": model.predict_p(X, y, smoothed=True, random_state=rng) if single else p,
        "pit": model.predict_pit(X, y, rng),
        "crps": model.predict_crps(X, y),
    }
    bounds = {
        "lower": (("obs", "level"), intervals[:, 0]),
        "upper": (("obs", "level"), intervals[:, 1]),
    }
    return xr.Dataset(
        {**{name: ("obs", v) for name, v in columns.items()}, **bounds}, {"level": levels}
    )


def _margins(dim: str, share: Floats, n: Any) -> dict[str, tuple[str, Floats]]:
    """Clopper and Pearson's 95% interval for a share of n."""
    hits = np.rint(share * n)
    low = np.where(hits > 0, betaincinv(np.maximum(hits, 1), n - hits + 1, 0.025), 0.0)
    high = np.where(hits < n, betaincinv(hits + 1, np.maximum(n - hits, 1), 0.975), 1.0)
    return {"coverage_low": (dim, low), "coverage_high": (dim, high)}
