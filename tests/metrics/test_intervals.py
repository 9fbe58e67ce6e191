import numpy as np
import pytest
from mapie.metrics import regression as mapie

from pbie_bayes.inputs.errors import InputError
from pbie_bayes.metrics import coverage, coverage_by_group, interval_score, mean_width


def test_each_level_matches_mapie():
    rng = np.random.default_rng(0)
    y, intervals = rng.normal(size=200), np.sort(rng.normal(size=(200, 2, 2)), axis=1)
    assert coverage(y, intervals) == pytest.approx(mapie.regression_coverage_score(y, intervals))
    assert mean_width(intervals) == pytest.approx(mapie.regression_mean_width_score(intervals))
    scores = [
        mapie.regression_mwi_score(y, intervals[..., [k]], c) for k, c in enumerate([0.8, 0.9])
    ]
    assert interval_score(y, intervals, [0.8, 0.9]) == pytest.approx(scores)
    by_group = coverage_by_group(y, intervals, y > 0)
    assert by_group.loc[True, "coverage"].tolist() == pytest.approx(
        coverage(y[y > 0], intervals[y > 0])
    )


def test_weights_and_infinite_bounds():
    y, intervals = [0, 3, 5], [[0, 1], [0, 2], [-np.inf, np.inf]]
    assert coverage(y, intervals) == pytest.approx(2 / 3)
    assert interval_score(y, intervals) == mean_width(intervals) == np.inf
    w = [3, 1, 0]
    assert coverage(y, intervals, sample_weight=w) == pytest.approx(0.75)
    assert interval_score(y, intervals, 0.9, sample_weight=w) == pytest.approx((3 + 22) / 4)
    table = coverage_by_group(y, intervals, ["a", "a", None], sample_weight=w)
    assert table["count"].tolist() == [2, 1]
    assert table.loc["a"].tolist() == pytest.approx([2, 0.75, 1.25])


@pytest.mark.parametrize(
    ("y", "intervals", "level", "cause"),
    [
        ([0], [[1, 0]], 0.9, "above its upper"),
        ([0], [[0, np.nan]], 0.9, "missing bound"),
        ([np.nan], [[0, 1]], 0.9, "missing"),
        ([0, 1], [[0, 1]], 0.9, "2 rows"),
        ([0], [0, 1], 0.9, "shape"),
        ([0], [[0, 1]], 90, "0.9"),
        ([0], [[0, 1]], [0.8, 0.9], "each level"),
    ],
)
def test_bad_input_is_named(y, intervals, level, cause):
    with pytest.raises(InputError, match=cause):
        interval_score(y, intervals, level)
