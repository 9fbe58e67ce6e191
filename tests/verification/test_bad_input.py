import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

from pbie_bayes import InputError, verify

with pm.Model() as MODEL:
    pm.Poisson("y", pm.Gamma("rate", 2, 1, shape=2), observed=[3, 1])
with pm.Model() as PRIOR:
    pm.Gamma("rate", 2, 1, shape=2)
with pm.Model() as MISSPELT:
    pm.Gamma("rat", 2, 1, shape=2)
with pm.Model() as BATCHED:
    waits = pm.Minibatch(np.arange(1.0, 9), batch_size=2)
    pm.Exponential("y", pm.Gamma("rate", 2, 1, shape=2), observed=waits, total_size=8)
with pm.Model(coords={"site": ["a", "b"]}) as LABELLED:
    pm.Poisson("y", pm.Gamma("rate", 2, 1, dims="site"), observed=[3, 1])
with pm.Model(coords={"site": ["b", "a"]}) as TURNED:
    pm.Gamma("rate", [3, 5], 2, dims="site")
RIGHT = stats.gamma([5, 3], scale=0.5)


@pytest.mark.parametrize(
    ("model", "closed_form", "message"),
    [
        (MODEL, {"rte": RIGHT}, "no unknown named 'rte': did you mean 'rate'"),
        (MODEL, MISSPELT, "did you mean 'rate'"),
        (MODEL, {"y": RIGHT}, "no unknown named 'y'"),
        (MODEL, {}, "covers no variable"),
        (
            MODEL,
            {"rate": stats.gamma(5)},
            r"shape \(\) in the closed form, and \(2,\) in the model",
        ),
        (MODEL, {"rate": stats.gamma([np.nan, 3])}, "'rate' is NaN or out of its range"),
        (MODEL, {"rate": stats.gamma}, "its parameters"),
        (MODEL, {"rate": 2.5}, "is a float"),
        (MODEL, {"rate": {"mean": [1, np.nan], "sd": [1, 1]}}, "NaN or infinity for 'rate'"),
        (MODEL, {"rate": {"mean": [1, 1], "var": [1, 1]}}, "must be 'mean' and 'sd'"),
        (MODEL, {"rate": {"mean": [1, 1], "sd": [1, -1]}}, "negative sd"),
        (MODEL, xr.Dataset({"rate": (("sample", "k"), np.ones((50, 2)))}), "'chain' and 'draw'"),
        (BATCHED, {"rate": RIGHT}, "has a Minibatch"),
        (LABELLED, TURNED, "in another order"),
        (MODEL, MODEL, "has data"),
        (MODEL, [RIGHT], "not a list"),
        (PRIOR, {"rate": RIGHT}, "the model has no data"),
        ({"rate": RIGHT}, MODEL, "must be a pm.Model, not a dict"),
    ],
)
def test_one_line_names_the_cause(model, closed_form, message):
    with pytest.raises(InputError, match=message) as raised:
        verify(model, closed_form)
    assert "\n" not in str(raised.value)


def test_the_claim_and_the_tolerance_are_checked():
    with pytest.raises(InputError, match="claim"):
        verify(MODEL, {"rate": RIGHT}, claim="close")
    with pytest.raises(InputError, match="tolerance"):
        verify(MODEL, {"rate": RIGHT}, claim="approximate", tolerance=-1)


def test_nan_in_the_data_is_refused_before_sampling():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("slope") * np.array([1, np.nan]), observed=[0, 1])
    with pytest.raises(InputError, match="check its data for NaN"):
        verify(model, {"slope": {"mean": 0, "sd": 1}})
