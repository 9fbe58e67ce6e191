"""A stored model's prediction for a row depends on that row alone, however it arrives."""

import functools

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import is_classifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import pbie_bayes as pb

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "dose": RNG.uniform(1, 9, 80).round(3),
        "tax": pd.Categorical(RNG.choice(["5%", "10%", "exempt"], 80)),
        "seen": pd.Timestamp("2025-01-01") + pd.to_timedelta(RNG.integers(0, 99, 80), "D"),
        "stay": pd.to_timedelta(RNG.integers(1, 99, 80), "h"),
        "view": RNG.integers(1, 99, 80),
    }
)
Y = X["dose"] + 3 * (X["tax"] == "5%") + RNG.normal(size=80)
ESTIMATORS = {
    "default": lambda: pb.PBIEClassifier(expert_column="view"),
    "published": lambda: pb.PublishedPBIEClassifier(expert_column="view"),
    "binning": lambda: pb.BinningRegressor(random_state=0),
    "bagged": lambda: pb.BaggedBinningRegressor(random_state=0),
}
FORMS = [
    lambda rows, model: rows,
    lambda rows, model: pl.from_pandas(rows),
    lambda rows, model: pa.Table.from_pandas(rows, preserve_index=False),
    lambda rows, model: pb.read_table(rows.to_csv(index=False).encode()),
    lambda rows, model: pb.read_table(rows.to_csv(index=False).encode(), like=model),
    lambda rows, model: pb.read_table(rows.to_parquet(), "rows.parquet", like=model),
]


def point(model, rows):
    return model.predict_proba(rows)[:, 1] if is_classifier(model) else model.predict(rows)


@functools.cache
def fitted(name):
    model = ESTIMATORS[name]()
    model.fit(X, Y > Y.median() if is_classifier(model) else Y)  # noqa: SIM300
    return type(model).from_state(model.to_state()), point(model, X)


@pytest.mark.parametrize("name", ESTIMATORS)
@settings(derandomize=True, deadline=None, max_examples=20, database=None)
@given(
    rows=st.lists(st.integers(0, len(X) - 1), min_size=1, max_size=4),
    columns=st.permutations(list(X)),
    form=st.sampled_from(FORMS),
)
def test_any_subset_order_container_or_file_gives_the_same_numbers(name, rows, columns, form):
    model, expected = fitted(name)
    found = point(model, form(X.loc[rows, columns], model))
    np.testing.assert_allclose(found, expected[rows], rtol=1e-9)


def test_a_users_regressor_gets_a_polars_category_as_it_gets_a_pandas_one():
    labels = make_column_selector(dtype_include="category")
    encode = make_column_transformer((OneHotEncoder(), labels), remainder="passthrough")
    model = pb.BaggedBinningRegressor(make_pipeline(encode, Ridge()), random_state=0)
    tables = X[["dose", "tax"]], pl.from_pandas(X[["dose", "tax"]])
    np.testing.assert_allclose(*(model.fit(table, Y).predict(table) for table in tables))
