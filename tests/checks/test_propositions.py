import subprocess
import sys

import numpy as np
import pytest

from pbie_bayes import (
    PBIEClassifier,
    PublishedPBIEClassifier,
    TimeDecayLogisticRegression,
    check_propositions,
    datasets,
)


def verdicts(estimator, *table, **options):
    found = check_propositions(estimator, *table, posterior=False, **options)
    return found["verdict"].values.tolist()


@pytest.fixture(scope="module")
def published():
    return check_propositions(PublishedPBIEClassifier())


def test_the_published_p2_and_p3_are_refuted_on_both_sides(published):
    for side in ("verdict", "posterior_verdict"):
        assert published[side].values.tolist() == ["holds", "refuted", "refuted"]
    assert (
        published["p2_base_distance"][-1] < published["p2_limit"][-1] < published["p2_distance"][-1]
    )


def test_the_counterexample_to_p3_stands_up_by_hand(published):
    case, trust = published["p3_case"].to_series(), 1 - published["ece"].values
    strength = case["kappa"] * trust
    psi_post = (case["successes"] + case["mu"] * strength) / (case["evidence"] + strength)
    distance = abs(0.8 * case["psi_scen"] + 0.2 * psi_post - case["psi_adj"])
    np.testing.assert_allclose(published["p3_distance"], distance)
    assert distance[-1] > distance[0] + 0.001


@pytest.mark.parametrize("seed", range(3))
def test_all_three_hold_for_the_default(seed):
    assert verdicts(PBIEClassifier(), random_state=seed) == ["holds"] * 3


def test_they_hold_for_the_base_learner_and_with_scenarios_that_name_columns():
    data = datasets.make_pbie_data(80, n_features=3, random_state=0)
    X = data.X.rename(columns={"x1": "age"})
    own = PBIEClassifier(time_column="time", expert_column="expert", scenarios={"aged": ["age"]})
    assert verdicts(own, X, data.y) == ["holds"] * 3
    assert verdicts(TimeDecayLogisticRegression()) == ["holds"] * 3


def test_the_verdict_follows_the_equations_and_not_the_class():
    assert verdicts(PublishedPBIEClassifier(alpha_s=1, scenarios="scaled")) == ["holds"] * 3


@pytest.mark.parametrize(
    ("fault", "refuted"),
    [
        (lambda p, parts: 1.001 * p, "P1"),
        (lambda p, parts: 0.05 + 0.9 * p + 0 * parts["ece"], "P2"),
        (lambda p, parts: p + parts["ece"] * p * (1 - p) / (1 + parts["evidence"]), "P3"),
    ],
)
def test_a_planted_fault_in_the_default_is_found(fault, refuted):
    class Faulty(PBIEClassifier):
        def _synthesis(self, parts):
            update = super()._synthesis(parts)
            return update | {"p_final": fault(update["p_final"], parts)}

    found = check_propositions(Faulty(), posterior=False)
    assert found["verdict"].sel(proposition=refuted) == "refuted"


def test_the_closed_form_search_loads_no_pymc():
    code = "import sys; from pbie_bayes import check_propositions; assert 'pymc' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
