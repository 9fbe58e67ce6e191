"""Users' own scenarios: a subset of the columns, or any scikit-learn classifier."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from pbie_bayes.forecast.default.beliefs import Belief
from pbie_bayes.forecast.default.scenarios import PRIOR_SHARES, LogisticScenario, as_scenario
from pbie_bayes.forecast.default.training import Training, linear_prior
from pbie_bayes.forecast.posterior.logistic import with_intercept
from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.inputs.columns import find_column
from pbie_bayes.inputs.design import Design
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.results.storable import storable

FOLDS = 5


@storable("classifier-scenario")
@dataclass(frozen=True)
class ClassifierScenario:
    """A fitted classifier. It has no posterior, so it borrows the linear scenario's variance."""

    classifier: Any

    def believe(self, features: Floats, linear: Belief) -> Belief:
        p = self.classifier.predict_proba(features)[:, 1]
        return Belief.from_probability(p, linear.variance)


def named_recipes(scenarios: Mapping[str, Any] | Sequence[Any] | str | None) -> dict[str, Any]:
    """A user's scenarios by name. Those in a list are numbered."""
    if scenarios is None or (isinstance(scenarios, str) and scenarios == "auto"):
        return {}
    if isinstance(scenarios, list | tuple):
        scenarios = {f"scenario {k + 1}": recipe for k, recipe in enumerate(scenarios)}
    if not isinstance(scenarios, Mapping):
        raise InputError(f"scenarios must be 'auto', None, a dict or a list, not {scenarios!r}")
    for name, recipe in scenarios.items():
        if name in PRIOR_SHARES:
            raise InputError(f"the scenario name {name!r} is taken by a built-in one")
        is_subset = isinstance(recipe, Iterable) and not isinstance(recipe, str)
        if not (hasattr(recipe, "predict_proba") if hasattr(recipe, "fit") else is_subset):
            raise InputError(
                f"scenario {name!r} must be a list of columns or a classifier with predict_proba"
            )
    return {str(name): recipe for name, recipe in scenarios.items()}


def fit_custom(
    recipe: Any, data: Training, design: Design, linear: Belief
) -> tuple[LogisticScenario | ClassifierScenario, Belief]:
    """A user's scenario and its held-out beliefs, given the linear scenario's."""
    if hasattr(recipe, "fit"):
        held_out = Belief.from_probability(_cross_predict(recipe, data, linear.p), linear.variance)
        return ClassifierScenario(_fit_classifier(recipe, data)), held_out
    wanted = [find_column(design.columns, column) for column in recipe]
    columns = np.flatnonzero(np.isin(design.source, wanted))
    X = with_intercept(data.features[:, columns])
    return as_scenario(data.fit(X, linear_prior(len(columns))), columns)


def _fit_classifier(classifier: Any, data: Training) -> Any:
    weighted = np.ptp(data.weights) > 0 and has_fit_parameter(classifier, "sample_weight")
    options = {"sample_weight": data.weights} if weighted else {}
    return clone(classifier).fit(data.features, data.y.astype(int), **options)


def _cross_predict(classifier: Any, data: Training, fallback: Floats) -> Floats:
    """Forecasts of each stratified fold from the others, or `fallback` if they lack a class.

    Neighbours in time share accidents that a flexible model could learn, so they share a fold.
    """
    rows, fold = np.arange(len(data.y)), np.empty(len(data.y), dtype=np.intp)
    for members in (data.y == 0, data.y == 1):
        rank = np.arange(np.count_nonzero(members))
        fold[members] = rank % FOLDS if data.time is None else rank * FOLDS // max(len(rank), 1)
    p = fallback.copy()
    for k in np.unique(fold):
        others = data.take(rows[fold != k])
        if np.ptp(others.y) > 0:
            fitted = _fit_classifier(classifier, others)
            p[fold == k] = fitted.predict_proba(data.features[fold == k])[:, 1]
    return p
