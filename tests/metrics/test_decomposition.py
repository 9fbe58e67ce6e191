import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression

from pbie_bayes.metrics import brier_decomposition, isotonic_decomposition


def test_calibration_is_not_blamed_for_everything():
    assert isotonic_decomposition([1, 0], [0.2, 0.4]) == pytest.approx((0.4, 0.15, 0, 0.25))


def test_isotonic_terms_match_scikit_learns_fit_with_ties_and_weights():
    rng = np.random.default_rng(0)
    p, w = rng.random(300).round(1), rng.random(300)
    y = rng.random(300) < p**2
    fitted = IsotonicRegression().fit(p, y, sample_weight=w).predict(p)
    terms = isotonic_decomposition(y, p, sample_weight=w)
    recalibrated = np.average((fitted - y) ** 2, weights=w)
    assert terms.brier - terms.miscalibration == pytest.approx(recalibrated)
    assert terms.uncertainty - terms.discrimination == pytest.approx(recalibrated)


def test_known_truth_terms_add_up_only_with_the_cross_term():
    rng = np.random.default_rng(0)
    p, truth = rng.random((2, 10_000))
    y = rng.random(10_000) < truth
    terms = brier_decomposition(y, p, truth)
    assert terms.brier == pytest.approx(sum(terms[1:]), abs=1e-12)
    assert (terms.calibration, terms.refinement) == pytest.approx((1 / 6, 1 / 6), abs=0.008)
    assert 1e-6 < abs(terms.cross) < 4 * np.sqrt(1 / 18 / 10_000)
