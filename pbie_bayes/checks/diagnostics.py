"""Diagnostics that need no further sampling: convergence, predictive checks and sensitivity."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats
from scipy.special import expit, softmax

from pbie_bayes.bayes.fit import Fit
from pbie_bayes.bayes.graphs import prior_draws
from pbie_bayes.bayes.loo import Loo, compare_models, psis_loo
from pbie_bayes.bayes.sampling import Run
from pbie_bayes.checks.twin import Twin
from pbie_bayes.inputs.arrays import Bools, Floats
from pbie_bayes.metrics import reliability_table

N_REPLICATES = 400
POWERS = (0.99, 1.01)


def convergence(runs: Mapping[str, Run]) -> xr.Dataset:
    """Over `run`: the worst R-hat and ESS, the divergences, and whether that is `ok`."""
    rows = {
        name: asdict(run.health)
        | {"target_accept": run.sample_stats.attrs["target_accept"], "ok": run.health.ok}
        for name, run in runs.items()
    }
    frame = pd.DataFrame.from_dict(rows, orient="index")
    return xr.Dataset(
        {name: ("run", frame[name].to_numpy()) for name in frame}, {"run": list(rows)}
    )


def loo_reliability(fit: Fit, loo: Loo) -> xr.Dataset:
    """The reliability table of the leave-one-out forecasts, with rows counted at their weights."""
    outcome, n_bins = fit.data.outcome, int(np.clip(fit.exponents.sum() // 30, 2, 10))
    table = reliability_table(
        outcome, loo.probability, n_bins, strategy="quantile", sample_weight=fit.exponents
    )
    return table.to_xarray()


def predictive_checks(
    fit: Fit, loo: Loo, replicates: xr.DataArray, rng: np.random.Generator
) -> xr.Dataset:
    """The weighted event rate in telling subsets of rows: `observed`, and in replicated outcomes.

    `p_value` is the two-sided share of posterior replicates at least as extreme. `prior` is NaN
    if the model's prior cannot be drawn from.
    """
    subsets = _subsets(fit, loo)
    masks = np.array([mask * fit.exponents for mask in subsets.values()])
    rate = (masks / masks.sum(axis=1, keepdims=True)).T
    posterior = replicates.values.reshape(-1, len(rate))
    posterior = posterior[:: max(len(posterior) // N_REPLICATES, 1)][:N_REPLICATES] @ rate
    try:
        p = expit(fit.logit_at(prior_draws(fit.run.model, len(posterior), rng)))
        prior = (rng.random(p.shape) < p) @ rate
    except NotImplementedError:
        prior = np.full_like(posterior, np.nan)
    observed = fit.data.outcome @ rate
    tails = (
        (posterior <= observed + 1e-12).mean(axis=0),
        (posterior >= observed - 1e-12).mean(axis=0),
    )
    values = {
        "observed": ("subset", observed),
        "prior": (("replicate", "subset"), prior),
        "posterior": (("replicate", "subset"), posterior),
        "p_value": ("subset", np.minimum(2 * np.minimum(*tails), 1)),
    }
    return xr.Dataset(values, {"subset": list(subsets)})


def sensitivity(groups: Mapping[str, xr.Dataset], forecast: xr.DataArray) -> xr.Dataset:
    """How far each forecast moves when the `prior`, or the weighted `likelihood`, is power-scaled.

    Above 0.05 counts as sensitive (Kallioinen et al. 2024).
    """
    likelihood = groups["log_likelihood"]["y"].sum("obs", dtype=float)
    kept = {"draw": likelihood["draw"]}
    prior = groups["log_prior"].sel(kept).to_dataarray().sum("variable")
    draws = forecast.sel(kept).transpose("query", "chain", "draw").values

    def scaled(terms: Floats) -> Floats:
        if terms.std() < 1e-8:  # flat, so no power of it changes anything
            return np.zeros(len(draws))
        with np.errstate(all="ignore"):
            logs = [array_stats.power_scale_lw(terms, power, axis=(0, 1)) for power in POWERS]
            lower, upper = [np.broadcast_to(softmax(log), draws.shape) for log in logs]
            return array_stats.power_scale_sense(draws, lower, upper, *POWERS)

    found = {"prior": scaled(prior.values), "likelihood": scaled(likelihood.values)}
    return xr.Dataset(
        {name: ("query", v) for name, v in found.items()}, {"query": forecast["query"]}
    )


def scenario_weights(estimator: Any, twin: Twin) -> xr.Dataset:
    """The published `softmax` weights beside stacking and pseudo-BMA+ on leave-one-out scores."""
    scenarios = zip(
        estimator.scenario_names_, twin.scenarios, estimator.scenario_scales_, strict=True
    )
    table = compare_models({name: psis_loo(each.fit, scale) for name, each, scale in scenarios})
    return table.assign(softmax=("model", estimator.scenario_weights_)).rename(model="scenario")


def _subsets(fit: Fit, loo: Loo) -> dict[str, Bools]:
    data = fit.data
    scales = {("lowest forecasts", "highest forecasts"): loo.probability}
    if data.time is not None:
        scales["oldest rows", "latest rows"] = data.time
    reported = np.isfinite(data.expert).sum(axis=1)
    if reported.any():
        report = np.nansum(data.expert, axis=1) / np.where(reported, reported, np.nan)
        scales["lowest reports", "highest reports"] = report
    subsets = {"all rows": np.ones(len(data.outcome), dtype=bool)}
    for (low, high), values in scales.items():
        bounds = np.nanquantile(values, [0.2, 0.8])
        subsets |= {low: values <= bounds[0], high: values >= bounds[1]}
    return {name: mask for name, mask in subsets.items() if fit.exponents @ mask > 0}
