import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, KFold

from pbie_bayes.inputs import InputError
from pbie_bayes.inputs.repeats import repeated_rows
from pbie_bayes.inputs.splits import held_out_splits


def tables(rng, n=300):
    """Independent rows, many of them equal by chance."""
    x, few, noise = rng.normal(size=(n, 3)), rng.integers(5, size=(n, 1)), rng.normal(size=n)
    many, coin = rng.integers(40, size=(n, 1)), rng.random(n)
    return {
        "continuous": (x, noise),
        "coin flips": (x, coin < 0.5),
        "one feature, coin flips": (x[:, :1], coin < 0.5),
        "rare events": (x, coin < 0.05),
        "discrete x": (few, few[:, 0] + noise),
        "counts": (few, rng.poisson(0.2 + few[:, 0])),
        "steep and rounded": (many, np.round(10 * many[:, 0] + noise)),
        "discrete x, rare events": (many, coin < 0.03),
        "discrete x, strong signal": (many, coin < np.where(many[:, 0] < 20, 0.08, 0.92)),
        "covariates of a site": (x[many[:, 0]], coin < 0.5),
        "binary features": (rng.integers(2, size=(n, 8)), coin < 0.5),
        "an atom": (x * (coin < 0.6)[:, None], noise * (coin < 0.6)),
    }


@pytest.mark.parametrize("name", tables(np.random.default_rng(0)))
def test_copies_are_found_and_chance_ties_are_not(name):
    for seed in range(5):
        X, y = tables(np.random.default_rng(seed))[name]
        assert repeated_rows(X, y).tolist() == list(range(300))
        if name != "an atom":
            sizes = np.bincount(repeated_rows(np.tile(X, (3, 1)), np.tile(y, 3)))
            assert sizes.tolist() == [3] * 300


@pytest.mark.parametrize("name", ["continuous", "one feature, coin flips", "discrete x"])
def test_a_resampled_table_has_its_source_rows_as_units(name):
    rng = np.random.default_rng(0)
    (X, y), source = tables(rng)[name], rng.integers(300, size=300)
    units = repeated_rows(pd.DataFrame(X[source]).assign(word="a"), y[source])
    assert np.array_equal(units[:, None] == units, source[:, None] == source)


@pytest.mark.parametrize("cv", [5, KFold(5, shuffle=True, random_state=0)])
def test_no_test_row_has_a_copy_in_training(cv):
    X, y = tables(np.random.default_rng(0))["continuous"]
    splits = held_out_splits(np.tile(X, (2, 1)), np.tile(y, 2), cv=cv)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(600))
    assert not any(set(train % 300) & set(test % 300) for train, test in splits)


def test_groups_strata_and_time():
    X, y = tables(np.random.default_rng(0))["rare events"]
    groups, time = np.arange(300) % 17, np.arange(300.0)[::-1] // 4
    for cv in (5, GroupKFold(3)):
        splits = held_out_splits(X, y, groups=groups, cv=cv)
        assert splits.target == "new groups"
        assert not any(set(groups[train]) & set(groups[test]) for train, test in splits)
    assert np.ptp([y[test].sum() for _, test in held_out_splits(X, y, strata=y)]) <= 1
    forward = held_out_splits(X, y, time=time)
    assert len(forward) == 5
    assert all(time[train].max() < time[test].min() for train, test in forward)
    assert not held_out_splits(X, y, time=0 * time)
    with pytest.raises(InputError, match="group_column"):
        held_out_splits(X, y, cv=GroupKFold(3))
