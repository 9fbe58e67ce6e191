import numpy as np
import pytest

from pbie_bayes import InputError
from pbie_bayes.binning import optimal_reliability


def test_two_kinds_of_forecast_make_two_bins_with_their_venn_pairs():
    table = optimal_reliability([1] * 2 + [0] * 21 + [1] * 17, [0.2] * 20 + [0.7] * 20)
    assert table["upper"].values == pytest.approx([0.45, 1])
    assert table["count"].values.tolist() == [20, 20]
    assert table["frequency"].values == pytest.approx([2 / 20, 17 / 20])
    assert table["venn_lower"].values == pytest.approx([2 / 21, 17 / 21])
    assert table["venn_upper"].values == pytest.approx([3 / 21, 18 / 21])


@pytest.mark.parametrize("n", [2000, 8000])
def test_calibrated_forecasts_lie_near_the_diagonal(n):
    rng = np.random.default_rng(0)
    p = rng.uniform(size=n)
    table = optimal_reliability(rng.uniform(size=n) < p, p)
    gap = np.abs(table["frequency"] - table["mean_forecast"])
    assert table.sizes["bin"] > 3
    assert np.average(gap, weights=table["count"]) < 0.04


def test_percentages_are_refused():
    with pytest.raises(InputError, match="between 0 and 1"):
        optimal_reliability([0, 1], [20, 70])
