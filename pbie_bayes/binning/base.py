"""What the two regressors share: their public methods, and the checks on their arguments."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from pbie_bayes.binning.axes import row_order
from pbie_bayes.binning.features import Features, responses
from pbie_bayes.binning.sets import needed_rows
from pbie_bayes.inputs.arrays import Floats, Ints
from pbie_bayes.inputs.design import Design
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.inputs.settings import Seed, as_rng
from pbie_bayes.inputs.values import as_level

type Bounds = tuple[float | None, float | None] | None


class UnboundedWarning(UserWarning):
    """Too few calibration rows for a finite set at the level asked for."""


class ConformalRegressor(RegressorMixin, BaseEstimator):
    """A regressor with a predictive distribution and conformal sets at any level.

    A subclass locates rows on its axis with `_locate`, and answers for the located rows.
    """

    features_: Features
    bounds_: tuple[float, float]

    def predict(self, X: Any) -> Floats:
        """The mean of the predictive distribution."""
        return self._mean(self._rows(X))

    def predict_quantiles(self, X: Any, q: ArrayLike) -> Floats:
        """Quantiles of the predictive distribution, (n, len(q)). They are not calibrated."""
        shares = as_points(q, "q")
        if not ((shares >= 0) & (shares <= 1)).all():
            raise InputError("each quantile q must lie between 0 and 1, as 0.05 does")
        return self._quantiles(self._rows(X), shares).reshape(-1, *np.shape(q))

    def predict_cdf(self, X: Any, t: ArrayLike) -> Floats:
        """The predictive P(y ≤ t), (n, len(t))."""
        return self._cdf(self._rows(X), as_points(t, "t")).reshape(-1, *np.shape(t))

    def predict_crps(self, X: Any, y: ArrayLike) -> Floats:
        """Each row's CRPS, ∫ (F(t) - [y ≤ t])² dt, under its predictive distribution F."""
        rows = self._rows(X)
        return self._crps(rows, responses(y, len(rows)))

    def predict_pit(self, X: Any, y: ArrayLike, random_state: Seed = None) -> Floats:
        """F(y), drawn uniformly within any jump of F at y. It is uniform if F is calibrated."""
        rows = self._rows(X)
        return as_rng(random_state).uniform(*self._cdf_around(rows, responses(y, len(rows))))

    def predict_interval(self, X: Any, confidence_level: float | Sequence[float] = 0.9) -> Floats:
        """Closed conformal intervals: (n, 2), or (n, 2, levels) for a list of levels.

        Levels nest. Where no finite interval is valid the bounds are infinite, with a warning.
        """
        levels = np.array([as_level(level) for level in np.ravel(confidence_level).tolist()])
        if len(levels) == 0:
            raise InputError("give at least one confidence level, such as 0.9")
        intervals = self._intervals(self._rows(X), levels)
        if (unbounded := np.isinf(intervals[:, 1])).any():
            level = levels[unbounded.any(axis=0)].min()
            self._warn_unbounded(level, int(unbounded[:, levels == level][:, 0].sum()))
        intervals.clip(*self.bounds_, out=intervals)
        return intervals if np.ndim(confidence_level) else intervals[:, :, 0]

    def predict_set(self, X: Any, confidence_level: float = 0.9) -> list[Floats]:
        """For each row, a union of disjoint closed intervals as a (pieces, 2) array."""
        level = as_level(confidence_level)
        sets = self._sets(self._rows(X), level)
        if unbounded := sum(pieces[-1, 1] == np.inf for pieces in sets):
            self._warn_unbounded(level, unbounded)
        low, high = self.bounds_
        if (low, high) == (-np.inf, np.inf):
            return sets
        return [s[(s[:, 1] >= low) & (s[:, 0] <= high)].clip(low, high) for s in sets]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_rows_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.allow_nan = not (self.__sklearn_is_fitted__() and self.features_.is_axis)
        return tags

    def _read(
        self, X: Any, y: Any, least: int, bounds: Bounds, encode: bool = True
    ) -> tuple[Floats, Floats, Ints]:
        """Begin a fit: the features and responses in their canonical order, and that order."""
        # `n_rows_` is set last, so a fit that fails leaves no half-replaced model.
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        self.bounds_ = low, high = _as_bounds(bounds)
        self.features_, owner = Features.learn(X, encode), type(self).__name__
        self.n_features_in_ = len(self.features_.roles.columns)
        if self.features_.roles.named:
            self.feature_names_in_ = np.array(self.features_.roles.columns, dtype=object)
        features = self.features_.numbers(X, owner)
        y = responses(y, len(features))
        if len(y) < least:
            raise InputError(f"cannot fit {len(y)} sample(s): at least {least} rows are needed")
        if y.min() < low or y.max() > high:
            raise InputError(
                f"y runs from {y.min():g} to {y.max():g}, outside its bounds ({low:g}, {high:g})"
            )
        order = row_order(features, y)
        if self.features_.design is None:
            return features[order], y[order], order
        # Learnt again, so that not even the rounding of its means depends on the rows' order.
        design, features = Design.learn_and_transform(self.features_.table(X, owner).iloc[order])
        self.features_ = replace(self.features_, design=design)
        return features, y[order], order

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")

    def _rows(self, X: Any) -> np.ndarray:
        self._check_fitted()
        return self._locate(X)

    def _within_bounds(self, y: Floats, p: Floats) -> Floats:
        return np.where((y >= self.bounds_[0]) & (y <= self.bounds_[1]), p, 0.0)

    def _warn_unbounded(self, level: float, count: int) -> None:
        warnings.warn(
            f"no finite {100 * level:g}% set is valid for {count:,} of these rows: "
            f"{needed_rows(level):,} rows are needed {self._where_rows_are_needed}",
            UnboundedWarning,
            stacklevel=3,
        )

    _where_rows_are_needed = "to calibrate one"

    def _locate(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def _mean(self, rows: np.ndarray) -> Floats:
        raise NotImplementedError

    def _quantiles(self, rows: np.ndarray, q: Floats) -> Floats:
        raise NotImplementedError

    def _cdf(self, rows: np.ndarray, t: Floats) -> Floats:
        raise NotImplementedError

    def _cdf_around(self, rows: np.ndarray, y: Floats) -> tuple[Floats, Floats]:
        raise NotImplementedError

    def _crps(self, rows: np.ndarray, y: Floats) -> Floats:
        raise NotImplementedError

    def _intervals(self, rows: np.ndarray, levels: Floats) -> Floats:
        raise NotImplementedError

    def _sets(self, rows: np.ndarray, level: float) -> list[Floats]:
        raise NotImplementedError


def as_points(values: ArrayLike, name: str) -> Floats:
    """One number or a list of them, as a flat array."""
    points = np.asarray(values)
    if points.dtype.kind not in "biuf" or points.ndim > 1 or not points.size:
        raise InputError(f"{name} must be a number or a list of numbers")
    if np.isnan(points).any():
        raise InputError(f"{name} holds a missing value (NaN)")
    return np.array(points, float, ndmin=1)


def _as_bounds(bounds: Any) -> tuple[float, float]:
    try:
        low, high = (None, None) if bounds is None else bounds
        low, high = -np.inf if low is None else float(low), np.inf if high is None else float(high)
    except (TypeError, ValueError):
        low = high = np.nan
    if not low < high:
        raise InputError(f"y_bounds must be (lowest, highest), as (0, None) is; not {bounds!r}")
    return low, high
