import numpy as np
import pytest
from matplotlib.figure import Figure

from pbie_bayes import BinningRegressor
from pbie_bayes.checks.intervals import evaluate_intervals
from pbie_bayes.datasets import load_mcycle, make_regression_data
from pbie_bayes.plots import binning, binning_coverage


@pytest.fixture(scope="module")
def result():
    data = make_regression_data("heteroscedastic", 400, random_state=0)
    return evaluate_intervals(BinningRegressor(3), data.X, data.y, quantile=data.quantile)[1]


def draw(plot, result):
    ax = Figure().add_subplot()
    assert plot(result, ax=ax) is ax
    return ax


def drawn(ax, values):
    return any(np.array_equal(line.get_ydata(), values) for line in ax.lines)


@pytest.mark.parametrize(
    ("plot", "group", "variable"),
    [
        (binning.plot_k_selection, "selection", "within_sample"),
        (binning.plot_venn_band, "venn", "ecdf"),
        (binning.plot_p_values, "p_values", "p"),
        (binning.plot_fan, "fan", "oracle_upper"),
        (binning_coverage.plot_coverage, "coverage", "coverage"),
        (binning_coverage.plot_coverage_by_bin, "by_bin", "coverage"),
    ],
)
def test_curves_are_the_results(result, plot, group, variable):
    ax = draw(plot, result)
    assert all(drawn(ax, curve) for curve in np.atleast_2d(result[group][variable]))


def test_the_partition_is_cut_at_its_edges(result):
    _, cuts, _ = draw(binning.plot_partition, result).collections
    assert [cut[0, 0] for cut in cuts.get_segments()] == result["partition"]["upper"][
        :-1
    ].values.tolist()


def test_every_piece_of_every_set_is_drawn(result):
    pieces = draw(binning.plot_sets, result).collections[-1].get_segments()
    assert [piece[1, 1] for piece in pieces] == result["sets"]["upper"].values.tolist()


@pytest.mark.parametrize(
    ("plot", "variable"),
    [(binning_coverage.plot_pit, "pit"), (binning_coverage.plot_p_histogram, "smoothed_p_value")],
)
def test_histograms_count_the_held_out_rows(result, plot, variable):
    first = draw(plot, result).patches[0].get_height()
    assert first == pytest.approx(10 * float((result["held_out"][variable] < 0.1).mean()))


def test_an_infinite_bound_runs_off_the_plot_and_is_marked():
    crash, estimator = load_mcycle(), BinningRegressor(calibration="transductive")
    _, result = evaluate_intervals(
        estimator, crash[["times"]], crash["accel"], confidence_level=0.95
    )
    ax, infinite = draw(binning.plot_fan, result), np.isinf(result["fan"]["upper"].sel(level=0.95))
    assert infinite.any()
    assert (ax.lines[1].get_ydata()[infinite] > ax.get_ylim()[1]).all()
    assert "unbounded" in ax.get_legend_handles_labels()[1]


def test_one_venn_band_is_enlarged_until_it_shows(result):
    (inset,) = draw(binning.plot_venn_band, result).child_axes
    height = 1 / (result["venn"]["count"].max() + 1)
    assert height / np.ptp(inset.get_ylim()) > 0.08


def test_prices_are_written_in_full():
    data = make_regression_data("gamma", 100, random_state=0)
    ax = draw(binning.plot_fan, evaluate_intervals(BinningRegressor(), data.X, 1e6 * data.y)[1])
    ax.figure.draw_without_rendering()
    assert any(label.get_text().endswith(",000,000") for label in ax.get_yticklabels())
    assert ax.yaxis.get_offset_text().get_text() == ""
