"""P-values and sets within one bin, against their definitions."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbie_bayes import BinningRegressor
from pbie_bayes.binning import UnboundedWarning
from pbie_bayes.binning.partition import crps_score
from pbie_bayes.binning.partition.knn_score import Neighbours

samples = st.lists(st.integers(0, 12), min_size=1, max_size=9).map(sorted)
quick = settings(max_examples=80, derandomize=True, deadline=None)
CANDIDATES = [Fraction(i, 2) for i in range(-26, 52)]


def one_bin(y, **options):
    model = BinningRegressor(n_bins=1, calibration="transductive", **options)
    return model.fit(np.zeros((len(y), 1)), y)


@quick
@given(samples)
def test_crps_counts_follow_the_definition(brute, sample):
    y, candidates = np.array(sample, float), CANDIDATES[20:58]
    reaches = crps_score.reaches(y, np.array([0, len(y)]))
    found = crps_score.counts(y, *reaches, np.array(candidates, float))
    expected = [brute.counts(brute.loo_crps([*sample, c])) for c in candidates]
    assert list(zip(*found, strict=True)) == expected


@quick
@given(samples.filter(lambda s: len(s) > 3), st.sampled_from(["0.3", "0.5", "0.6", "0.8"]))
def test_the_crps_interval_ends_exactly_where_p_falls(brute, sample, level):
    def inside(y):
        count = brute.counts(brute.loo_crps([*sample, y]))[0]
        return Fraction(1 + count, len(sample) + 1) > 1 - Fraction(level)

    ends = one_bin(sample).predict_interval([[0]], float(level))[0]
    lower, upper = (Fraction(end).limit_denominator(100) for end in ends)
    tiny = Fraction(1, 10**6)
    assert [*map(inside, (lower - tiny, lower, upper, upper + tiny))] == [False, True, True, False]


@quick
@given(samples.filter(lambda s: len(s) > 1), st.integers(1, 4))
def test_knn_counts_and_sets_follow_the_definition(brute, sample, k):
    found = Neighbours.of(np.array(sample, float), k)
    candidates = np.arange(-52, 101) / 4
    expected = np.array([brute.counts(brute.knn([*sample, c], found.k)) for c in candidates])
    assert np.transpose(found.counts(candidates)).tolist() == expected.tolist()
    for count in range(len(sample) + 1):
        lower, upper = found.prediction_set(count).T
        inside = ((lower <= candidates[:, None]) & (candidates[:, None] <= upper)).any(axis=1)
        assert inside.tolist() == (expected[:, 0] >= count).tolist()
        assert (lower[1:] > upper[:-1]).all()


@quick
@given(samples.filter(lambda s: len(s) > 1), st.sampled_from([0, 7, 1000]))
def test_rounding_loses_no_tie_among_decimals(sample, offset):
    tenths = offset + np.array(sample) / 10
    X = np.zeros((len(sample), 1))
    assert (one_bin(tenths).predict_p(X, tenths) == one_bin(sample).predict_p(X, sample)).all()


@pytest.mark.parametrize(
    ("y", "interval"),
    [
        (range(9), [-1, 9]),
        ([*range(18), 10_000], [0, 153 / 8]),
        ([0] * 5 + [1] * 4, [-1 / 4, 1]),
        ([0] * 18 + [1], [0, 0]),
    ],
)
def test_hand_worked_intervals(y, interval):
    assert one_bin(list(y)).predict_interval([[0]]).tolist() == [interval]


@pytest.mark.parametrize("nonconformity", ["crps", "knn"])
def test_eight_rows_give_no_finite_interval(nonconformity):
    model = one_bin(range(8), nonconformity=nonconformity)
    with pytest.warns(UnboundedWarning, match="9 rows are needed"):
        assert model.predict_interval([[0]]).tolist() == [[-np.inf, np.inf]]
    with pytest.warns(UnboundedWarning, match="9 rows are needed"):
        assert model.predict_set([[0]])[0].tolist() == [[-np.inf, np.inf]]


def test_tied_scores_count():
    assert one_bin([0, 0, 0, 1, 1]).predict_p([[0]], [1]).tolist() == [1]


def test_smoothing_spreads_a_p_value_over_its_ties():
    """Candidate 0 among 0, 0, 0, 1, 1: two rows are stranger, and it ties with three and itself."""
    p = one_bin([0, 0, 0, 1, 1]).predict_p(
        np.zeros((2000, 1)), np.zeros(2000), smoothed=True, random_state=0
    )
    assert [p.min(), p.max()] == pytest.approx([2 / 6, 1], abs=0.005)


def test_the_venn_pair():
    lower, upper = one_bin([0, 0, 1]).predict_venn_band([[0]], [-1, 0.5, 1])
    assert (lower.tolist(), upper.tolist()) == ([[0, 1 / 2, 3 / 4]], [[1 / 4, 3 / 4, 1]])


def test_the_distribution_is_the_bins_ecdf(brute):
    y = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3]
    model, q = one_bin(y), [0, 0.1, 0.3, 0.35, 0.7, 1]
    assert model.predict([[0]]) == pytest.approx([3.9])
    assert model.predict_cdf([[0]], [0, 1, 4.5, 9]).tolist() == [[0, 0.2, 0.6, 1]]
    assert model.predict_quantiles([[0]], q).tolist() == [[1, 1, 2, 3, 5, 9]]
    expected = [float(brute.crps(y, value)) for value in (-2, 4, 11)]
    assert model.predict_crps([[0]] * 3, [-2, 4, 11]) == pytest.approx(expected)
