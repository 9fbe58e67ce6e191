"""Simulation-based calibration (Talts et al. 2018) of NUTS and of the closed-form posterior.

Draw coefficients from the prior, outcomes from them, and fit. Under a right posterior, the true
value's rank among the draws is uniform. A decayed likelihood generates no data, so decay is off.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from scipy.special import expit
from sklearn.base import clone

from pbie_bayes.bayes.data import ModelData
from pbie_bayes.bayes.fit import fit_model
from pbie_bayes.bayes.sampling import Sampler
from pbie_bayes.checks.quantities import coefficients
from pbie_bayes.forecast.posterior.logistic import log_likelihood, with_intercept
from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.inputs.roles import as_table
from pbie_bayes.inputs.settings import Seed, as_count, as_rng
from pbie_bayes.metrics import coverage, mean_width

LEVEL = 0.01
"""The chance that a right posterior fails."""
N_DRAWS = 100
N_SLOPES = 3
SOURCES = ["closed form", "NUTS"]


def simulation_calibration(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    n_simulations: int = 100,
    max_rows: int = 200,
    cores: int | None = None,
    random_state: Seed = 0,
) -> xr.Dataset:
    """Simulate outcomes for at most `max_rows` rows of X, and refit both ways each time.

    Ranked are the intercept, the first slopes and the log-likelihood, which is the most sensitive
    to a posterior that is too narrow. The prior is the one fitted to X and y; a forecaster that
    learns its penalty learns it again from each simulation, as it would in use.

    Returns
    -------
    Dataset
        Over `source` ("closed form", "NUTS"): the `verdict` ("passes" or "fails"), and the
        `coverage` of the true probability by 95% intervals, with their `width`. Also `rank`, as a
        fraction, over `simulation` and `statistic`, and each statistic's `p_value`.
    """
    rng, table = as_rng(random_state), as_table(X)
    as_count(n_simulations, "n_simulations", 20)
    fitted = estimator if hasattr(estimator, "posterior_") else clone(estimator).fit(X, y)
    prior = ModelData.from_estimator(fitted, X, y)
    fixed = {"half_life": None, "gamma": 0.0, "use_monte_carlo": True}
    settings = estimator.get_params(deep=False)
    template = clone(estimator).set_params(**{k: v for k, v in fixed.items() if k in settings})
    table = table.iloc[np.sort(rng.permutation(len(table))[:max_rows])]
    either = np.arange(len(table)) % 2  # the design matrix does not depend on the outcomes
    data = ModelData.from_estimator(clone(template).fit(table, either), table, either)
    data = replace(data, l2=prior.l2, intercept_sd=prior.intercept_sd)
    design, sampler = with_intercept(data.features), Sampler(N_DRAWS * 2, 150, 2, cores)
    if data.l2 < 0.01:
        raise InputError("simulation draws slopes from their prior, so it needs l2 of 0.01 or more")

    ranks, intervals = [], []
    for _ in range(n_simulations):
        truth, outcome = _simulate(design, data, rng)
        closed = clone(template).fit(table, outcome)
        refit = replace(data, outcome=outcome).widened(len(fitted.feature_names_))
        fit = fit_model("time_decay", refit, sampler, rng)
        sampled = coefficients(fit)[1][:, ::4].reshape(N_DRAWS, -1)
        sampled = np.pad(sampled, [(0, 0), (int(data.intercept_sd == 0), 0)])[:, : len(truth)]
        gaussian = closed.posterior_
        normal = rng.multivariate_normal(gaussian.mean, gaussian.cov, N_DRAWS, check_valid="ignore")
        true = _statistics(truth[None], design, outcome)
        ranks.append(
            [(_statistics(b, design, outcome) < true).sum(axis=0) for b in (normal, sampled)]
        )
        bounds = closed.predict_interval(table), fit.predict_interval(refit)
        intervals.append([(coverage(expit(design @ truth), b), mean_width(b)) for b in bounds])

    names = ["(intercept)", *data.feature_names[:N_SLOPES], "(log-likelihood)"]
    kept = slice(int(data.intercept_sd == 0), None)
    counts = np.array(ranks).transpose(1, 0, 2)[:, :, kept]
    rank = (counts + rng.random(counts.shape)) / (N_DRAWS + 1)
    p_value = np.asarray(array_stats.uniformity_test(rank, axis=1)[0])
    covered, width = np.array(intervals).mean(axis=0).T
    passes = p_value.min(axis=1) > LEVEL / p_value.shape[1]
    values = {
        "rank": (("source", "simulation", "statistic"), rank),
        "p_value": (("source", "statistic"), p_value),
        "verdict": ("source", np.where(passes, "passes", "fails")),
        "coverage": ("source", covered),
        "width": ("source", width),
    }
    return xr.Dataset(values, {"source": SOURCES, "statistic": names[kept]})


def _simulate(design: Floats, data: ModelData, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Coefficients and outcomes, drawn until a tenth of the rows have the rarer outcome.

    Choosing by the outcomes alone leaves each posterior as it is. It also bounds the intercept so
    well that an sd of 10 serves for a flat prior.
    """
    sd = np.r_[min(data.intercept_sd, 10), np.full(design.shape[1] - 1, data.l2**-0.5)]
    for _ in range(10_000):
        truth = sd * rng.standard_normal(len(sd))
        outcome = (rng.random(len(design)) < expit(design @ truth)).astype(float)
        if 0.1 <= outcome.mean() <= 0.9:
            return truth, outcome
    raise InputError("under this prior nearly all outcomes come out the same: scale the features")


def _statistics(beta: Floats, design: Floats, outcome: Floats) -> Floats:
    return np.c_[beta[:, : 1 + N_SLOPES], log_likelihood(beta @ design.T, outcome).sum(axis=1)]
