"""`BinningRegressor`: one LOO-CRPS optimal partition."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pbie_bayes.binning.axes import Linear, fit_linear
from pbie_bayes.binning.base import Bounds, ConformalRegressor, as_points
from pbie_bayes.binning.features import responses
from pbie_bayes.binning.partition import crps_score
from pbie_bayes.binning.partition.bins import Bins, rows_by_bin
from pbie_bayes.binning.partition.knn_score import Neighbours, choose_neighbours
from pbie_bayes.binning.partition.selection import (
    MAX_BINS,
    Partition,
    canonical_order,
    cross_validated_partition,
    fixed_partition,
    is_exact,
)
from pbie_bayes.binning.sets import needed_count, needed_rows
from pbie_bayes.inputs.arrays import Floats, Ints
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.inputs.settings import Seed, as_choice, as_count, as_rng
from pbie_bayes.results.storable import storable

DEFAULT_MAX_BINS = 20

FEW_NEIGHBOURS = 3
"""The k of the "knn" score where the rows are too few to choose one."""


@storable("binning-regressor")
class BinningRegressor(ConformalRegressor):
    """Cut x into the bins with the least leave-one-out CRPS, and predict from each bin's responses.

    Several columns are first reduced to one axis by ridge regression. The order of the rows
    changes nothing, and no cut falls between equal x.

    Parameters
    ----------
    n_bins : "cv" or int
        The number of bins, K.
    max_bins : int
        The largest K that cross-validation tries.
    min_bin_size : "auto" or int
        The fewest rows in a bin, among those that choose the partition; at least 2. "auto" makes
        finite 90% intervals the rule, and gives way to an `n_bins` that needs smaller bins.
    cv : int or "alternating"
        Interleaved folds along x, or one split into alternate rows.
    nonconformity : "crps" or "knn"
        The conformal score. "crps" gives one interval; "knn", the distance to the k-th nearest
        response, gives disjoint sets where the response has several modes.
    calibration : "split" or "transductive"
        "split" chooses the partition on a random half of the rows and fills the bins with the
        other half, so that coverage is at least the level within every bin. "transductive" uses
        all rows for both, and covers less than it says.
    n_neighbors : "cv" or int
        The k of the "knn" score.
    widen : "auto" or bool
        Whether to go past `max_bins` while cross-validation wants more. "auto" does so only
        at the default `max_bins`.
    search : "auto", "exact" or "candidates"
        Consider every cut, or about a thousand at a time. "auto" is exact up to 20,000 distinct x.
    y_bounds : (lowest, highest), optional
        Limits that y cannot pass, such as (0, None); they clip the sets.
    random_state : int, Generator or None
        Draws the split.

    Attributes
    ----------
    n_bins_, edges_, loo_crps_ : int, array, float
        K, the K + 1 edges from -inf to inf, and the total LOO-CRPS of the rows that chose them.
    exact_ : bool
        Whether every cut was considered.
    partition_ : Partition
        Those, with the `within_sample` and `held_out` curves over the K in `sizes`.
    bin_counts_ : array
        The calibration rows in each bin.
    n_neighbors_ : int or None
        The k of the "knn" score.

    Examples
    --------
    >>> X, y = np.arange(20.0)[:, None], np.r_[0:10, 100:110]
    >>> model = BinningRegressor(calibration="transductive").fit(X, y)
    >>> model.edges_, model.predict_interval([[3]])
    (array([-inf,  9.5,  inf]), array([[-1., 10.]]))
    """

    _where_rows_are_needed = "in a bin to calibrate one; ask for fewer or larger bins"

    def __init__(
        self,
        n_bins: int | str = "cv",
        max_bins: int = DEFAULT_MAX_BINS,
        min_bin_size: int | str = "auto",
        cv: int | str = 5,
        nonconformity: str = "crps",
        calibration: str = "split",
        *,
        n_neighbors: int | str = "cv",
        widen: bool | str = "auto",
        search: str = "auto",
        y_bounds: Bounds = None,
        random_state: Seed = 0,
    ) -> None:
        self.n_bins = n_bins
        self.max_bins = max_bins
        self.min_bin_size = min_bin_size
        self.cv = cv
        self.nonconformity = nonconformity
        self.calibration = calibration
        self.n_neighbors = n_neighbors
        self.widen = widen
        self.search = search
        self.y_bounds = y_bounds
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Choose the partition and fill its bins."""
        self._check_settings()
        features, y, _ = self._read(X, y, 2, self.y_bounds)
        fits = calibrates = np.arange(len(y))
        cuts, tunes_k = self._choices(len(y))
        if self.calibration == "split" and (cuts or tunes_k):
            half = as_rng(self.random_state).permutation(len(y)) < len(y) // 2
            fits, calibrates = fits[half], fits[~half]
        self.axis_: Linear | None = None
        if not self.features_.is_axis:
            self.axis_ = fit_linear(features[fits], y[fits])[0]
            x = self.axis_.predict(features)
            fits = fits[canonical_order(x[fits], y[fits])]
        else:
            x = features[:, 0]
        self.partition_ = self._partition(x[fits], y[fits], cuts)
        self.n_neighbors_: int | None = None
        if tunes_k:
            self.n_neighbors_ = choose_neighbours(x[fits], y[fits], self.edges_, self.cv)
        elif self.nonconformity == "knn":
            self.n_neighbors_ = (
                FEW_NEIGHBOURS if self.n_neighbors == "cv" else int(self.n_neighbors)
            )

        labels = self._bin(x[calibrates])
        self.calibration_ = Bins.of(labels, y[calibrates], self.n_bins_)
        self.filled_: Bins | None = None
        if not self.bin_counts_.all():  # such a bin's ECDF comes from the rows that chose it
            rows = np.append(calibrates, fits[self.bin_counts_[self._bin(x[fits])] == 0])
            self.filled_ = Bins.of(self._bin(x[rows]), y[rows], self.n_bins_)
        self.reaches_ = crps_score.reaches(self.calibration_.responses, self.calibration_.offsets)
        self.n_rows_ = len(y)
        return self

    @property
    def edges_(self) -> Floats:
        return self.partition_.edges

    @property
    def n_bins_(self) -> int:
        return len(self.edges_) - 1

    @property
    def loo_crps_(self) -> float:
        return self.partition_.loo_crps

    @property
    def exact_(self) -> bool:
        return self.partition_.exact

    @property
    def bin_counts_(self) -> Ints:
        return self.calibration_.counts

    def apply(self, X: Any) -> Ints:
        """The bin of each row."""
        return self._rows(X)

    def predict_axis(self, X: Any) -> Floats:
        """Each row's place on the axis that `edges_` cut: x itself, if there is one column."""
        self._check_fitted()
        features = self.features_.numbers(X, type(self).__name__)
        return features[:, 0] if self.axis_ is None else self.axis_.predict(features)

    def predict_venn_band(self, X: Any, t: ArrayLike) -> tuple[Floats, Floats]:
        """The least and greatest ECDF at t once any one response joins the bin, each (n, len(t)).

        With c of the bin's m responses at most t, they are c / (m + 1) and (c + 1) / (m + 1).
        """
        bins, shape = self._rows(X), (-1, *np.shape(t))
        c, m = self.calibration_.at_most(as_points(t, "t")), self.bin_counts_[:, None]
        return (c / (m + 1))[bins].reshape(shape), ((c + 1) / (m + 1))[bins].reshape(shape)

    def predict_p(
        self, X: Any, y: ArrayLike, *, smoothed: bool = False, random_state: Seed = None
    ) -> Floats:
        """The conformal p-value of each row's y: the share of its bin at least as strange as y.

        `smoothed` counts ties, y's with itself included, for a uniform random fraction. The
        p-value is then exactly uniform under a split, and not merely valid.
        """
        bins = self._rows(X)
        y = responses(y, len(bins))
        at_least, more = np.empty((2, len(y)))
        for b, rows in rows_by_bin(bins):
            if self.n_neighbors_ is None:
                span = self.calibration_.span(b)
                own, lower, upper = (a[span] for a in (self.calibration_.responses, *self.reaches_))
                at_least[rows], more[rows] = crps_score.counts(own, lower, upper, y[rows])
            else:
                at_least[rows], more[rows] = self._neighbourhood(b).counts(y[rows])
        share = as_rng(random_state).random(len(y)) if smoothed else 1.0
        p = (more + share * (1 + at_least - more)) / (self.bin_counts_[bins] + 1)
        return self._within_bounds(y, p)

    def _check_settings(self) -> None:
        as_choice(self.nonconformity, ("crps", "knn"), "nonconformity")
        as_choice(self.calibration, ("split", "transductive"), "calibration")
        as_choice(self.search, ("auto", "exact", "candidates"), "search")
        as_choice(self.widen, ("auto", True, False), "widen")
        as_count(self.max_bins, "max_bins")
        words = ("n_bins", "cv", 1), ("min_bin_size", "auto", 2), ("cv", "alternating", 2)
        for name, word, least in (*words, ("n_neighbors", "cv", 1)):
            if getattr(self, name) != word:
                as_count(getattr(self, name), f"{name}, unless {word!r},", least)
        if self.n_bins != "cv" and int(self.n_bins) > MAX_BINS:
            raise InputError(f"n_bins is limited to {MAX_BINS:,}, so it cannot be {self.n_bins}")

    def _min_size(self, n: int) -> int:
        """The least bin among n rows that choose the partition."""
        if self.min_bin_size != "auto":
            return int(self.min_bin_size)
        if self.calibration == "transductive":
            return needed_rows(0.9)
        # The calibration half may not be consulted. A bin's share of it is negative binomial, and
        # at this size the chance that any bin gets under 9 rows is at most about 1 in 100.
        return int(np.ceil(16.5 + 2 * np.log(n)))

    def _choices(self, n: int) -> tuple[bool, bool]:
        """Whether n rows leave any choice of cuts, and of k. With neither, no split is needed."""
        fitted = n // 2 if self.calibration == "split" else n
        room = fitted >= 2 * self._min_size(fitted) and (self.max_bins > 1 or self.widen is True)
        tunes_k = self.nonconformity == "knn" and self.n_neighbors == "cv" and fitted >= 20
        return room if self.n_bins == "cv" else self.n_bins != 1, tunes_k

    def _partition(self, x: Floats, y: Floats, cuts: bool) -> Partition:
        if not cuts:
            return fixed_partition(x, y, 1, 2, exact=True)
        exact, size = is_exact(x, self.search), self._min_size(len(x))
        if self.n_bins == "cv":
            widen = self.max_bins == DEFAULT_MAX_BINS if self.widen == "auto" else bool(self.widen)
            most = int(self.max_bins)
            return cross_validated_partition(x, y, most, size, self.cv, exact=exact, widen=widen)
        while True:
            try:
                return fixed_partition(x, y, int(self.n_bins), size, exact)
            except InputError as error:
                if self.min_bin_size != "auto" or size == 2:
                    half = " (a split leaves half of the rows to choose them)"
                    raise InputError(f"{error}{half * (self.calibration == 'split')}") from None
                size = max(2, min(size // 2, len(x) // int(self.n_bins)))

    def _locate(self, X: Any) -> Ints:
        return self._bin(self.predict_axis(X))

    def _bin(self, x: Floats) -> Ints:
        return self.edges_[1:-1].searchsorted(x, "right")

    @property
    def _distribution(self) -> Bins:
        return self.filled_ or self.calibration_

    def _neighbourhood(self, b: int) -> Neighbours:
        responses = self.calibration_.responses[self.calibration_.span(b)].copy()
        return Neighbours.of(responses, self.n_neighbors_ or 1)

    def _mean(self, rows: Ints) -> Floats:
        return self._distribution.means()[rows]

    def _quantiles(self, rows: Ints, q: Floats) -> Floats:
        return self._distribution.quantiles(q)[rows]

    def _cdf(self, rows: Ints, t: Floats) -> Floats:
        return (self._distribution.at_most(t) / self._distribution.counts[:, None])[rows]

    def _cdf_around(self, rows: Ints, y: Floats) -> tuple[Floats, Floats]:
        return self._distribution.rank_range(rows, y)

    def _crps(self, rows: Ints, y: Floats) -> Floats:
        return self._distribution.crps(rows, y)

    def _intervals(self, rows: Ints, levels: Floats) -> Floats:
        if self.n_neighbors_ is None:
            count = needed_count(levels, self.bin_counts_[:, None])
            return crps_score.intervals(*self.reaches_, self.calibration_.offsets, count)[rows]
        hulls = np.empty((self.n_bins_, 2, len(levels)))
        for b in np.unique(rows):
            found = self._neighbourhood(b)
            for j, count in enumerate(needed_count(levels, len(found.responses))):
                hulls[b, :, j] = found.prediction_set(count).flat[[0, -1]]
        return hulls[rows]

    def _sets(self, rows: Ints, level: float) -> list[Floats]:
        if self.n_neighbors_ is None:
            return list(self._intervals(rows, np.array([level])).reshape(-1, 1, 2))
        count = needed_count(level, self.bin_counts_)
        sets = {b: self._neighbourhood(b).prediction_set(count[b]) for b in np.unique(rows)}
        return [sets[b].copy() for b in rows]
