"""`BaggedBinningRegressor`: many partitions, calibrated out of bag."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import _safe_indexing

from pbie_bayes.binning import cross_fitting
from pbie_bayes.binning.axes import fit_blend
from pbie_bayes.binning.bagged import distribution
from pbie_bayes.binning.bagged.bagging import quantile_table
from pbie_bayes.binning.bagged.density_sets import density_sets, rarity_scores, rarity_table
from pbie_bayes.binning.bagged.ensemble import Ensemble, depth_scores, guarded, place_among
from pbie_bayes.binning.base import Bounds, ConformalRegressor
from pbie_bayes.binning.features import responses
from pbie_bayes.binning.kernels import thread_map
from pbie_bayes.binning.partition.selection import canonical_order
from pbie_bayes.inputs.arrays import Bools, Floats
from pbie_bayes.inputs.settings import Seed, as_count, as_rng
from pbie_bayes.results.storable import storable


@storable("bagged-binning-regressor")
class BaggedBinningRegressor(ConformalRegressor):
    """Average the quantiles of many LOO-CRPS partitions, and calibrate them out of bag.

    The rows are dealt into folds. Each fold has its own bag of partitions, fitted to subsamples
    of the other folds, and its rows calibrate that bag. So every row both fits and calibrates.
    For independent rows from one distribution, a set at the level 1 - ε is proved to miss with
    probability at most 2ε + 2 (folds - 1) / n. Its measured coverage is about 1 - ε.

    Parameters
    ----------
    estimator : scikit-learn regressor, optional
        Its cross-fitted prediction is the axis that is binned, and it gets X as it is. Without
        one, a single column of numbers or dates is the axis. Any other table is encoded, and the
        axis is a blend of ridge regression and extra trees. Only a model without one can be saved.
    n_partitions : "auto" or int
        Over all folds. "auto" is 100 up to 2,000 rows, 40 up to 100,000 and 20 beyond.
    cv : "auto" or int
        The folds, at least 3. "auto" is 10 where one column of up to 2,000 rows is the axis,
        and otherwise 5.
    y_bounds : (lowest, highest), optional
        Limits that y cannot pass, such as (0, None); they clip the distribution and the sets.
    random_state : int, Generator or None
        Draws the folds and the subsamples. The order of the rows changes nothing.

    Attributes
    ----------
    n_folds_, n_partitions_ : int
        As used.
    axes_ : list
        Each fold's fitted regressor; empty where x is the axis.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(0, 3, (500, 1))
    >>> model = BaggedBinningRegressor().fit(X, rng.normal(X[:, 0], 0.6))
    >>> model.predict_interval([[2.0]]).round()
    array([[1., 3.]])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_partitions: int | str = "auto",
        cv: int | str = "auto",
        y_bounds: Bounds = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.n_partitions = n_partitions
        self.cv = cv
        self.y_bounds = y_bounds
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Fit each fold's partitions, and score its rows under them."""
        features, y, order = self._read(X, y, 5, self.y_bounds, encode=self.estimator is None)
        self._plan(len(y))
        rng = as_rng(self.random_state)
        fold = rng.permutation(len(y)) % self.n_folds_
        seeds = rng.integers(2**31, size=self.n_folds_ + 1).tolist()

        self.axes_: list[Any] = []
        if self.estimator is not None:
            X = _safe_indexing(self._as_given(X), order)
            self.axes_, axes = cross_fitting.cross_fit(self.estimator, X, y, fold, seeds[-1])

        def fit_fold(f: int) -> tuple[Any, tuple[Floats, Floats, Floats, Floats]]:
            held_out, rng, blend = fold == f, np.random.default_rng(seeds[f]), None
            if self.estimator is not None:
                x = axes[f]
            elif self.features_.is_axis:
                x = features[:, 0]
            else:
                x = np.empty(len(y))
                blend, x[~held_out] = fit_blend(features[~held_out], y[~held_out], rng)
                x[held_out] = blend.predict(features[held_out])
            return blend, self._fit_member(x, y, held_out, rng)

        fitted = thread_map(fit_fold, range(self.n_folds_), threaded=len(y) > 2000)
        self.axes_ += [blend for blend, _ in fitted if blend is not None]
        self.ensemble_ = Ensemble.of([member for _, member in fitted])
        self.n_rows_ = len(y)
        return self

    def predict_p(self, X: Any, y: ArrayLike) -> Floats:
        """The p-value of each row's y. `predict_interval` at 1 - ε holds the y with p > ε."""
        places = self._rows(X)
        y = responses(y, len(places))
        return self._within_bounds(y, self.ensemble_.p_values(places, y))

    def _plan(self, n: int) -> None:
        small = n <= 2000
        folds = (10 if small and self.features_.is_axis else 5) if self.cv == "auto" else self.cv
        self.n_folds_ = min(n, as_count(folds, "cv, unless 'auto',", 3))
        auto = 100 if small else 40 if n <= 100_000 else 20
        wanted = auto if self.n_partitions == "auto" else self.n_partitions
        pairs = as_count(wanted, "n_partitions, unless 'auto',") // (2 * self.n_folds_)
        self.n_partitions_ = 2 * self.n_folds_ * max(1, pairs)

    def _fit_member(
        self, x: Floats, y: Floats, held_out: Bools, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """One fold's knots and quantile table, and its rows' two kinds of score."""
        fits = np.flatnonzero(~held_out)
        fits = fits[canonical_order(x[fits], y[fits])]
        knots, table = quantile_table(x[fits], y[fits], self.n_partitions_ // self.n_folds_, rng)
        table = guarded(table.clip(*self.bounds_), y[fits])
        places, scored = place_among(x[held_out], knots), y[held_out]
        rarities = rarity_scores(table, rarity_table(table, len(y)), places, scored)
        return knots, table, depth_scores(table, places, scored), rarities

    def _as_given(self, X: Any) -> Any:
        """X for the user's estimator: a frame under the training names, or else an array."""
        table, roles = self.features_.table(X, type(self).__name__), self.features_.roles
        if roles.named:
            return table.set_axis(roles.columns, axis=1)
        return table.infer_objects().to_numpy()

    def _locate(self, X: Any) -> Floats:
        if self.estimator is not None:
            X = self._as_given(X)
            return self.ensemble_.locate([cross_fitting.predict(model, X) for model in self.axes_])
        features = self.features_.numbers(X, type(self).__name__)
        axes = thread_map(lambda blend: blend.predict(features), self.axes_, len(features) > 500)
        return self.ensemble_.locate(axes or [features[:, 0]] * self.n_folds_)

    def _mean(self, rows: Floats) -> Floats:
        return distribution.mean(self.ensemble_, rows)

    def _quantiles(self, rows: Floats, q: Floats) -> Floats:
        return distribution.quantiles(self.ensemble_, rows, q)

    def _cdf(self, rows: Floats, t: Floats) -> Floats:
        return distribution.cdf(self.ensemble_, rows, t[None])

    def _cdf_around(self, rows: Floats, y: Floats) -> tuple[Floats, Floats]:
        both = distribution.cdf(self.ensemble_, rows, np.c_[np.nextafter(y, -np.inf), y])
        return both.min(axis=1), both[:, 1]

    def _crps(self, rows: Floats, y: Floats) -> Floats:
        return distribution.crps(self.ensemble_, rows, y)

    def _intervals(self, rows: Floats, levels: Floats) -> Floats:
        return self.ensemble_.intervals(rows, levels)

    def _sets(self, rows: Floats, level: float) -> list[Floats]:
        return density_sets(self.ensemble_, rows, level)
