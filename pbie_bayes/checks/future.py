"""Leave-future-out validation of a closed form and PyMC models, on the same origins."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from sklearn.base import clone

from pbie_bayes.bayes.catalog import ModelLike, find_model
from pbie_bayes.bayes.classifier import SampledClassifier
from pbie_bayes.bayes.sampling import Sampler
from pbie_bayes.forecast.backtesting import backtest
from pbie_bayes.inputs.settings import Seed, as_rng


def leave_future_out(
    estimator: Any,
    X: Any,
    y: Any,
    models: Sequence[ModelLike] = ("time_decay",),
    *,
    n_origins: int = 10,
    sampler: Sampler | None = None,
    random_state: Seed = 0,
) -> xr.Dataset:
    """Refit at each origin, decaying from there, and score the rows up to the next one.

    Every refit is exact: nothing is reweighted. With no time column, the rows are taken to be in
    time order.

    Returns
    -------
    Dataset
        Over `model`, the closed form first: `elpd` (the summed log score), its `se` and `brier`.
        Over `model` and `obs`: `probability` and `elpd_i`. Over `obs`: `outcome`, `time`, `origin`.
    """
    seed = int(as_rng(random_state).integers(2**32))
    width = len(clone(estimator).fit(X, y).feature_names_)
    entrants = {"closed form": estimator}
    for name, build in map(find_model, models):
        name += "'" * sum(taken.rstrip("'") == name for taken in entrants)
        entrants[name] = SampledClassifier(estimator, build, sampler, width, seed)
    tests = [backtest(entrant, X, y, n_origins=n_origins) for entrant in entrants.values()]
    p = xr.concat([test["probability"] for test in tests], "model")
    outcome = tests[0]["outcome"]
    score = xr.ufuncs.log(abs(p + outcome - 1).clip(min=1e-15))
    totals = {
        "elpd": score.sum("obs"),
        "se": score.std("obs") * np.sqrt(len(outcome)),
        "brier": ((p - outcome) ** 2).mean("obs"),
    }
    rows = tests[0][["outcome", "time", "origin"]].assign(probability=p, elpd_i=score)
    return rows.assign(totals).assign_coords(model=list(entrants))
