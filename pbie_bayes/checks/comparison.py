"""`crosscheck`: a closed-form forecaster against the Bayesian model that it claims to be."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import expit
from sklearn.base import clone

from pbie_bayes.bayes.catalog import MODELS, ModelLike, find_model
from pbie_bayes.bayes.data import ModelData, refuse_oversize
from pbie_bayes.bayes.fit import Fit, fit_model
from pbie_bayes.bayes.loo import arviz_groups, compare_models, psis_loo
from pbie_bayes.bayes.sampling import Sampler
from pbie_bayes.checks import diagnostics, propositions
from pbie_bayes.checks.calibration import held_out_calibration
from pbie_bayes.checks.future import leave_future_out
from pbie_bayes.checks.quantities import compare_other, compare_twin
from pbie_bayes.checks.simulation import simulation_calibration
from pbie_bayes.checks.twin import Twin, closed_form, is_published, sample_twin
from pbie_bayes.checks.world import spread_over
from pbie_bayes.forecast.base import Forecaster, binary_outcome
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.inputs.roles import as_table
from pbie_bayes.inputs.settings import Seed, as_rng
from pbie_bayes.results.tree import new_result
from pbie_bayes.verification.verdicts import Comparison, judge


@dataclass(frozen=True)
class Checked:
    """A fitted forecaster, what it says at the query rows, its twin, and their comparisons."""

    estimator: Any
    parts: xr.Dataset
    twin: Twin
    comparisons: list[Comparison]


def crosscheck(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    model: ModelLike | None = None,
    beside: Any = None,
    query: Any = None,
    thorough: bool = False,
    draws: int = 1000,
    tune: int = 300,
    chains: int = 4,
    cores: int | None = None,
    progress: bool = False,
    random_state: Seed = 0,
    settings: Mapping[str, Any] | None = None,
) -> xr.DataTree:
    """Sample a forecaster's Bayesian model, and give a verdict on each quantity that both have.

    Parameters
    ----------
    estimator : one of the three forecasters
        Checked as it stands if it was fitted on as many rows as X has. Otherwise a clone is fitted.
    model : a built-in name, a function `build(data)` or a file, optional
        A further PyMC model. It fills ArviZ's groups and the diagnostics, and is compared with the
        forecaster's own model by leave-one-out.
    beside : another forecaster, optional
        Checked too, into the group `beside`, and scored on the same held-out rows.
    query : table, optional
        The rows at which to compare forecasts. By default 11 rows of X, from low to high.
    thorough : bool
        Add the diagnostics that refit many times: simulation-based calibration with interval
        coverage, and leave-future-out validation if there is a time column.
    draws, tune, chains, cores, progress
        For NUTS. The draws depend on `random_state`, and not on `cores`.
    settings : mapping, optional
        More to record in the result, such as where the table came from.

    Returns
    -------
    DataTree
        ArviZ's groups, and beside them `crosscheck` (`closed_form`, `posterior`, `mcse`, `gap` and
        `verdict` over `quantity`), `propositions`, `closed_form`, `calibration` and diagnostics.
    """
    sampler = Sampler(draws, tune, chains, cores, progress)
    X = as_table(X)
    refuse_oversize(len(X))
    binary_outcome(y, len(X))
    y = np.ravel(y)
    seed = (
        random_state if isinstance(random_state, int) else int(as_rng(random_state).integers(2**32))
    )
    main_rng, other_rng, beside_rng, rng = as_rng(seed).spawn(4)
    name, build = find_model("time_decay" if model is None else model)
    fitted = [_fitted(e, X, y) for e in (estimator, beside) if e is not None]
    names = _names(fitted)
    data = ModelData.from_estimator(fitted[0], X, y)

    other = None
    if build is not MODELS["time_decay"]:  # first, so that a broken model is reported at once
        careful = replace(sampler, tune=2 * tune, target_accept=0.95)  # it may have funnels
        other = replace(fit_model(build, data, careful, other_rng, label=name), name=name)
    main = compare(fitted[0], X, y, sampler, main_rng, query)
    groups = _posterior_groups(main, other, rng)
    groups |= _form_groups(main, X, sampler, main_rng, other)
    checked = {"": main}
    if beside is not None:
        sampler.say(f"Checking {names[1]} beside it")
        checked["beside/"] = second = compare(fitted[1], X, y, sampler, beside_rng, query)
        found = _form_groups(second, X, sampler, beside_rng) | {"draws": second.twin.draws}
        groups |= {f"beside/{group}": content for group, content in found.items()}

    sampler.say("Scoring held-out rows")
    groups["calibration"] = held_out_calibration(dict(zip(names, fitted, strict=True)), X, y, seed)
    if thorough:
        for prefix, form in checked.items():
            sampler.say("Running simulation-based calibration")
            groups[f"{prefix}simulation"] = simulation_calibration(
                form.estimator, X, y, cores=cores, random_state=seed
            )
        if data.time is not None:
            sampler.say("Refitting at each origin in time")
            models = ["time_decay", *([model] if other and model else [])]
            brief = replace(sampler, chains=2, progress=False)
            groups["future"] = leave_future_out(
                fitted[0], X, y, models, sampler=brief, random_state=seed
            )

    record = {
        "methods": names,
        "estimator": type(estimator).__name__,
        "parameters": fitted[0].get_params(deep=False),
        "model": name,
        "rows": len(X),
        "features": data.features.shape[1],
        "event": str(fitted[0].classes_[1]),
        "sampler": {"draws": draws, "tune": tune, "chains": chains},
    }
    return new_result("crosscheck", groups, record | dict(settings or {}), seed)


def compare(
    estimator: Any, X: Any, y: Any, sampler: Sampler, rng: np.random.Generator, query: Any = None
) -> Checked:
    """The core of `crosscheck`, for a fitted forecaster: `judge(...comparisons)` is its table."""
    data = ModelData.from_estimator(estimator, X, y)
    if query is None:
        chosen = spread_over(data.features @ estimator.coef_[0])
        query = as_table(X).iloc[chosen]
    else:
        chosen = np.arange(len(as_table(query)))
    parts = closed_form(estimator, query).assign_coords(query=chosen)
    twin = sample_twin(estimator, data, estimator.prepare(query), parts, sampler, rng)
    return Checked(estimator, parts, twin, compare_twin(estimator, parts, twin))


def _fitted(estimator: Any, X: Any, y: Any) -> Any:
    if not isinstance(estimator, Forecaster):
        raise InputError(
            "crosscheck takes a PBIEClassifier, a PublishedPBIEClassifier or a "
            f"TimeDecayLogisticRegression, not a {type(estimator).__name__}"
        )
    ready = hasattr(estimator, "posterior_") and estimator.n_rows_ == len(X)
    return estimator if ready else clone(estimator).fit(X, y)


def _names(estimators: list[Any]) -> list[str]:
    names = [
        "published PBIE" if is_published(e) else "PBIE" if hasattr(e, "explain") else "base learner"
        for e in estimators
    ]
    return names[:1] + [name + " (beside)" * (name == names[0]) for name in names[1:]]


def _posterior_groups(main: Checked, other: Fit | None, rng: np.random.Generator) -> dict[str, Any]:
    """ArviZ's groups and the diagnostics, of the further model if there is one."""
    twin, fit = main.twin, other or main.twin.base.fit
    loo = psis_loo(fit)
    groups = arviz_groups(fit, loo, rng)
    forecast = twin.draws["psi_base"].copy(data=expit(fit.logit(twin.base.rows)))
    groups["posterior"] = twin.draws.assign(groups["posterior"].data_vars)
    if other:
        groups["posterior"] = groups["posterior"].assign(forecast=forecast)
        groups["reference"] = twin.base.fit.run.posterior
        rivals = {"time_decay": psis_loo(twin.base.fit)}
        rivals[other.name + "'" * (other.name in rivals)] = loo
        groups["comparison"] = compare_models(rivals)
    return groups | {
        "loo": loo.to_dataset(),
        "loo_reliability": diagnostics.loo_reliability(fit, loo),
        "predictive": diagnostics.predictive_checks(
            fit, loo, groups["posterior_predictive"]["y"], rng
        ),
        "sensitivity": diagnostics.sensitivity(groups, forecast),
    }


def _form_groups(
    form: Checked, X: Any, sampler: Sampler, rng: np.random.Generator, other: Fit | None = None
) -> dict[str, xr.Dataset]:
    """The groups that each forecaster has of its own."""
    estimator, twin = form.estimator, form.twin
    comparisons, runs = list(form.comparisons), twin.runs
    if other:
        comparisons.append(compare_other(form.parts, other, expit(other.logit(twin.base.rows))))
        runs[f"model {other.name}"] = other.run
    sampler.say("Searching for counterexamples to P1, P2 and P3")
    fit = {"coef": ("feature", estimator.coef_[0]), "l2": estimator.l2_, "gamma": estimator.gamma_}
    groups = {
        "closed_form": form.parts.assign(fit).assign_coords(feature=estimator.feature_names_),
        "crosscheck": judge(comparisons),
        "convergence": diagnostics.convergence(runs),
        "propositions": propositions.search(estimator, X, sampler, rng, twin),
    }
    if twin.scenarios:
        groups["scenario_weights"] = diagnostics.scenario_weights(estimator, twin)
    return groups
