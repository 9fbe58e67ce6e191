import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression

import pbie_bayes as pb

ESTIMATORS = {
    "default": pb.PBIEClassifier(time_column="day", expert_column="view"),
    "published": pb.PublishedPBIEClassifier(time_column="day", expert_column="view"),
    "base": pb.TimeDecayLogisticRegression(half_life=None),
    "binning": pb.BinningRegressor(random_state=0),
    "bagged": pb.BaggedBinningRegressor(random_state=0),
}


def fit(name, n=60, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=n)})
    y = X["x"] + rng.normal(size=n)
    if name in ("default", "published"):
        X["ward"] = rng.choice(["east", "wést", None], n)
        X["view"], X["day"] = rng.random(n), pd.date_range("2025-01-01", periods=n, tz="UTC")
    model = clone(ESTIMATORS[name])
    model.fit(X, np.where(y > y.median(), "yes", "no") if is_classifier(model) else y)
    return model, X.drop(columns="day", errors="ignore")


@pytest.mark.parametrize("name", ESTIMATORS)
@settings(derandomize=True, deadline=None, max_examples=4, database=None)
@given(n=st.integers(40, 120), seed=st.integers(0, 1000))
def test_a_reloaded_model_predicts_the_same_to_the_last_digit(tmp_path_factory, name, n, seed):
    model, X = fit(name, n, seed)
    path = tmp_path_factory.getbasetemp() / "estimator.nc"
    pb.save(model, path)
    back = pb.load(path)
    assert back.get_params() == model.get_params()
    np.testing.assert_array_equal(back.predict(X), model.predict(X), strict=True)
    np.testing.assert_array_equal(back.predict_interval(X, 0.8), model.predict_interval(X, 0.8))


def test_a_new_process_loads_every_model(tmp_path):
    expected = {}
    for name in ESTIMATORS:
        model, X = fit(name)
        pb.save(model, tmp_path / f"{name}.nc")
        X.to_parquet(tmp_path / f"{name}.parquet")
        expected[name] = model.predict_interval(X, 0.8)
    script = (
        "import sys, numpy, pbie_bayes as pb\n"
        "for name in sys.argv[1:]:\n"
        "    model, X = pb.load(name + '.nc'), pb.read_table(name + '.parquet')\n"
        "    numpy.save(name, model.predict_interval(X, 0.8))"
    )
    subprocess.run([sys.executable, "-c", script, *ESTIMATORS], cwd=tmp_path, check=True)
    for name, intervals in expected.items():
        np.testing.assert_array_equal(np.load(tmp_path / f"{name}.npy"), intervals)
    assert pb.load(tmp_path / "binning.nc").edges_[[0, -1]].tolist() == [-np.inf, np.inf]


def test_a_model_that_holds_a_foreign_estimator_is_refused(tmp_path):
    with pytest.raises(pb.InputError, match=r"\.estimator: a LogisticRegression .* without pickle"):
        pb.save(pb.BaggedBinningRegressor(LogisticRegression()), tmp_path / "model.nc")
    assert not list(tmp_path.iterdir())
