import numpy as np
import pytest
from scipy import stats

from pbie_bayes.datasets import GENERATORS, make_regression_data
from pbie_bayes.inputs.errors import InputError


@pytest.mark.parametrize("name", GENERATORS)
def test_samples_fall_below_the_true_quantiles_as_often_as_they_should(name):
    data = make_regression_data(name, 20_000, (-2, 3), 0)
    levels = np.array([0, 0.05, 0.3, 0.5, 0.8, 0.99, 1])
    below = (data.y[:, None] <= data.quantile(data.X, levels)).mean(axis=0)
    assert (abs(below - levels) <= 4 * np.sqrt(levels * (1 - levels) / 20_000)).all()


def test_the_heteroscedastic_generator_is_the_specifications():
    quantile = make_regression_data("heteroscedastic").quantile
    assert quantile(2, 0.9) == pytest.approx(stats.norm(2, 0.9).ppf(0.9))


def test_a_function_draws_afresh_for_each_row():
    data = make_regression_data(
        lambda x, rng: x + rng.normal() if x > 0 else 0, 500, (1, 2), 0, quantile=lambda x, p: x + p
    )
    assert (data.y - data.x).std() == pytest.approx(1, abs=0.15)
    assert data.quantile([1, 2], 0.5).tolist() == [1.5, 2.5]
    assert not np.isin(data.fresh(500, 0).x, data.x).any()


@pytest.mark.parametrize("value", [None, np.nan, "1", [1, 2]])
def test_a_function_must_return_a_number(value):
    with pytest.raises(InputError, match="one finite number"):
        make_regression_data(lambda x, rng: value, 2)


def test_bad_settings_are_named():
    with pytest.raises(InputError, match="'bimodal'"):
        make_regression_data("bimodel")
    with pytest.raises(InputError, match="low to high"):
        make_regression_data(x_range=(1, 1))
