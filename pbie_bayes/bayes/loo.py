"""Leave-one-out that is right under row weights, and ArviZ groups on which plain `loo` is too.

Row i entered the posterior as p(yᵢ | θ)^wᵢ. Leaving it out takes importance ratios from that
weighted term, but its score is the unweighted p(yᵢ | θ). `arviz.loo` uses one array for both, and
is far off with either. It is right, though, for

    wᵢ log p(yᵢ | θ) + cᵢ

with one constant cᵢ per row: a constant leaves the ratios alone and adds to the score. That is what
the `log_likelihood` group holds. Under weights of 1, cᵢ = 0.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import xarray as xr
from arviz_stats import compare
from arviz_stats.base import array_stats
from arviz_stats.utils import ELPDDataLOO
from scipy.special import expit, logsumexp

from pbie_bayes.bayes import graphs
from pbie_bayes.bayes.fit import Fit
from pbie_bayes.forecast.posterior.logistic import log_likelihood
from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.inputs.settings import Seed, as_rng

CELLS = 2_000_000
"""Draws × rows to keep in a group over rows. Larger tables are thinned, to no fewer than:"""
FEWEST_DRAWS = 400
LEAST_WEIGHT = 1e-6
"""Lighter rows count as this heavy, so that their ratios survive rounding."""


@dataclass(frozen=True)
class Loo:
    """PSIS leave-one-out of one fit, row by row."""

    elpd: Floats
    """The log predictive probability of each outcome, from the other rows at their weights."""
    pareto_k: Floats
    probability: Floats
    """The leave-one-out forecast of the event."""
    offset: Floats
    """cᵢ."""
    n_draws: int

    @property
    def good_k(self) -> float:
        """The Pareto k above which a row's estimate is unreliable (Vehtari et al. 2024)."""
        return min(1 - 1 / np.log10(self.n_draws), 0.7)

    def to_dataset(self) -> xr.Dataset:
        """The rows, the total `elpd` and its standard error `se`."""
        per_row = {"elpd_i": self.elpd, "pareto_k": self.pareto_k}
        per_row |= {"probability": self.probability, "offset": self.offset}
        totals = {"elpd": self.elpd.sum(), "se": _total_se(self.elpd), "good_k": self.good_k}
        return xr.Dataset({name: ("obs", v) for name, v in per_row.items()} | totals)


def thinning(fit: Fit) -> int:
    """The step between the draws that groups over rows keep."""
    chains, draws, _ = fit.run.position.shape
    return max(chains * draws // max(CELLS // len(fit.data.outcome), FEWEST_DRAWS), 1)


def psis_loo(fit: Fit, scale: float = 1.0) -> Loo:
    """Pareto-smoothed leave-one-out. With `scale`, the forecast scored is σ(scale × logit)."""
    logit = fit.logit(every=thinning(fit)).reshape(-1, len(fit.data.outcome)).T
    y, weight = fit.data.outcome[:, None], np.maximum(fit.exponents, LEAST_WEIGHT)[:, None]
    columns = []
    for start in range(0, len(y), 2000):
        rows = slice(start, start + 2000)
        entered = weight[rows] * log_likelihood(logit[rows], y[rows])
        log_weights, k = _smooth(entered)
        elpd = logsumexp(log_weights + log_likelihood(scale * logit[rows], y[rows]), axis=1)
        forecast = (np.exp(log_weights) * expit(scale * logit[rows])).sum(axis=1).clip(0, 1)
        columns.append([elpd, k, forecast, elpd - logsumexp(log_weights + entered, axis=1)])
    elpd, k, forecast, offset = np.hstack(columns)
    return Loo(elpd, k, forecast, offset, logit.shape[1])


def compare_models(loos: Mapping[str, Loo]) -> xr.Dataset:
    """Over `model`: elpd, its difference from the best, and stacking and pseudo-BMA+ weights."""
    scores = {name: _as_arviz(loo) for name, loo in loos.items()}
    stacking, bma = (
        compare(scores, method=method, round_to="none").loc[list(loos)]
        for method in ("stacking", "bb-pseudo-bma")
    )
    columns = {name: stacking[name] for name in ("elpd", "se", "elpd_diff", "dse")}
    columns |= {"stacking": stacking["weight"], "pseudo_bma_plus": bma["weight"]}
    values = {name: ("model", column.to_numpy(float)) for name, column in columns.items()}
    return xr.Dataset(values, {"model": list(loos)})


def arviz_groups(fit: Fit, loo: Loo, random_state: Seed = None) -> dict[str, xr.Dataset]:
    """ArviZ's groups for a fit. Those over both draws and rows keep every `thinning`-th draw."""
    every, data, posterior = thinning(fit), fit.data, fit.run.posterior
    logit = fit.logit(every=every)
    terms = np.maximum(fit.exponents, LEAST_WEIGHT) * log_likelihood(logit, data.outcome)
    weighted = bool((fit.exponents != 1).any())
    terms = terms + loo.offset if weighted else terms.astype(np.float32)
    meaning = "weight × log p(y | θ) + loo/offset" if weighted else "log p(y | θ)"
    replicates = (as_rng(random_state).random(logit.shape) < expit(logit)).astype(np.int8)

    obs = {"obs": np.arange(len(data.outcome))}
    sample = {"chain": posterior["chain"], "draw": posterior["draw"]}
    thinned, dims = sample | {"draw": posterior["draw"][::every]} | obs, ("chain", "draw", "obs")
    prior = graphs.log_prior(fit.run.model, fit.run.draws())
    shape = fit.run.position.shape[:2]
    constants = {"weight": fit.exponents} | ({} if data.time is None else {"time": data.time})
    return {
        "posterior": posterior,
        "sample_stats": fit.run.sample_stats,
        "log_likelihood": xr.Dataset({"y": (dims, terms, {"meaning": meaning})}, thinned),
        "log_prior": xr.Dataset(
            {k: (dims[:2], v.reshape(shape)) for k, v in prior.items()}, sample
        ),
        "posterior_predictive": xr.Dataset({"y": (dims, replicates)}, thinned),
        "observed_data": xr.Dataset({"y": ("obs", data.outcome.astype(np.int8))}, obs),
        "constant_data": xr.Dataset({name: ("obs", v) for name, v in constants.items()}, obs),
    }


def to_arviz(fit: Fit, random_state: Seed = None) -> xr.DataTree:
    """A fit as ArviZ's groups, with `loo` beside them."""
    loo = psis_loo(fit)
    return xr.DataTree.from_dict(arviz_groups(fit, loo, random_state) | {"loo": loo.to_dataset()})


def _smooth(entered: Floats) -> tuple[Floats, Floats]:
    """Normalised log importance weights and Pareto k. A row that all draws fit alike has k = 0."""
    log_weights = -entered - logsumexp(-entered, axis=1, keepdims=True)
    k = np.zeros(len(entered))
    varies = np.median(entered, axis=1) - entered.min(axis=1) > 1e-10
    if varies.any():
        with np.errstate(all="ignore"):
            log_weights[varies], k[varies] = array_stats.psislw(entered[varies])
    return log_weights, k


def _total_se(elpd: Floats) -> float:
    return float(np.sqrt(len(elpd)) * elpd.std())


def _as_arviz(loo: Loo) -> ELPDDataLOO:
    return ELPDDataLOO(
        elpd=loo.elpd.sum(),
        se=_total_se(loo.elpd),
        p=np.nan,
        n_samples=loo.n_draws,
        n_data_points=len(loo.elpd),
        scale="log",
        warning=bool((loo.pareto_k > loo.good_k).any()),
        good_k=loo.good_k,
        elpd_i=xr.DataArray(loo.elpd, dims="obs"),
        pareto_k=xr.DataArray(loo.pareto_k, dims="obs"),
    )
