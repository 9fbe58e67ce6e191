"""Rolling-origin evaluation: forecast each stretch of time from the rows before it."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import clone

from pbie_bayes.forecast.base import binary_outcome
from pbie_bayes.inputs.arrays import Floats, Ints
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.inputs.roles import Column, Roles, as_table
from pbie_bayes.inputs.settings import as_count
from pbie_bayes.inputs.splits import forward_splits
from pbie_bayes.metrics import brier_score, log_loss
from pbie_bayes.runner import run_cells


def backtest(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    n_origins: int = 20,
    min_train: int | None = None,
    time_column: Column | None = None,
    n_jobs: int = 1,
    scheduler: str | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """Refit a classifier at successive origins and forecast the rows up to the next one.

    Each fit starts afresh, so it decays, scales and tunes on its own past alone. Rows with the
    same time stamp always fall on the same side of an origin.

    Parameters
    ----------
    estimator : any scikit-learn classifier with `predict_proba`
    n_origins : int
        Refits, spaced evenly by row count.
    min_train : int, optional
        Rows before the first origin; a fifth of them by default. The first origin waits until both
        outcomes have been seen.
    time_column : name or position, optional
        By default the estimator's own. An estimator that has none is not shown this column.
        With neither, the rows are taken to be in time order.
    n_jobs, scheduler, progress
        Where the refits run: see `runner.run_cells`.

    Returns
    -------
    Dataset
        Over `obs`, the row's position in X: `probability`, `outcome`, `time` (days since 1970, for
        dates) and the `origin` that forecast it. Also the scalars `brier` and `log_loss`.

    Examples
    --------
    >>> from pbie_bayes import TimeDecayLogisticRegression, datasets
    >>> data = datasets.make_pbie_data(300, expert=None, random_state=0)
    >>> model = TimeDecayLogisticRegression(half_life=200, time_column="time")
    >>> backtest(model, data.X, data.y, n_origins=4).sizes["obs"]
    240
    """
    table, own = as_table(X), getattr(estimator, "time_column", None)
    if getattr(estimator, "t_query", None) is not None:
        raise InputError("backtest measures ages from each origin: leave t_query unset")
    roles = Roles.learn(table, own if time_column is None else time_column)
    features, time, _ = roles.split(table)
    time = np.arange(len(table), dtype=float) if time is None else time
    _, outcome = binary_outcome(y, len(table))

    in_order = outcome[np.argsort(time, kind="stable")]
    both_seen = 1 + int(np.argmax(in_order != in_order[0]))
    least = len(table) // 5 if min_train is None else as_count(min_train, "min_train")
    splits = forward_splits(time, as_count(n_origins, "n_origins"), max(least, both_seen))
    shown = features if own is None else table
    common = {"estimator": estimator, "X": shown, "y": outcome.astype(int)}
    cells = [common | {"train": train, "test": test} for train, test in splits]
    forecasts = run_cells(_forecast, cells, n_jobs=n_jobs, scheduler=scheduler, progress=progress)

    obs = np.concatenate([test for _, test in splits])
    p = np.concatenate(forecasts)
    origin = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
    return xr.Dataset(
        {
            "probability": ("obs", p),
            "outcome": ("obs", outcome[obs].astype(int)),
            "time": ("obs", time[obs]),
            "origin": ("obs", origin),
            "brier": brier_score(outcome[obs], p),
            "log_loss": log_loss(outcome[obs], p),
        },
        {"obs": obs},
    )


def _forecast(estimator: Any, X: pd.DataFrame, y: Ints, train: Ints, test: Ints) -> Floats:
    return clone(estimator).fit(X.iloc[train], y[train]).predict_proba(X.iloc[test])[:, 1]
