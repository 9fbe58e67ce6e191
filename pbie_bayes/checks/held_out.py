"""Forecasts of rows that the forecaster never saw, and those of the baselines it must beat."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit
from sklearn.base import clone

from pbie_bayes.forecast.base import binary_outcome
from pbie_bayes.forecast.posterior.logistic import posterior_mode, with_intercept
from pbie_bayes.inputs.arrays import Floats, Ints
from pbie_bayes.inputs.design import Design
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.inputs.roles import Roles, as_table
from pbie_bayes.inputs.settings import Seed, as_rng
from pbie_bayes.inputs.splits import forward_splits

BASE_RATE, LOGISTIC, EXPERT = "base rate", "plain logistic", "expert alone"
FOLDS = 5
MANY_ROWS = 25_000
"""Above this, a single fold holds out enough rows."""

type Splits = list[tuple[Ints, Ints]]


def held_out_forecasts(
    estimators: Mapping[str, Any], X: Any, y: Any, random_state: Seed = 0
) -> xr.Dataset:
    """Each forecaster's `probability` for the held-out rows `obs`, beside their `outcome`.

    The first estimator names the time and expert columns. With time, the later half of the rows is
    forecast in five blocks, each from strictly earlier time stamps. Without, every row is forecast
    by stratified cross-validation. Where nothing can be held out, `obs` is empty.
    """
    first = next(iter(estimators.values()))
    table = as_table(X)
    roles = Roles.learn(table, *(getattr(first, f"{r}_column", None) for r in ("time", "expert")))
    table = _with_categories(table, roles)
    features, time, expert = roles.split(table)
    outcome = binary_outcome(y, len(table))[1].astype(np.intp)
    splits = _stratified(outcome, random_state) if time is None else _forward(time)
    splits = [(train, test) for train, test in splits if np.ptp(outcome[train]) > 0]

    experts = [f"{EXPERT} ({roles.columns[j]})" for j in roles.experts]
    names = [*estimators, *([EXPERT] if len(experts) == 1 else experts), LOGISTIC, BASE_RATE]
    probability, fold = np.empty((len(names), len(table))), np.full(len(table), -1)
    for k, (train, test) in enumerate(splits):
        past, future, rate = table.iloc[train], table.iloc[test], outcome[train].mean()
        fitted = (clone(estimator).fit(past, outcome[train]) for estimator in estimators.values())
        fold[test] = k
        probability[:, test] = [
            *(model.predict_proba(future)[:, 1] for model in fitted),
            *np.nan_to_num(expert[test].T, nan=rate),
            _plain_logistic(features.iloc[train], outcome[train], features.iloc[test]),
            np.full(len(test), rate),
        ]

    obs = np.flatnonzero(fold >= 0)
    forecasts = xr.Dataset(
        {
            "probability": (("forecaster", "obs"), probability[:, obs]),
            "outcome": ("obs", outcome[obs]),
            "fold": ("obs", fold[obs]),
        },
        {"forecaster": names, "obs": obs},
        {"scheme": "cross-validation" if time is None else "forward", "n_rows": len(table)},
    )
    return forecasts if time is None else forecasts.assign(time=("obs", time[obs]))


def _with_categories(table: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """Text stays text in a fold whose training rows happen to have none of it."""
    worded = [j for j in roles.features if table.dtypes.iloc[j].kind == "O"]
    if not worded:
        return table
    table = table.copy(deep=False)
    for k in Design.learn(table.iloc[:, worded]).text:
        table.isetitem(worded[k], table.iloc[:, worded[k]].astype("category"))
    return table


def _stratified(outcome: Ints, random_state: Seed) -> Splits:
    order = as_rng(random_state).permutation(len(outcome))
    fold = np.empty(len(outcome), dtype=np.intp)
    fold[order[np.argsort(outcome[order], kind="stable")]] = np.arange(len(outcome)) % FOLDS
    folds = range(1 if len(outcome) > MANY_ROWS else min(FOLDS, len(outcome)))
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in folds]


def _forward(time: Floats) -> Splits:
    # Where the last time stamp holds over half of the rows, the cut comes just before it.
    min_train = min(len(time) // 2, int((time < time.max()).sum()))
    try:
        return forward_splits(time, FOLDS, min_train)
    except InputError:
        return []


def _plain_logistic(train: pd.DataFrame, outcome: Ints, test: pd.DataFrame) -> Floats:
    """scikit-learn's default model, an L2 penalty of 1, on the standardised features."""
    design, features = Design.learn_and_transform(train)
    precision = np.r_[0.0, np.ones(features.shape[1])]
    y = outcome.astype(float)
    beta = posterior_mode(with_intercept(features), y, np.ones(len(y)), precision).mean
    return expit(with_intercept(design.transform(test)) @ beta)
