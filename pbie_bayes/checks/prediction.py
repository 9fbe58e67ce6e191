"""Apply a fitted forecaster or interval model to a table of new rows."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import get_tags

from pbie_bayes.inputs.columns import find_column, label_key
from pbie_bayes.inputs.errors import InputError, counted, listing, quote
from pbie_bayes.inputs.values import as_level
from pbie_bayes.results.tree import new_result


def predict_table(model: Any, table: pd.DataFrame, level: float | None = None) -> pd.DataFrame:
    """For each row, `probability` (of a forecaster) or `prediction`, then `lower` and `upper`.

    Columns are matched by name, in any order and among any others. The level is 0.95 for a
    probability and 0.9 for a response unless given; `attrs` holds it, and any `notes`.
    """
    if not hasattr(model, "predict_interval"):
        raise InputError(f"This needs a fitted model (model.nc), not a {type(model).__name__}.")
    if not hasattr(model, "n_features_in_"):
        raise InputError(f"This {type(model).__name__} has not been fitted.")
    level = as_level((0.9 if is_regressor(model) else 0.95) if level is None else level)
    notes = list(table.attrs.get("notes", []))
    if is_classifier(model):
        name = "probability"
        values = np.c_[model.predict_proba(table)[:, 1], model.predict_interval(table, level)]
    else:
        name, rows = "prediction", _model_columns(model, table)
        known = (rows.notna().all(axis=1) | get_tags(model).input_tags.allow_nan).to_numpy()
        X = rows[known] if hasattr(model, "feature_names_in_") else rows[known].to_numpy()
        if not known.any():
            raise InputError(f"No row has a value for {listing(rows.columns)}.")
        values = np.full((len(rows), 3), np.nan)
        values[known] = np.c_[model.predict(X), model.predict_interval(X, level)]
        if unknown := int((~known).sum()):
            lacking = listing(rows.columns[rows.isna().any()])
            notes.append(f"No prediction for {counted(unknown, 'row')} with no {lacking}.")
    predictions = pd.DataFrame(values, table.index, [name, "lower", "upper"])
    predictions.attrs = {"level": level, "notes": notes}
    return predictions


def beside(table: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    """The input's columns, then the predictions. An input column with one of their names stays."""
    taken, renamed = {*table.columns, *predictions.columns}, {}
    for name in table.columns:
        if label_key(name) in predictions.columns:
            renamed[name] = f"{name}_input"
            while renamed[name] in taken:
                renamed[name] += "_input"
    joined = pd.concat([table.rename(columns=renamed), predictions], axis=1)
    notes = [f"Kept the input's {listing(renamed)} as {listing(renamed.values())}."] * bool(renamed)
    joined.attrs = predictions.attrs | {"notes": predictions.attrs.get("notes", []) + notes}
    return joined


def prediction_result(model: Any, predictions: pd.DataFrame, source: str) -> xr.DataTree:
    """A result of kind "prediction", from a table that ends with the three predicted columns."""
    rows, level = predictions.iloc[:, -3:].rename_axis("obs"), predictions.attrs["level"]
    values = rows.iloc[:, 0].dropna()
    what = f"probability of {quote(model.classes_[1])}" if is_classifier(model) else "prediction"
    settings = {"estimator": type(model).__name__, "source": source, **predictions.attrs}
    result = new_result("prediction", {"predictions": rows.to_xarray()}, settings)
    result.attrs["summary"] = (
        f"Over {counted(len(values), 'row')}, the {what} runs from {values.min():.4g} to "
        f"{values.max():.4g}. The {100 * level:g}% intervals have a median width of "
        f"{(rows['upper'] - rows['lower']).median():.4g}."
    )
    return result


def _model_columns(model: Any, table: pd.DataFrame) -> pd.DataFrame:
    names = getattr(model, "feature_names_in_", None)
    if names is not None:
        return table.iloc[:, [find_column(table.columns, n) for n in names]].set_axis(names, axis=1)
    if table.shape[1] != model.n_features_in_:
        raise InputError(
            "The model was fitted on an array with no column names, so the table needs exactly "
            f"its {counted(model.n_features_in_, 'column')}, not {table.shape[1]}."
        )
    return table
