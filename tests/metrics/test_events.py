import numpy as np
import pandas as pd
import pytest

from pbie_bayes import InputError, metrics

FUNCTIONS = [
    metrics.brier_score,
    metrics.log_loss,
    metrics.auroc,
    metrics.expected_calibration_error,
    metrics.tail_calibration_error,
    metrics.calibration_floor,
    metrics.isotonic_decomposition,
    metrics.reliability_table,
    metrics.score_forecasts,
]
P = [0.9, 0.1, 0.6, 0.7]


def same(first, second):
    assert repr(first) == repr(second)


@pytest.mark.parametrize("score", FUNCTIONS)
def test_the_event_is_named_or_evident(score):
    right = score([1, 0, 1, 0], P)
    same(score(["event", "none", "event", "none"], P, positive="event"), right)
    same(score(["H", "D", "H", "A"], P, positive="H"), right)
    same(score([0, 1, 0, 1], P, positive=0), right)
    same(score(["Yes", "no", "yes", "No"], P), right)
    with pytest.raises(InputError, match=r"'event', 'none'.*positive="):
        score(["event", "none", "event", "none"], P)


def test_a_batch_with_one_label_is_scored_by_the_named_event():
    assert metrics.brier_score(["event", "none"], P[:2], positive="event") == pytest.approx(0.01)
    assert metrics.brier_score(["event"], [0.9], positive="event") == pytest.approx(0.01)
    assert metrics.brier_score(["none"], [0.9], positive="event") == pytest.approx(0.81)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("container", [np.asarray, pd.Series])
def test_narrow_floats_fall_in_the_bins_of_their_decimals(dtype, container):
    p = np.repeat([0.2, 0.6, 0.7, 0.8], 10)
    y = np.concatenate([np.arange(10) < k for k in (5, 9, 4, 1)])
    narrow = container(p.astype(dtype))
    assert metrics.expected_calibration_error(y[10:30], narrow[10:30]) == pytest.approx(0.3)
    same(metrics.score_forecasts(y, narrow), metrics.score_forecasts(y, p))
