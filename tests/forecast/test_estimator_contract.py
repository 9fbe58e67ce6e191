"""What holds for all three classifiers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from pbie_bayes import (
    InputError,
    PBIEClassifier,
    PublishedPBIEClassifier,
    TimeDecayLogisticRegression,
    load,
    save,
)
from pbie_bayes.datasets import make_pbie_data
from pbie_bayes.forecast import LeakWarning

DATA = make_pbie_data(120, n_features=4, random_state=0)
NEW = DATA.fresh(30, 1).X
ROLES = {"time_column": "time", "expert_column": "expert"}
DECAYED = {
    "published": lambda: PublishedPBIEClassifier(gamma=0.01, **ROLES),
    "default": lambda: PBIEClassifier(half_life=70, **ROLES),
    "base": lambda: TimeDecayLogisticRegression(half_life=70, time_column="time"),
}


@pytest.fixture(params=DECAYED)
def model(request):
    return DECAYED[request.param]()


@parametrize_with_checks(
    [PBIEClassifier(), PublishedPBIEClassifier(), TimeDecayLogisticRegression()]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_row_of_weight_zero_moves_nothing(model):
    before = model.fit(DATA.X, DATA.y).predict_proba(NEW)
    coef = model.coef_
    ancient = DATA.X.iloc[:1].assign(time=-1e6, x1=50.0)
    model.fit(pd.concat([ancient, DATA.X]), np.r_[1, DATA.y])
    assert model.n_rows_ == 121
    np.testing.assert_allclose(model.coef_, coef, atol=1e-12)
    np.testing.assert_allclose(model.predict_proba(NEW), before, atol=1e-12)


def test_one_row_gives_one_forecast(model):
    model.fit(DATA.X[:6], [0, 1, 0, 1, 1, 0])
    assert model.predict_proba(NEW[:1]).shape == model.predict_interval(NEW[:1]).shape == (1, 2)


def test_forecasting_the_past_names_the_leak(model):
    model.fit(DATA.X, DATA.y)
    with pytest.warns(LeakWarning, match="leak.*backtest"):
        model.predict_proba(NEW.assign(time=-1))


def test_columns_are_matched_by_name_and_time_is_optional(model):
    expected = model.fit(DATA.X, DATA.y).predict_proba(NEW)
    shuffled = NEW[NEW.columns[::-1]].drop(columns="time").rename(columns=str.upper).assign(note="")
    np.testing.assert_allclose(model.predict_proba(shuffled), expected)
    np.testing.assert_allclose(model.predict_proba(NEW.assign(time=None)), expected)
    with pytest.raises(InputError, match="No column named 'x2'"):
        model.predict_proba(NEW.drop(columns="x2"))


def test_dates_in_any_zone_count_in_days(model):
    expected = model.fit(DATA.X, DATA.y).coef_
    dates = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(DATA.X["time"], "D")
    model.fit(DATA.X.assign(time=dates.dt.tz_convert("America/New_York")), DATA.y)
    np.testing.assert_allclose(model.coef_, expected, atol=1e-7)
    with pytest.raises(InputError, match="held dates in training"):
        model.predict_proba(NEW)


def test_a_saved_model_forecasts_the_same(model, tmp_path):
    model.fit(DATA.X, np.where(DATA.y, "yes", "no"))
    save(model, tmp_path / "model.nc")
    again = load(tmp_path / "model.nc")
    assert again.get_params() == model.get_params()
    for method in ("predict", "predict_proba", "predict_interval"):
        np.testing.assert_array_equal(getattr(again, method)(NEW), getattr(model, method)(NEW))


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (np.ones(120), "one class"),
        (np.arange(120) % 3, "Only binary.*3 values"),
        (np.r_[np.nan, DATA.y[1:]], "missing"),
        (DATA.y[1:], "120 rows and y has 119"),
    ],
)
def test_a_bad_outcome_is_named_and_leaves_no_model(model, y, cause):
    model.fit(DATA.X, DATA.y)
    with pytest.raises(InputError, match=cause):
        model.fit(DATA.X, y)
    with pytest.raises(NotFittedError):
        model.predict_proba(NEW)


def test_roles_by_position_survive_cross_validation():
    by_name = PBIEClassifier(None, expert_column="expert")
    by_position = PBIEClassifier(None, expert_column=-1)
    np.testing.assert_allclose(
        cross_val_score(by_name, DATA.X, DATA.y, scoring="neg_brier_score"),
        cross_val_score(by_position, DATA.X.to_numpy(), DATA.y, scoring="neg_brier_score"),
    )


@settings(max_examples=40)
@given(
    seed=st.integers(0, 10_000),
    n=st.sampled_from([3, 8, 60]),
    d=st.sampled_from([1, 4, 15]),
    name=st.sampled_from(sorted(DECAYED)),
)
def test_forecasts_are_probabilities_and_swap_with_the_labels(seed, n, d, name):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_t(2, (n, d))).add_prefix("x")
    X["time"], X["expert"] = rng.integers(0, 99, n), rng.choice([0, 0.45, 0.55, 1], n)
    y = np.r_[0, 1, rng.integers(0, 2, n - 2)]
    new = X.drop(columns="time")
    model = DECAYED[name]().fit(X, y)
    p, bounds = model.predict_proba(new)[:, 1], model.predict_interval(new)
    assert ((p >= 0) & (p <= 1)).all()
    assert ((bounds[:, 0] >= 0) & (bounds[:, 0] <= bounds[:, 1]) & (bounds[:, 1] <= 1)).all()
    X["expert"] = new["expert"] = 1 - X["expert"]
    mirrored = DECAYED[name]().fit(X, 1 - y).predict_proba(new)[:, 0]
    np.testing.assert_allclose(mirrored, p, atol=1e-3)
