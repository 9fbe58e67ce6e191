from itertools import product

import numpy as np
import pytest

from pbie_bayes.metrics import (
    calibration_floor,
    expected_calibration_error,
    tail_calibration_error,
)


def test_a_forecast_of_one_shares_the_last_bin():
    assert expected_calibration_error([0, 1, 0], [0, 0.6, 1], n_bins=2) == pytest.approx(0.2)


def test_the_forecast_is_of_the_event_not_of_the_likelier_label():
    assert expected_calibration_error([1, 1], [0.4, 0.6], n_bins=2) == pytest.approx(0.5)


@pytest.mark.parametrize("n_bins", [3, 10, 100])
def test_an_edge_belongs_to_the_bin_below_it(n_bins):
    for k in range(1, n_bins):
        p = np.array([k, k - 0.5]) / n_bins
        together = abs(1 - p.sum()) / 2
        assert expected_calibration_error([1, 0], p, n_bins) == pytest.approx(together)


def test_tail_error_leaves_out_the_middle():
    y, p = [0, 1, 1, 0, 1], [0.1, 0.2, 0.5, 0.8, 0.95]
    assert tail_calibration_error(y, p) == pytest.approx((0.1 + 0.05) / 2)
    assert np.isnan(tail_calibration_error([1], [0.5]))
    assert np.isnan(calibration_floor([1], [0.5], tails=True))


def test_the_floor_is_the_mean_over_every_outcome():
    p = np.array([0, 0.25, 0.25, 0.25, 0.5, 0.5, 0.93, 0.93])
    mean = sum(
        np.where(y, p, 1 - p).prod() * expected_calibration_error(y, p)
        for y in product([0, 1], repeat=len(p))
    )
    assert calibration_floor(np.ones(8), p) == pytest.approx(mean)
    assert calibration_floor([0, 1], [0, 1]) == 0


@pytest.mark.parametrize(("n", "shape", "weighted"), [(40, 0.3, 0), (40, 2, 1), (1000, 0.3, 1)])
def test_the_floor_is_close_to_a_simulation(n, shape, weighted):
    rng = np.random.default_rng(0)
    p, w = rng.beta(shape, shape, n), rng.exponential(size=n) if weighted else None
    draws = [expected_calibration_error(rng.random(n) < p, p, sample_weight=w) for _ in range(1500)]
    slack = 0.03 * np.mean(draws) + 3 * np.std(draws) / np.sqrt(1500)
    assert abs(calibration_floor(p > 0.5, p, sample_weight=w) - np.mean(draws)) < slack
