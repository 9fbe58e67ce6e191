import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from pbie_bayes import InputError, PBIEClassifier, TimeDecayLogisticRegression, backtest
from pbie_bayes.datasets import make_pbie_data

DATA = make_pbie_data(200, n_features=3, expert=None, random_state=0)
X = DATA.X.assign(time=DATA.X["time"] // 20).sample(frac=1, random_state=0)
Y = DATA.y[X.index]
TIME = X["time"].to_numpy()


def test_each_block_is_a_fresh_fit_on_strictly_earlier_rows():
    model = TimeDecayLogisticRegression(half_life=3, time_column="time")
    result = backtest(model, X, Y, n_origins=6)
    assert sorted(result.obs) == sorted(np.flatnonzero(result.time.min().item() <= TIME))
    for _, block in result.groupby("origin"):
        past = block.time.min().item() > TIME
        expected = model.fit(X[past], Y[past]).predict_proba(X.iloc[block.obs])[:, 1]
        np.testing.assert_allclose(block.probability, expected)
    assert result.brier == pytest.approx(np.mean((result.probability - Y[result.obs]) ** 2))


def test_outcomes_from_a_time_on_cannot_reach_forecasts_up_to_that_time():
    model = PBIEClassifier(time_column="time")
    honest, altered = (backtest(model, X, y, n_origins=8) for y in (Y, Y ^ (TIME >= 10)))
    same = (honest.probability == altered.probability).values
    assert same[honest.time <= 10].all()
    assert not same[honest.time > 13].any()


def test_a_plain_classifier_is_not_shown_the_time():
    result = backtest(LogisticRegression(), X, Y, time_column="time", n_origins=1)
    past, features = result.time.min().item() > TIME, X.drop(columns="time")
    model = LogisticRegression().fit(features[past], Y[past])
    np.testing.assert_allclose(result.probability, model.predict_proba(features)[result.obs, 1])


def test_the_first_origin_waits_for_both_outcomes():
    y = np.where(TIME < 9, 0, Y)
    assert backtest(PBIEClassifier(time_column="time"), X, y, n_origins=2).time.min() == 10


def test_one_time_stamp_leaves_nothing_to_test():
    with pytest.raises(InputError, match="nothing is left to test"):
        backtest(PBIEClassifier(time_column="time"), X.assign(time=1), Y)
