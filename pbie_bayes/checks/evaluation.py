"""Fit a forecaster and build its result: held-out scores, and what it learned."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import ndtri
from sklearn.base import clone

from pbie_bayes.checks.calibration import held_out_calibration
from pbie_bayes.inputs.settings import Seed
from pbie_bayes.results.tree import new_result


def evaluate_forecaster(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    random_state: Seed = 0,
    settings: Mapping[str, Any] | None = None,
    name: str = "PBIE",
) -> tuple[Any, xr.DataTree]:
    """A copy of the forecaster fitted on all rows, and its result of kind "forecast".

    The groups are `calibration` (see `held_out_calibration`), `coefficients`, and, where the model
    has them, `scenarios` and `trust`. `settings` is recorded beside the estimator's own, and
    `name` is what the report calls it.

    >>> from pbie_bayes import PBIEClassifier, datasets
    >>> data = datasets.make_pbie_data(100, expert=None, random_state=0)
    >>> model, result = evaluate_forecaster(PBIEClassifier(), data.X, data.y)
    >>> result["calibration"].forecaster.to_numpy().tolist()
    ['PBIE', 'plain logistic', 'base rate']
    """
    model = clone(estimator).fit(X, y)
    groups: dict[str, Any] = {
        "calibration": held_out_calibration({name: estimator}, X, y, random_state),
        "coefficients": _coefficients(model),
    }
    if hasattr(model, "scenario_weights_"):
        weights = {"weight": ("scenario", model.scenario_weights_)}
        groups["scenarios"] = xr.Dataset(weights, {"scenario": model.scenario_names_})
    if model.schema_.experts:
        groups["trust"] = model.trust_over_time()
    record = {"estimator": type(model).__name__, **model.get_params(deep=False)}
    result = new_result("forecast", groups, record | dict(settings or {}), random_state)
    result.attrs["summary"] = model.summary() if hasattr(model, "summary") else ""
    result.attrs |= {"n_rows": model.n_rows_, "n_eff": model.n_eff_}
    return model, result


def _coefficients(model: Any) -> xr.Dataset:
    """The base learner's slopes, with 95% posterior intervals."""
    mean, sd = model.posterior_.mean[1:], np.sqrt(np.diag(model.posterior_.cov))[1:]
    half = ndtri(0.975) * sd
    columns = {"mean": mean, "sd": sd, "lower": mean - half, "upper": mean + half}
    return xr.Dataset(
        {name: ("feature", values) for name, values in columns.items()},
        {"feature": np.array(model.feature_names_, dtype=str)},
    )
