import numpy as np
import pandas as pd
import pytest

from pbie_bayes import InputError
from pbie_bayes.inputs.design import MAX_LEVELS, Design


def test_numbers_gaps_and_categories_by_hand():
    table = pd.DataFrame({"dose": [1, 3, None, None], "ward": ["A", "a ", "B", "B"], "flat": 0.1})
    design = Design.learn(table)
    assert design.names == ["dose", "flat", "dose is missing", "ward = a", "ward = b"]
    assert design.source.tolist() == [0, 2, 0, 1, 1]
    new = pd.DataFrame({"dose": [4, None], "ward": ["b", "new"], "flat": 9})
    np.testing.assert_allclose(design.transform(new), [[2, 0, -1, -1, 1], [0, 0, 1, -1, -1]])


def test_even_indicators_put_any_two_values_a_distance_of_two_apart():
    table = pd.DataFrame({"rare": [5] + [0] * 9, "kind": [*"aabbbbbbbb"]})
    _, features = Design.learn_and_transform(table, even_indicators=True)
    gap = features[0] - features[-1]
    assert (gap[0], np.linalg.norm(gap[1:])) == pytest.approx((2, 2))


def test_numbers_and_dates_written_as_text_are_numbers():
    table = pd.DataFrame(
        {"share": ["10%", "n/a", "30%"], "day": ["2024-01-01", "2024-01-03", None]}
    )
    np.testing.assert_allclose(
        Design.learn(table).transform(table)[:, :2], [[-1, -1], [0, 1], [1, 0]]
    )


def test_a_column_that_was_empty_is_ignored_whatever_it_holds_later():
    design = Design.learn(pd.DataFrame({"note": [np.nan] * 3}))
    assert not design.transform(pd.DataFrame({"note": ["late", 4]})).any()


def test_identifiers_never_become_many_features():
    table = pd.DataFrame(
        {"id": [f"p{i}" for i in range(400)], "pair": [f"q{i // 2}" for i in range(400)]}
    )
    assert Design.learn(table).source.tolist() == [1] * MAX_LEVELS


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (pd.DataFrame({"age": ["31", "40", "old", "52"]}), "'old'.*not a number"),
        (pd.DataFrame({"age": [1, np.inf]}), "'age' holds infinity"),
        (np.zeros((2, 2001)), "2,001 features and the limit is 2,000"),
    ],
)
def test_bad_tables_are_refused(table, cause):
    with pytest.raises(InputError, match=cause):
        Design.learn(table)
