"""What the three classifiers share: scikit-learn's contract, column roles and row weights."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.validation import check_is_fitted

from pbie_bayes.forecast.decay import NEGLIGIBLE, decay_rate, decay_weights
from pbie_bayes.forecast.posterior.logistic import Gaussian
from pbie_bayes.inputs.arrays import Bools, Floats, Ints
from pbie_bayes.inputs.design import Design
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.inputs.roles import Column, Roles, Rows
from pbie_bayes.inputs.settings import as_real


class LeakWarning(UserWarning):
    """A forecast used rows dated after the row that it is for."""


class Forecaster(ClassifierMixin, BaseEstimator):
    """A binary classifier on a time-decay logistic base learner. `classes_[1]` is the event.

    Attributes
    ----------
    posterior_ : Gaussian
        The base learner's coefficients on the features of `prepare`, the intercept first.
    l2_, intercept_sd_ : float
        Their prior: N(0, 1 / `l2_`) for each slope, N(0, `intercept_sd_`²) for the intercept.
    gamma_, t_query_ : float
        A row at time t weighs exp(−`gamma_` (`t_query_` − t)).
    n_rows_, n_eff_ : int, float
        The count of training rows, and the sum of their weights.
    """

    design_: Design
    posterior_: Gaussian
    l2_: float
    intercept_sd_: float

    def predict_proba(self, X: Any) -> Floats:
        """The probabilities of `classes_[0]` and `classes_[1]`, a row for each row of X."""
        p = self._probability(self._query(X))
        return np.column_stack([1 - p, p])

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def prepare(self, X: Any) -> Rows:
        """The design matrix, times and reports of X, exactly as this model sees them."""
        check_is_fitted(self, "posterior_")
        table, time, expert = self.roles_.split(X, type(self).__name__, new=True)
        return Rows(self.design_.transform(table), time, expert)

    @property
    def feature_names_(self) -> list[str]:
        """Names of the encoded features."""
        return self.design_.names

    @property
    def coef_(self) -> Floats:
        """The base learner's slopes on the encoded features, of shape (1, features)."""
        return self.posterior_.mean[None, 1:]

    @property
    def intercept_(self) -> Floats:
        """The base learner's intercept, of shape (1,)."""
        return self.posterior_.mean[:1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags

    def _probability(self, rows: Rows) -> Floats:
        raise NotImplementedError

    def _read(
        self,
        X: Any,
        y: Any,
        time_column: Column | None,
        expert_column: Column | Sequence[Column] | None = None,
    ) -> tuple[pd.DataFrame, Floats, Floats, Floats]:
        """Begin a fit: (feature columns, 0/1 outcomes, times or zeros, reports)."""
        self.__dict__.pop("posterior_", None)  # a fit that fails leaves no half-replaced model
        self.__dict__.pop("feature_names_in_", None)
        self.roles_ = Roles.learn(X, time_column, expert_column)
        table, time, expert = self.roles_.split(X)
        self.classes_, outcome = binary_outcome(y, len(table))
        self.n_rows_, self.n_features_in_ = len(table), len(self.roles_.columns)
        if self.roles_.named:
            self.feature_names_in_ = np.array(self.roles_.columns, dtype=object)
        time = np.zeros(len(table)) if time is None else time
        self.t_latest_ = float(time.max())
        return table, outcome, time, expert

    def _decay_rate(self, half_life: float | None) -> float:
        """γ for a half-life that the user gave."""
        if half_life is None or half_life == np.inf:
            return 0.0
        if as_real(half_life, "half_life") <= 0:
            raise InputError(f"half_life must be above 0, or None for no decay, not {half_life!r}")
        return decay_rate(half_life)

    def _weigh(self, time: Floats, gamma: float, t_query: float) -> tuple[Any, Floats]:
        """Set the decay. Returns an index of the rows that count, and their weights."""
        self.gamma_, self.t_query_ = 0.0 if self.roles_.time is None else gamma, t_query
        weights = decay_weights(time, self.gamma_, t_query)
        self.n_eff_ = float(weights.sum())
        if self.n_eff_ < 1e-100:
            raise InputError("every row has decayed to nothing: t_query is too late for this decay")
        kept = selection(weights > NEGLIGIBLE * weights.max())
        return kept, weights[kept]

    def _query(self, X: Any) -> Rows:
        rows = self.prepare(X)
        if self.gamma_ > 0 and rows.time is not None and (rows.time < self.t_latest_).any():
            warnings.warn(
                "some rows are dated before the latest training row, so the future leaks into "
                "their forecasts; use pbie_bayes.backtest to score the past",
                LeakWarning,
                stacklevel=3,
            )
        return rows


def selection(chosen: Bools) -> Ints | slice:
    """An index of the chosen rows, which copies nothing if they all are."""
    return slice(None) if chosen.all() else np.flatnonzero(chosen)


def binary_outcome(y: Any, n_rows: int) -> tuple[np.ndarray, Floats]:
    """The two labels in sorted order, and 1 where y is the second."""
    if y is None:
        raise InputError("a forecaster requires y to be passed, but the target y is None")
    if not (isinstance(y, np.ndarray) and y.ndim == 1):
        y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise InputError(f"X has {n_rows} rows and y has {len(y)}: inconsistent numbers of samples")
    if pd.isna(y).any() or (y.dtype.kind == "f" and np.isinf(y).any()):
        raise InputError("y contains NaN, infinity or a missing value: every row needs an outcome")
    try:
        classes = np.unique(y)
    except TypeError:
        raise InputError("y mixes numbers and text: give two labels of one kind") from None
    shown = ", ".join(map(repr, classes[:4].tolist()))
    if len(classes) == 1:
        raise InputError(f"y has only one class ({shown}): a forecaster needs both outcomes")
    if len(classes) > 2:
        kind = "continuous: " if y.dtype.kind == "f" and (classes % 1).any() else ""
        raise InputError(
            f"Only binary classification is supported. y is {kind}{len(classes)} values ({shown})"
        )
    return classes, (y == classes[1]).astype(float)
