import numpy as np
import pytest
from matplotlib.figure import Figure

from pbie_bayes import InputError, PublishedPBIEClassifier, datasets
from pbie_bayes.checks.evaluation import evaluate_forecaster
from pbie_bayes.plots.calibration import plot_optimal_reliability, plot_reliability
from pbie_bayes.plots.forecast import plot_coefficients, plot_scenario_weights, plot_trust


@pytest.fixture(scope="module")
def result():
    data = datasets.make_pbie_data(120, random_state=0)
    estimator = PublishedPBIEClassifier(time_column="time", expert_column="expert")
    return evaluate_forecaster(estimator, data.X, data.y)[1]


def draw(plot, result, **options):
    ax = Figure().add_subplot()
    assert plot(result, ax=ax, **options) is ax
    return ax


def test_the_diagrams_have_one_point_for_each_filled_bin(result):
    group = result["calibration"]
    points = draw(plot_reliability, result, forecaster="expert alone").collections[-1].get_offsets()
    frequency = group["reliability"]["frequency"].sel(forecaster="expert alone").dropna("bin")
    np.testing.assert_array_equal(points[:, 1], frequency)
    points = draw(plot_optimal_reliability, group).lines[-1].get_ydata()
    np.testing.assert_array_equal(points, group["optimal"]["frequency"])


def test_the_largest_coefficient_is_on_top(result):
    labels = draw(plot_coefficients, result, most=3).get_yticklabels()
    largest = result["coefficients"]["mean"].to_series().abs().nlargest(3)
    assert [label.get_text() for label in labels[::-1]] == largest.index.tolist()


def test_weights_and_trust_are_drawn_as_stored(result):
    widths = [bar.get_width() for bar in draw(plot_scenario_weights, result).patches]
    np.testing.assert_array_equal(widths[::-1], result["scenarios"]["weight"])
    trust = draw(plot_trust, result).lines[0].get_ydata()
    np.testing.assert_array_equal(trust, result["trust"]["trust"])
    with pytest.raises(InputError, match="no expert"):
        plot_trust(result.drop_nodes("trust"))
