"""The PyMC twin of a fitted forecaster: the Bayesian model that it claims to be, sampled.

The twin shares the forecaster's design matrix, and the values that it tuned (a penalty, a
half-life, scenario weights, the expert's ECE). Everything else comes from settings and raw rows.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import expit

from pbie_bayes import bayes  # loads PyMC only when something is sampled
from pbie_bayes.forecast.base import LeakWarning
from pbie_bayes.forecast.posterior.logistic import with_intercept
from pbie_bayes.forecast.posterior.quadrature import logistic_normal
from pbie_bayes.forecast.published.classifier import PublishedPBIEClassifier
from pbie_bayes.inputs.arrays import Floats, Ints
from pbie_bayes.inputs.roles import Rows

N_QUERIES = 11
"""Rows at which forecasts are compared. One size means one compiled Beta model."""
WORTH_COMPILING = 150_000
"""Cells from which a narrower model for the scenarios saves more time than compiling it takes."""


@dataclass(frozen=True)
class Regression:
    """A sampled logistic regression, and the query rows in its columns."""

    fit: bayes.Fit
    rows: Rows

    def logit(self) -> Floats:
        """The log-odds at the query rows, as (chain, draw, query)."""
        return self.fit.logit(self.rows)

    def logit_at_mode(self) -> Floats:
        """The log-odds at the query rows under the posterior mode."""
        mode = {name: value[None] for name, value in self.fit.run.mode.items()}
        return self.fit.logit_at(mode, self.rows)[0]


@dataclass(frozen=True)
class Twin:
    """The sampled models behind one forecaster's forecasts at the query rows."""

    base: Regression
    scenarios: list[Regression]
    """The published form's three; otherwise none."""
    intuition: bayes.Run | None
    """The Beta-Binomial model; None for the base learner alone."""
    draws: xr.Dataset
    """`psi_base` and `p_final`, and where they exist `psi_scen` and `psi_post`, draw by draw."""

    @property
    def runs(self) -> dict[str, bayes.Run]:
        """Each distinct run, by what it is."""
        runs = {"base learner": self.base.fit.run}
        for i, scenario in enumerate(self.scenarios, 1):
            runs |= {} if scenario is self.base else {f"scenario {i}": scenario.fit.run}
        return runs | ({"intuition": self.intuition} if self.intuition else {})

    @property
    def sampled_well(self) -> bool:
        """Whether every run converged."""
        return all(run.health.ok for run in self.runs.values())


def is_published(estimator: Any) -> bool:
    """Whether the forecaster claims the published model: modes, and a fixed mix of forecasts."""
    return isinstance(estimator, PublishedPBIEClassifier)


def scenario_share(estimator: Any) -> float:
    """α_s in P_final = α_s ψ_scen + (1 − α_s) θ. The default forecaster's P_final is θ itself."""
    return estimator.alpha_s * estimator.use_scenarios if is_published(estimator) else 0.0


def closed_form(estimator: Any, X: Any) -> xr.Dataset:
    """What the forecaster says of the rows: its `explain`, with `p_final` from `predict_proba`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LeakWarning)  # both sides see the same rows; none is scored
        p_final = estimator.predict_proba(X)[:, 1]
        parts = estimator.explain(X) if hasattr(estimator, "explain") else None
        bounds = np.full((len(p_final), 2), np.nan)
        if getattr(estimator, "use_monte_carlo", True):
            bounds = estimator.predict_interval(X)
    if parts is None:
        parts = xr.Dataset({"psi_base": ("obs", p_final)}, {"obs": np.arange(len(p_final))})
    values = {"p_final": p_final, "lower": bounds[:, 0], "upper": bounds[:, 1]}
    if not is_published(estimator):
        design = with_intercept(estimator.prepare(X).features)
        values["psi_base_sd"] = np.sqrt(logistic_normal(*estimator.posterior_.project(design))[1])
    return parts.assign({name: ("obs", v) for name, v in values.items()}).rename(obs="query")


def sample_twin(
    estimator: Any,
    data: bayes.ModelData,
    rows: Rows,
    parts: xr.Dataset,
    sampler: bayes.Sampler,
    rng: np.random.Generator,
    width: int = 0,
) -> Twin:
    """Sample the twin on `data`, and forecast the query `rows`, whose `closed_form` is `parts`.

    A design narrower than `width` is padded with zeros, to reuse a model compiled that wide.
    """

    def regress(columns: Ints, width: int, label: str) -> Regression:
        names = [data.feature_names[j] for j in columns]
        subset = replace(data, features=data.features[:, columns], feature_names=names)
        fit = _sample_regression(subset.widened(width), sampler, rng, label)
        padding = [(0, 0), (0, max(width - len(columns), 0))]
        return Regression(fit, replace(rows, features=np.pad(rows.features[:, columns], padding)))

    n_rows, n_features = data.features.shape
    width = max(width, n_features)
    base = regress(np.arange(n_features), width, "the base learner")
    draws = {"psi_base": expit(base.logit())}
    draws["p_final"] = draws["psi_base"]
    scenarios, intuition = [], None
    if is_published(estimator):
        subsets = dict(zip(estimator.scenario_names_, estimator.scenario_features_, strict=True))
        if n_rows * width > WORTH_COMPILING:
            width = max(map(len, subsets.values()))
        scenarios = [
            base if len(columns) == n_features else regress(columns, width, f"the {name} scenario")
            for name, columns in subsets.items()
        ]
        draws["psi_scen"] = mix_scenarios(estimator, [scenario.logit() for scenario in scenarios])
    if "mu" in parts:
        intuition = sample_intuition(beta_inputs(estimator, data, parts), sampler, rng)
        draws["psi_post"] = intuition.posterior["theta"].values
        share = scenario_share(estimator)
        draws["p_final"] = share * draws.get("psi_scen", 0) + (1 - share) * draws["psi_post"]
    coords = {name: base.fit.run.posterior[name] for name in ("chain", "draw")}
    labelled = {name: (("chain", "draw", "query"), values) for name, values in draws.items()}
    return Twin(
        base, scenarios, intuition, xr.Dataset(labelled, coords | {"query": parts["query"]})
    )


def _sample_regression(
    data: bayes.ModelData, sampler: bayes.Sampler, rng: np.random.Generator, label: str
) -> bayes.Fit:
    """The worst R-hat of many slopes passes 1.01 now and then, so a long run gets a second try."""
    fit = bayes.fit_model("time_decay", data, sampler, rng, label=label)
    if sampler.chains * sampler.draws < 1000 or fit.run.health.ok:
        return fit
    careful = replace(sampler, tune=2 * sampler.tune, target_accept=0.95)
    return bayes.fit_model("time_decay", data, careful, rng, label=f"{label} again")


def mix_scenarios(estimator: Any, logits: list[Floats]) -> Floats:
    """ψ_scen = Σᵢ wᵢ σ(scaleᵢ × logitᵢ)."""
    terms = zip(estimator.scenario_weights_, estimator.scenario_scales_, logits, strict=True)
    return np.minimum(sum(weight * expit(scale * logit) for weight, scale, logit in terms), 1)


def beta_inputs(estimator: Any, data: bayes.ModelData, parts: xr.Dataset) -> xr.Dataset:
    """`mu`, `ece`, `kappa`, `successes` and `evidence`, with the counts made afresh.

    The published form counts the weighted outcomes. The default counts n(x) rows at the rate ψ_adj.
    """
    inputs = parts[["mu", "ece", "kappa", "evidence"]]
    if not is_published(estimator):
        return inputs.assign(successes=parts["evidence"] * parts["psi_adj"])
    counts = {"successes": data.weight @ data.outcome, "evidence": data.weight.sum()}
    return inputs.assign(counts | {"kappa": float(estimator.kappa)})


def sample_intuition(
    inputs: xr.Dataset, sampler: bayes.Sampler, rng: np.random.Generator
) -> bayes.Run:
    """The Beta-Binomial model at each case. A case with no report has λ = 0."""
    mu, ece, kappa, successes, evidence = (
        inputs[name].values for name in ("mu", "ece", "kappa", "successes", "evidence")
    )
    trust = np.where(np.isnan(mu), 0, np.maximum(1 - ece, 0))
    model = bayes.beta_binomial(np.nan_to_num(mu, nan=0.5), kappa, trust, successes, evidence)
    return bayes.sample(
        model, replace(sampler, target_accept=0.95), rng, label="the intuition prior"
    )
