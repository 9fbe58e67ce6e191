"""Data with a known truth, and three small real tables."""

from pbie_bayes.datasets.examples import (
    example_path,
    load_faithful,
    load_mcycle,
    load_support,
)
from pbie_bayes.datasets.experts import EXPERTS
from pbie_bayes.datasets.forecasting import (
    DRIFTS,
    REGIMES,
    PBIEData,
    make_pbie_data,
    make_regime,
)
from pbie_bayes.datasets.regression import GENERATORS, RegressionData, make_regression_data

__all__ = [
    "DRIFTS",
    "EXPERTS",
    "GENERATORS",
    "REGIMES",
    "PBIEData",
    "RegressionData",
    "example_path",
    "load_faithful",
    "load_mcycle",
    "load_support",
    "make_pbie_data",
    "make_regime",
    "make_regression_data",
]
