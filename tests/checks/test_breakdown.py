import numpy as np
import pytest
from scipy.special import logit

from pbie_bayes import InputError, PBIEClassifier, PublishedPBIEClassifier, datasets
from pbie_bayes.checks.breakdown import break_down, breakdown_table

DATA = datasets.make_pbie_data(80, n_features=4, random_state=0)
ROLES = {"time_column": "time", "expert_column": "expert"}
ROW = DATA.fresh(1, 0).X


def test_it_ends_in_each_models_own_forecast():
    forms = {"published": PublishedPBIEClassifier, "default": PBIEClassifier}
    models = {name: form(**ROLES).fit(DATA.X, DATA.y) for name, form in forms.items()}
    found = break_down(models, ROW)
    lines = breakdown_table(found).set_index("Forecaster")
    for name, model in models.items():
        expected = [model.predict_proba(ROW)[0, 1], *model.predict_interval(ROW)[0]]
        np.testing.assert_allclose(lines.loc[name, ["P_final", "2.5%", "97.5%"]], expected)
    total = found["baseline"] + found["contribution"].sum("feature")
    np.testing.assert_allclose(total, logit(lines["P_final"]))
    assert found["feature"].values.tolist() == ["x1", "x2", "x3", "x4", "expert"]


def test_without_phase_7_there_is_no_range_and_two_rows_are_refused():
    models = {"only": PublishedPBIEClassifier(use_monte_carlo=False, **ROLES).fit(DATA.X, DATA.y)}
    assert "2.5%" not in breakdown_table(break_down(models, ROW))
    with pytest.raises(InputError, match="one row, not of 2"):
        break_down(models, DATA.fresh(2, 0).X)
