import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from pbie_bayes import BaggedBinningRegressor, BinningRegressor, InputError, metrics
from pbie_bayes.checks.intervals import evaluate_intervals
from pbie_bayes.datasets import make_regression_data
from pbie_bayes.report.intervals import verdicts

DATA = make_regression_data("sinusoidal", 400, random_state=0)


@pytest.mark.parametrize("estimator", [BinningRegressor(), BaggedBinningRegressor()])
def test_the_result_holds_what_the_model_gives_on_fresh_rows(estimator):
    fresh = DATA.fresh(500, 0)
    model, result = evaluate_intervals(
        estimator,
        DATA.X,
        DATA.y,
        confidence_level=0.7,
        test=(fresh.X, fresh.y),
        quantile=DATA.quantile,
    )
    held, fan = (result[name].to_dataset().sel(level=0.7) for name in ("held_out", "fan"))
    covered = metrics.coverage(fresh.y, model.predict_interval(fresh.X, 0.7))
    assert held["coverage"] == covered == result["coverage"]["coverage"].sel(level=0.7)
    margins = binomtest(round(500 * covered), 500).proportion_ci()
    assert [held["coverage_low"], held["coverage_high"]] == pytest.approx(margins)
    bins = result["by_bin"]
    assert np.average(bins["coverage"], weights=bins["count"]) == pytest.approx(covered)
    assert (fan["upper"] == model.predict_interval(np.c_[fan["x"]], 0.7)[:, 1]).all()
    assert (fan["oracle_lower"] == DATA.quantile(fan["x"], (1 - 0.7) / 2)).all()
    venn = result["venn"]
    assert ((venn["lower"] <= venn["ecdf"]) & (venn["ecdf"] <= venn["upper"])).all()


def test_cross_validation_exposes_a_model_that_covers_only_its_own_rows():
    overfit = BinningRegressor(n_bins=25, min_bin_size=4, calibration="transductive")
    y = np.random.default_rng(0).normal(size=400)
    model, result = evaluate_intervals(overfit, DATA.X, y, confidence_level=0.8)
    assert sorted(result["held_out"]["y"].values) == sorted(y)
    assert metrics.coverage(y, model.predict_interval(DATA.X, 0.8)) > 0.8
    assert [verdict.label for verdict in verdicts(result)] == ["falls short", "no guarantee"]


def test_infinite_intervals_are_not_called_a_success():
    _, result = evaluate_intervals(BaggedBinningRegressor(), DATA.X[:8], DATA.y[:8])
    assert verdicts(result)[0].label == "unbounded"


@pytest.mark.parametrize("estimator", [BinningRegressor(), BaggedBinningRegressor(cv=3)])
def test_several_features_are_shown_along_the_prediction(estimator):
    X = pd.DataFrame({"a": DATA.x, "b": np.sin(2 * DATA.x)})
    _, result = evaluate_intervals(estimator, X, pd.Series(DATA.y, name="depth"))
    assert result.attrs["x_label"] == "predicted depth"
    assert np.corrcoef(result["data"]["x"], result["data"]["y"])[0, 1] > 0.85


def test_other_estimators_are_refused():
    with pytest.raises(InputError, match="BinningRegressor"):
        evaluate_intervals("bagged", DATA.X, DATA.y)
