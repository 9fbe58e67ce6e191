"""The sweep and the choice of K."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbie_bayes import BinningRegressor, InputError
from pbie_bayes.binning.partition.sweep import sweep
from pbie_bayes.datasets import load_faithful, load_mcycle, make_regression_data


def fit(x, y, **options):
    options = {"calibration": "transductive", "min_bin_size": 2} | options
    return BinningRegressor(**options).fit(np.asarray(x, float)[:, None], y)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    rows=st.lists(st.tuples(st.integers(0, 7), st.integers(-4, 4)), min_size=3, max_size=10),
    n_bins=st.integers(2, 4),
    min_size=st.integers(2, 3),
)
def test_the_partition_is_the_best_of_all(brute, rows, n_bins, min_size):
    x, y = map(list, zip(*rows, strict=True))
    best = brute.best_cost(x, y, n_bins, min_size)
    if best is None:
        with pytest.raises(InputError, match="distinct x"):
            fit(x, y, n_bins=n_bins, min_bin_size=min_size)
        return
    model = fit(x, y, n_bins=n_bins, min_bin_size=min_size)
    bins = model.apply(np.c_[x])
    achieved = sum(sum(brute.loo_crps(np.array(y)[bins == b].tolist())) for b in range(n_bins))
    assert achieved == best
    assert model.loo_crps_ == pytest.approx(float(best))
    assert not set(model.edges_) & set(x)


@pytest.mark.parametrize("n_groups", [64, 200, 330])
@pytest.mark.parametrize("signal", [0, 5])
def test_skipping_tiles_loses_nothing(n_groups, signal):
    """Against the plain programme on a full cost matrix, over many tiles, with and without ties."""
    rng = np.random.default_rng(n_groups)
    groups = np.sort(np.r_[np.arange(n_groups), rng.integers(n_groups, size=330 - n_groups)])
    y = signal * np.sin(groups / 20) + rng.standard_t(2, 330)
    stops = np.searchsorted(groups, np.arange(n_groups + 1))
    total = np.pad(np.abs(y[:, None] - y).cumsum(0).cumsum(1), (1, 0))[np.ix_(stops, stops)]
    pairs = (total.diagonal() + total.diagonal()[:, None]) / 2 - total
    m = stops - stops[:, None]
    cost = np.where(m >= 3, m * pairs / np.maximum(m - 1, 1) ** 2, np.inf)
    best, expected = cost[0], []
    for _ in range(25):
        expected.append(best[-1])
        best = (best[:, None] + cost).min(axis=0)
    by_y = np.argsort(y)
    assert sweep(y[by_y], groups[by_y], n_groups, 25, 3)[0][1:] == pytest.approx(expected)


@pytest.mark.parametrize("generator", ["heteroscedastic", "gamma", "sinusoidal"])
def test_agrees_with_crpsconfreg_where_there_are_no_ties(generator):
    crpsconfreg = pytest.importorskip("crpsconfreg")
    data = make_regression_data(generator, 90, random_state=1)
    x, y = np.sort(data.x), data.y[np.argsort(data.x)]
    ours, theirs = fit(data.x, data.y, max_bins=7), crpsconfreg.BinningPredictor().fit(x, y, 7)
    assert ours.edges_ == pytest.approx(theirs.edges_)
    assert ours.loo_crps_ == pytest.approx(theirs.total_cost_)
    assert ours.partition_.held_out == pytest.approx(theirs.cv_test_crps_)
    assert ours.predict_p(np.c_[x], y[::-1] + 0.01) == pytest.approx(
        theirs.conformal_pvalue(x, y[::-1] + 0.01)
    )


def test_the_alternating_split_fits_even_rows_and_scores_odd_ones(brute):
    x, y = np.arange(24.0), np.random.default_rng(0).integers(0, 9, 24) + 9 * (np.arange(24) > 9)
    curves = fit(x, y, cv="alternating", max_bins=3).partition_
    for k in (1, 2, 3):
        half = fit(x[::2], y[::2], n_bins=k)
        own, other = half.apply(np.c_[x[::2]]), half.apply(np.c_[x[1::2]])
        scores = [
            brute.crps(y[::2][own == b].tolist(), v)
            for b, v in zip(other, y[1::2].tolist(), strict=True)
        ]
        assert curves.held_out[k - 1] == pytest.approx(float(np.mean(scores)))
        assert curves.within_sample[k - 1] == pytest.approx(fit(x, y, n_bins=k).loo_crps_ / 24)


def test_the_papers_examples():
    faithful, mcycle = load_faithful(), load_mcycle()
    assert fit(faithful.waiting, faithful.eruptions).edges_[1:-1].tolist() == [62.5, 67.5, 71.5]
    edges = fit(mcycle.times, mcycle.accel).edges_[1:-1]
    assert edges == pytest.approx([15.1, 16.7, 24.4, 27.4, 38.6])


def test_tied_x_do_not_lure_cross_validation_into_more_bins():
    """Folds dealt along sorted responses would each copy the whole group."""
    x = np.arange(15.0).repeat(20)
    chosen = [fit(x, np.random.default_rng(s).normal(size=300)).n_bins_ for s in range(20)]
    assert np.median(chosen) == 1


def test_the_search_widens_only_at_the_default_limit():
    x = np.arange(600.0)
    y = x // 20 % 2 * 10 + np.random.default_rng(0).normal(0, 0.1, 600)
    assert fit(x, y, min_bin_size="auto").n_bins_ >= 30
    assert fit(x, y, max_bins=21).n_bins_ <= 21
    assert fit(x, y, widen=False).n_bins_ <= 20


def test_candidates_come_within_a_thousandth_of_the_exact_cost():
    data = make_regression_data("sinusoidal", 6000, random_state=0)
    exact, rough = (fit(data.x, data.y, n_bins=12, search=s) for s in ("auto", "candidates"))
    assert (exact.exact_, rough.exact_) == (True, False)
    assert 1 - 1e-12 <= rough.loo_crps_ / exact.loo_crps_ < 1.001


def test_a_large_sample_is_searched_among_candidates_and_still_finds_a_step():
    x = np.arange(30_000.0)
    model = fit(x, (x > 12_345) + np.random.default_rng(0).normal(0, 0.01, len(x)))
    assert not model.exact_
    assert 12_345.5 in model.edges_
    assert fit(x // 100, x > 12_399).exact_  # distinct x count, not rows


def test_neighbouring_floats_can_be_cut_apart():
    x = np.repeat([1.0, np.nextafter(1, 2)], 3)
    assert fit(x, [0, 0, 0, 1, 1, 1], n_bins=2).predict(np.c_[x]).tolist() == [0, 0, 0, 1, 1, 1]
