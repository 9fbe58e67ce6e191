import pytest

from pbie_bayes import BaggedBinningRegressor, BinningRegressor, InputError, datasets
from pbie_bayes.checks.intervals import evaluate_intervals, evaluate_levels


@pytest.mark.parametrize("kind", [BinningRegressor, BaggedBinningRegressor])
def test_a_level_needs_no_refit_and_gives_what_a_refit_would(kind, monkeypatch):
    data = datasets.make_regression_data(n=200, random_state=0)
    expected = evaluate_intervals(kind(), data.X, data.y, confidence_level=0.7)[1]
    result_at = evaluate_levels(kind(), data.X, data.y, [0.6, 0.7])[1]
    monkeypatch.setattr(kind, "fit", lambda *_: pytest.fail("it fitted again"))
    assert not result_at(0.6).equals(expected)
    assert result_at(0.7).equals(expected)
    with pytest.raises(InputError, match="must be one of"):
        result_at(0.65)
