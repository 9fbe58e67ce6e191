import pytest

from pbie_bayes.inputs.columns import find_column
from pbie_bayes.inputs.errors import InputError

COLUMNS = ["age", "Age", " Expert view", "outcome"]


@pytest.mark.parametrize(("name", "position"), [("Age", 1), ("expert_view", 2), (0, 0), (-1, 3)])
def test_a_column_is_found(name, position):
    assert find_column(COLUMNS, name) == position


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("outcmoe", "Did you mean 'outcome'"),
        ("zzz", "The columns are 'age'"),
        ("AGE", "More than one"),
        (4, "there are 4 columns"),
    ],
)
def test_a_miss_says_what_there_is(name, message):
    with pytest.raises(InputError, match=message):
        find_column(COLUMNS, name)
