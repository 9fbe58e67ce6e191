"""The default forecaster's scenarios: rival models of the outcome given the features."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from pbie_bayes.forecast.curves import Curves
from pbie_bayes.forecast.likelihoods import Logistic
from pbie_bayes.forecast.logistic import Gaussian, with_intercept
from pbie_bayes.forecast.propagation import Prior, Propagated, propagate
from pbie_bayes.forecast.stacking import Belief, outcome_probabilities
from pbie_bayes.inputs.arrays import Floats, Ints
from pbie_bayes.inputs.columns import find_column
from pbie_bayes.inputs.design import Design
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.results.storable import storable

INTERCEPT_SCALE, SLOPE_SCALE, TURN_SCALE = 1.0, 0.5, 0.1
"""Hyperprior means of the prior sds, in log-odds per standard deviation of a feature."""

PRIOR_SHARES = {"linear": 4.0, "curved": 3.0, "sparse": 1.0}
"""How likely each built-in scenario is before the data. A user's scenario counts as "linear"."""

AUDITION_ROWS = 3_000
"""With more rows than this, a built-in rival must first beat the linear scenario on this many."""


@storable("logistic-scenario")
@dataclass(frozen=True)
class LogisticScenario:
    """A Bayesian logistic regression on all features, on some of them, or on their curves too."""

    posterior: Gaussian
    columns: Ints | None = None
    curves: Curves | None = None

    def believe(self, features: Floats, base: Belief | None) -> Belief:
        return Belief.from_log_odds(
            *self.posterior.project(_basis(features, self.columns, self.curves))
        )


@storable("classifier-scenario")
@dataclass(frozen=True)
class ClassifierScenario:
    """A user's fitted classifier. It has no posterior, so it borrows the base learner's variance."""

    classifier: Any

    def believe(self, features: Floats, base: Belief) -> Belief:
        return Belief.from_probability(self.classifier.predict_proba(features)[:, 1], base.variance)


type Scenario = LogisticScenario | ClassifierScenario


@dataclass(frozen=True)
class Training:
    """The encoded training rows. `source` is the table column behind each feature."""

    features: Floats
    y: Floats
    weights: Floats
    source: Ints

    def take(self, rows: Ints) -> Training:
        return Training(self.features[rows], self.y[rows], self.weights[rows], self.source)

    def fit(self, X: Floats, prior: Prior, start: tuple[Floats, Floats] | None) -> Propagated:
        return propagate(X, Logistic(self.y, self.weights), prior, start)


def linear_prior(n_features: int) -> Prior:
    """One learned sd for the intercept and one for all slopes."""
    return Prior.learned((1, INTERCEPT_SCALE), (n_features, SLOPE_SCALE))


def fit_linear(data: Training) -> tuple[Propagated, list[str]]:
    """The base learner, and the names of the built-in rivals that are worth fitting beside it."""
    prior, rivals = linear_prior(data.features.shape[1]), ["curved", "sparse"]
    X, start = with_intercept(data.features), None
    if len(X) > AUDITION_ROWS:
        few = data.take(_weighty_rows(data.weights))
        trial = few.fit(with_intercept(few.features), prior, None)
        fits = [trial, *(fit_rival(name, few, trial)[1] for name in rivals)]
        held_out = [Belief.from_log_odds(*fit.cavities) for fit in fits]
        scores = np.log(outcome_probabilities(held_out, few.y)) @ few.weights
        rivals = [
            name for name, score in zip(rivals, scores[1:], strict=True) if score > scores[0] + 2
        ]
        start = trial.posterior.project(X)
    return data.fit(X, prior, start), rivals


def fit_rival(name: str, data: Training, linear: Propagated) -> tuple[LogisticScenario, Propagated]:
    """ "curved" adds each feature's curves; "sparse" gives each column a prior sd of its own."""
    d, curves = data.features.shape[1], None
    if name == "curved":
        curves = Curves.learn(data.features[:: 1 + len(data.y) // 10_000])
        terms = (curves.n_skewed, SLOPE_SCALE), (2 * len(curves.columns), TURN_SCALE)
        prior = Prior.learned((1, INTERCEPT_SCALE), (d, SLOPE_SCALE), *terms)
    else:
        prior = Prior(np.r_[INTERCEPT_SCALE, 0.8 * linear.sd[1:]], np.r_[0, 1 + data.source])
    fit = data.fit(_basis(data.features, None, curves), prior, linear.cavities)
    return LogisticScenario(fit.posterior, curves=curves), fit


def fit_custom(
    name: str, recipe: Any, data: Training, design: Design, base: Belief
) -> tuple[Scenario, Belief]:
    """A user's scenario, a list of columns or a classifier, and its held-out beliefs."""
    if hasattr(recipe, "fit"):
        if not hasattr(recipe, "predict_proba"):
            raise InputError(f"scenario {name!r} has no predict_proba")
        held_out = Belief.from_probability(_cross_predict(recipe, data, base.p), base.variance)
        return ClassifierScenario(_fit_classifier(recipe, data)), held_out
    if isinstance(recipe, str) or not np.iterable(recipe):
        raise InputError(f"scenario {name!r} must be a list of columns or a classifier")
    wanted = [find_column(design.columns, column) for column in recipe]
    columns = np.flatnonzero(np.isin(data.source, wanted))
    fit = data.fit(_basis(data.features, columns, None), linear_prior(len(columns)), None)
    return LogisticScenario(fit.posterior, columns), Belief.from_log_odds(*fit.cavities)


def named_recipes(scenarios: Mapping[str, Any] | Sequence[Any] | str | None) -> dict[str, Any]:
    """A user's scenarios by name. Those in a list are numbered."""
    if scenarios is None or (isinstance(scenarios, str) and scenarios == "auto"):
        return {}
    if isinstance(scenarios, list | tuple):
        return {f"scenario {k + 1}": recipe for k, recipe in enumerate(scenarios)}
    if not isinstance(scenarios, Mapping):
        raise InputError(f"scenarios must be 'auto', None, a dict or a list, not {scenarios!r}")
    if taken := PRIOR_SHARES.keys() & scenarios.keys():
        raise InputError(f"the scenario name {min(taken)!r} is taken by a built-in one")
    return {str(name): recipe for name, recipe in scenarios.items()}


def _basis(features: Floats, columns: Ints | None, curves: Curves | None) -> Floats:
    chosen = features if columns is None else features[:, columns]
    return with_intercept(chosen, *(() if curves is None else curves.expand(features)))


def _weighty_rows(weights: Floats) -> Ints:
    """An even sample in which each row's chance follows its weight."""
    mass = np.cumsum(weights)
    return np.unique(mass.searchsorted((np.arange(AUDITION_ROWS) + 0.5) * mass[-1] / AUDITION_ROWS))


def _fit_classifier(classifier: Any, data: Training) -> Any:
    weighted = (data.weights < 1).any() and has_fit_parameter(classifier, "sample_weight")
    options = {"sample_weight": data.weights} if weighted else {}
    return clone(classifier).fit(data.features, data.y.astype(int), **options)


def _cross_predict(classifier: Any, data: Training, fallback: Floats, folds: int = 5) -> Floats:
    """Held-out forecasts from stratified folds; `fallback` where a fold would lack a class."""
    fold = np.empty(len(data.y), dtype=np.intp)
    fold[np.argsort(data.y, kind="stable")] = np.arange(len(fold)) % folds
    p = fallback.copy()
    for k in np.unique(fold):
        others = data.take(np.flatnonzero(fold != k))
        if np.ptp(others.y) > 0:
            fitted = _fit_classifier(classifier, others)
            p[fold == k] = fitted.predict_proba(data.features[fold == k])[:, 1]
    return p
