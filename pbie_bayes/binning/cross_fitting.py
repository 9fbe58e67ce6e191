"""Axes from a user's regressor: one per fold, none of which has seen its fold."""

from itertools import combinations
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import _safe_indexing

from pbie_bayes.binning.features import finite
from pbie_bayes.inputs.arrays import Floats, Ints
from pbie_bayes.inputs.errors import InputError


def cross_fit(estimator: Any, X: Any, y: Floats, fold: Ints, seed: int) -> tuple[list[Any], Floats]:
    """A copy of the estimator fitted without each fold f, and `axes[f]`, a value for every row.

    Within fold f, `axes[f]` is that copy's prediction.
    Elsewhere it comes from a model that saw neither fold f nor the row: the copy's own trees, out
    of bag, if it is a bootstrapped forest, and otherwise a copy fitted without both folds.
    """
    template = _seeded(estimator, seed)
    settings = template.get_params(deep=False)
    forest = "oob_score" in settings and settings["bootstrap"] and settings["n_estimators"] >= 30
    if forest:
        template.set_params(oob_score=True)

    def fit(rows: np.ndarray) -> Any:
        return clone(template).fit(_safe_indexing(X, rows), y[rows])

    n_folds = fold.max() + 1
    models = [fit(fold != f) for f in range(n_folds)]
    axes = np.empty((n_folds, len(fold)))
    for f, model in enumerate(models):
        axes[f, fold == f] = predict(model, _safe_indexing(X, fold == f))
        if forest:
            axes[f, fold != f] = model.oob_prediction_
    for f, g in [] if forest else combinations(range(n_folds), 2):
        model = fit((fold != f) & (fold != g))
        axes[f, fold == g] = predict(model, _safe_indexing(X, fold == g))
        axes[g, fold == f] = predict(model, _safe_indexing(X, fold == f))
    return models, axes


def predict(model: Any, X: Any) -> Floats:
    """The model's predictions, checked."""
    values = np.ravel(model.predict(X))
    if len(values) != len(X):
        raise InputError("the estimator must predict one number for each row")
    return finite(values, "the estimator's prediction")


def _seeded(estimator: Any, seed: int) -> Any:
    """A copy in which every unset `random_state` is the seed, so that a fit can be repeated."""
    if isinstance(estimator, type) or not hasattr(estimator, "predict") or is_classifier(estimator):
        raise InputError(f"estimator must be a scikit-learn regressor, not {estimator!r}")
    settings = estimator.get_params()
    unset = [name for name in settings if name.endswith("random_state") and settings[name] is None]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed))
