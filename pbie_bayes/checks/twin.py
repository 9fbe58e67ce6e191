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

from pbie_bayes.bayes.conjugate import beta_binomial
from pbie_bayes.bayes.data import ModelData
from pbie_bayes.bayes.fit import Fit, fit_model
from pbie_bayes.bayes.sampling import TARGETS, Run, Sampler, sample
from pbie_bayes.forecast.base import LeakWarning
from pbie_bayes.forecast.logistic import with_intercept
from pbie_bayes.forecast.published import PublishedPBIEClassifier
from pbie_bayes.forecast.quadrature import logistic_normal
from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.inputs.roles import Rows

N_QUERIES = 11
"""Rows at which forecasts are compared. One size means one compiled Beta model."""


@dataclass(frozen=True)
class Twin:
    """The sampled models behind one forecaster's forecasts at the query rows."""

    base: Fit
    scenarios: list[Fit]
    """The published form's three regressions; otherwise none."""
    intuition: Run | None
    """The Beta-Binomial model; None for the base learner alone."""
    rows: Rows
    draws: xr.Dataset
    """`psi_base` and `p_final`, and where they exist `psi_scen` and `psi_post`, draw by draw."""

    @property
    def runs(self) -> dict[str, Run]:
        """Each distinct run, by what it is."""
        fits = {f"scenario {i + 1}": f for i, f in enumerate(self.scenarios) if f is not self.base}
        runs = {name: fit.run for name, fit in ({"base learner": self.base} | fits).items()}
        return runs | ({"intuition": self.intuition} if self.intuition else {})

    @property
    def sampled_well(self) -> bool:
        """Whether every run converged."""
        return all(run.health.ok for run in self.runs.values())


def is_published(estimator: Any) -> bool:
    """Whether the forecaster claims the published model: modes, and a fixed mix of two forecasts."""
    return isinstance(estimator, PublishedPBIEClassifier)


def scenario_share(estimator: Any) -> float:
    """α_s in P_final = α_s ψ_scen + (1 − α_s) θ. The default forecaster's P_final is θ itself."""
    return estimator.alpha_s * estimator.use_scenarios if is_published(estimator) else 0.0


def closed_form(estimator: Any, X: Any) -> xr.Dataset:
    """What the forecaster says of these rows: its `explain`, with `p_final` from `predict_proba`."""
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
    data: ModelData,
    rows: Rows,
    parts: xr.Dataset,
    sampler: Sampler,
    rng: np.random.Generator,
) -> Twin:
    """Sample the twin on `data`, and forecast the query `rows`, whose `closed_form` is `parts`.

    `data` may be wider than the forecaster's design, by columns of zeros.
    """
    spare = data.features.shape[1] - rows.features.shape[1]
    rows = replace(rows, features=np.pad(rows.features, [(0, 0), (0, spare)]))
    base = fit_model("time_decay", data, sampler, rng, label="the base learner")
    draws = {"psi_base": expit(base.logit(rows))}
    draws["p_final"] = draws["psi_base"]
    scenarios, intuition = [], None
    if is_published(estimator):
        for name, columns in zip(
            estimator.scenario_names_, estimator.scenario_features_, strict=True
        ):
            whole = len(columns) + spare == data.features.shape[1]
            subset = replace(data, features=_only(data.features, columns))
            label = f"the {name} scenario"
            scenarios.append(
                base if whole else fit_model("time_decay", subset, sampler, rng, label=label)
            )
        pairs = zip(scenarios, scenario_rows(estimator, rows), strict=True)
        draws["psi_scen"] = mix_scenarios(estimator, [fit.logit(own) for fit, own in pairs])
    if "mu" in parts:
        intuition = sample_intuition(beta_inputs(estimator, data, parts), sampler, rng)
        draws["psi_post"] = intuition.posterior["theta"].values
        share = scenario_share(estimator)
        draws["p_final"] = share * draws.get("psi_scen", 0) + (1 - share) * draws["psi_post"]
    coords = {name: base.run.posterior[name] for name in ("chain", "draw")}
    dims = ("chain", "draw", "query")
    labelled = xr.Dataset(
        {k: (dims, v) for k, v in draws.items()}, coords | {"query": parts["query"]}
    )
    return Twin(base, scenarios, intuition, rows, labelled)


def scenario_rows(estimator: Any, rows: Rows) -> list[Rows]:
    """The rows as each published scenario sees them: the other scenarios' features are 0."""
    subsets = estimator.scenario_features_
    return [replace(rows, features=_only(rows.features, columns)) for columns in subsets]


def mix_scenarios(estimator: Any, logits: list[Floats]) -> Floats:
    """ψ_scen = Σᵢ wᵢ σ(scaleᵢ × logitᵢ)."""
    terms = zip(estimator.scenario_weights_, estimator.scenario_scales_, logits, strict=True)
    return np.minimum(sum(weight * expit(scale * logit) for weight, scale, logit in terms), 1)


def beta_inputs(estimator: Any, data: ModelData, parts: xr.Dataset) -> xr.Dataset:
    """`mu`, `ece`, `kappa`, `successes` and `evidence`, with the counts made afresh.

    The published form counts the weighted outcomes. The default counts n(x) rows at the rate ψ_adj.
    """
    inputs = parts[["mu", "ece", "kappa", "evidence"]]
    if not is_published(estimator):
        return inputs.assign(successes=parts["evidence"] * parts["psi_adj"])
    counts = {"successes": data.weight @ data.outcome, "evidence": data.weight.sum()}
    return inputs.assign(counts | {"kappa": float(estimator.kappa)})


def sample_intuition(inputs: xr.Dataset, sampler: Sampler, rng: np.random.Generator) -> Run:
    """The Beta-Binomial model at each case. A case with no report has λ = 0."""
    mu, ece, kappa, successes, evidence = (
        inputs[name].values for name in ("mu", "ece", "kappa", "successes", "evidence")
    )
    trust = np.where(np.isnan(mu), 0, np.maximum(1 - ece, 0))
    model = beta_binomial(np.nan_to_num(mu, nan=0.5), kappa, trust, successes, evidence)
    return sample(model, sampler, rng, label="the intuition prior", targets=TARGETS[1:])


def _only(features: Floats, columns: Any) -> Floats:
    """Zeros in place of the other columns, so that every subset shares one compiled model."""
    return features * np.isin(np.arange(features.shape[1]), columns)
