"""Calibration on held-out rows: scores beside the baselines, and three reliability tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pbie_bayes.binning.partition.reliability import optimal_reliability
from pbie_bayes.checks.held_out import BASE_RATE, held_out_forecasts
from pbie_bayes.inputs.arrays import Floats, Ints
from pbie_bayes.inputs.settings import Seed, as_rng
from pbie_bayes.metrics.reliability import reliability_table
from pbie_bayes.metrics.summary import score_forecasts

NULL_DRAWS = 1_999


def held_out_calibration(
    estimators: Mapping[str, Any], X: Any, y: Any, random_state: Seed = 0
) -> xr.DataTree:
    """The `calibration` group of a result. The first estimator is the one under judgement.

    To `held_out_forecasts` it adds, for each forecaster, the scores of `score_forecasts`; the
    `ece_p_value`; and `brier_gap` ± `brier_gap_se`, its Brier score less the first one's. The
    children are `reliability` (equal-width bins), and for the first forecaster `isotonic` and
    `optimal` (LOO-CRPS bins). Where no row can be held out there are no scores and no children.
    """
    rng = as_rng(random_state)
    forecasts = held_out_forecasts(estimators, X, y, rng)
    if not forecasts.sizes["obs"]:
        return xr.DataTree(forecasts)
    outcome, probability = forecasts.outcome.to_numpy(), forecasts.probability.to_numpy()
    names = forecasts.indexes["forecaster"]
    stamps = np.unique(forecasts.get("time", forecasts.obs), return_inverse=True)[1]
    errors = (probability - outcome) ** 2

    tables = [reliability_table(outcome, p) for p in probability]
    scores = pd.DataFrame([score_forecasts(outcome, p) for p in probability], index=names)
    scores.loc[BASE_RATE, "auroc"] = np.nan  # it ranks nothing; it only differs between folds
    scores["ece_p_value"] = [ece_p_value(table, rng) for table in tables]
    scores["brier_gap"] = scores["brier"] - scores["brier"].iloc[0]
    scores["brier_gap_se"] = [clustered_se(error - errors[0], stamps) for error in errors]
    reliability = {
        column: (("forecaster", "bin"), [table[column] for table in tables]) for column in tables[0]
    }
    isotonic = reliability_table(outcome, probability[0], strategy="isotonic", random_state=rng)
    return xr.DataTree.from_dict(
        {
            "/": forecasts.assign(
                {name: ("forecaster", scores[name].to_numpy()) for name in scores}
            ),
            "reliability": xr.Dataset(reliability),
            "isotonic": isotonic.to_xarray(),
            "optimal": optimal_reliability(outcome, probability[0]),
        }
    )


def ece_p_value(table: pd.DataFrame, rng: np.random.Generator) -> float:
    """How often a calibrated forecaster with these bins would show an ECE this large.

    Each bin's events are drawn as binomial at its mean forecast, which errs towards caution.
    """
    bins = table[table["count"] > 0]
    count, mean = bins["count"].to_numpy(), bins["mean_forecast"].to_numpy().clip(0, 1)
    observed = count @ np.abs(bins["frequency"].to_numpy() - mean)
    drawn = np.abs(rng.binomial(count, mean, (NULL_DRAWS, len(count))) - count * mean).sum(axis=1)
    return float((1 + (drawn >= observed - 1e-9).sum()) / (1 + NULL_DRAWS))


def clustered_se(values: Floats, cluster: Ints) -> float:
    """The standard error of a mean, where rows of one cluster (a time stamp) may move together.

    >>> clustered_se(np.array([1.0, 1, 3, 3]), np.array([0, 0, 1, 1]))
    1.0
    """
    totals = np.bincount(cluster, values - values.mean())
    g = len(totals)
    return float(np.sqrt(g / (g - 1) * totals @ totals) / len(values)) if g > 1 else np.nan
