import numpy as np
import pandas as pd
import pytest

from pbie_bayes.inputs.errors import InputError
from pbie_bayes.studies import from_generator, from_table, simulated

TABLE = pd.DataFrame({"row": np.arange(300), "day": np.arange(300)[::-1] // 7})
OUTCOME = np.where(np.arange(300) % 4 == 0, "yes", "no")


def samples(split):
    return [split.train, *split.scored.values()]


@pytest.mark.parametrize("drift", [None, "jump"])
def test_simulated_samples_share_no_row_and_are_scored_on_the_last_day(drift):
    train, test, fresh = samples(simulated("low", drift=drift, n_fresh=500)(0))
    assert [len(s.y) for s in (train, test, fresh)] == [160, 40, 500]
    values = np.concatenate(
        [s.X.filter(like="x").drop(columns="expert") for s in (train, test, fresh)]
    )
    assert len(np.unique(values)) == values.size
    assert test.X["time"].min() == fresh.X["time"].min() >= train.X["time"].max()


def test_a_table_is_divided_by_class_and_differently_for_each_seed():
    regime = from_table(TABLE, OUTCOME, 100)
    train, test, fresh = samples(regime(0))
    assert sorted(pd.concat([train.X, test.X, fresh.X])["row"]) == list(range(300))
    assert (train.y.sum(), test.y.sum()) == (20, 5)
    assert (train.y == (train.X["row"] % 4 == 0)).all()
    assert not regime(1).train.X.equals(train.X)


@pytest.mark.parametrize("seed", range(4))
def test_a_table_with_time_trains_only_on_the_past(seed):
    train, test, fresh = samples(from_table(TABLE, OUTCOME, time_column="day")(seed))
    assert train.X["day"].max() < test.X["day"].min()
    assert test.X["day"].max() <= fresh.X["day"].min()


def test_a_generator_draws_one_world_per_seed():
    def generator(n, rng):
        rate = rng.uniform(0.3, 0.7)
        return rng.normal(size=(n, 2)), rng.random(n) < rate, np.full(n, rate)

    regime = from_generator(generator, 50, n_fresh=70)
    rates = [{p for s in samples(regime(seed)) for p in s.p_true} for seed in (0, 0, 1)]
    assert len(rates[0]) == 1
    assert rates[0] == rates[1] != rates[2]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: simulated("huge"), "'medium'"),
        (lambda: simulated(expert="wise"), "expert must"),
        (lambda: from_table(TABLE, OUTCOME, "medium"), "has 300"),
        (lambda: from_table(TABLE, OUTCOME[1:]), "y has 299"),
        (lambda: from_table(TABLE, OUTCOME, time_column="dya"), "day"),
        (lambda: from_generator(lambda n, rng: TABLE)(0), "must return"),
    ],
)
def test_bad_input_is_named(make, cause):
    with pytest.raises(InputError, match=cause):
        make()


@pytest.mark.parametrize("group", ["site", None])
def test_a_group_or_a_repeated_row_is_never_on_two_sides(group):
    rng = np.random.default_rng(0)
    site = np.arange(200) % 50
    X = pd.DataFrame({"x": rng.normal(size=200) if group else rng.normal(size=50)[site]})
    split = from_table(X.assign(site=site), site % 2, 100, group_column=group)(0)
    sites = [set(rows.X["site"]) for rows in (split.train, *split.scored.values())]
    assert [len(each) for each in sites] == [20, 5, 25]
    assert len(set.union(*sites)) == 50
