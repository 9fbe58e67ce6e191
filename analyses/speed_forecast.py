"""The forecaster's speed beside scikit-learn's and CatBoost's, and its growth with the table.

python analyses/speed_forecast.py [--million]
"""

import sys
import timeit
import tracemalloc

from catboost import CatBoostClassifier
from forecast_peers import ours, show, tuned_logistic
from forecast_tables import split

from pbie_bayes.datasets import make_pbie_data


def best_times(*calls, repeat):
    """The least time of each call, taking turns so that all meet the same machine."""
    turns = [[timeit.timeit(call, number=1) for call in calls] for _ in range(repeat)]
    return map(min, zip(*turns, strict=True))


def linear_row(n):
    data, drifting = (make_pbie_data(n, drift=d, random_state=n) for d in (None, "rotation"))
    X = data.X.drop(columns=["time", "expert"])
    peer, *found = best_times(
        lambda: tuned_logistic().fit(X, data.y),
        lambda: ours(X).fit(X, data.y),
        lambda: ours(data.X).fit(data.X, data.y),
        lambda: ours(drifting.X).fit(drifting.X, drifting.y),
        repeat=5 if n < 10_000 else 2,
    )
    cells = " | ".join(f"{1e3 * t:,.1f} ms ({t / peer:.2f})" for t in found)
    return f"{n:,} | {1e3 * peer:,.1f} ms | {cells}"


def real_row(item, n):
    X, y, *_ = split(item, n, 0)
    text = dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "missing")
    boosted = CatBoostClassifier(cat_features=list(text), verbose=0, allow_writing_files=False)
    (peer,) = best_times(lambda: boosted.fit(X.fillna(text), y), repeat=1)
    (own,) = best_times(lambda: ours(X).fit(X, y), repeat=3)
    return f"{item} | {n:,} | {1e3 * peer:,.0f} ms | {1e3 * own:,.0f} ms ({own / peer:.2f})"


def growth_row(n, d):
    data = make_pbie_data(n, n_features=d, random_state=n)
    X = data.X if d < n else data.X.drop(columns=["time", "expert"])
    model = ours(X)
    fit, predict, explain = best_times(
        lambda: model.fit(X, data.y),
        lambda: model.predict_proba(X),
        lambda: model.explain(X),
        repeat=1,
    )
    tracemalloc.start()
    model.fit(X, data.y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    seconds = " | ".join(f"{t:.2f} s" for t in (fit, predict, explain))
    return f"{n:,} × {d:,} | {seconds} | {peak / 1e6:,.0f} MB"


if __name__ == "__main__":
    header = "Rows | Tuned logistic | Ours (ratio) | With time and expert | The same, drifting"
    show(header, map(linear_row, (160, 1_600, 80_000)))
    real = [(item, n) for item in ("spam7", "HI", "mlc_churn") for n in (160, 1_000)]
    show("Table | Rows | CatBoost | Ours (ratio)", (real_row(*each) for each in real))
    shapes = [(300, 2_000), (100_000, 20), *[(1_000_000, 20)] * ("--million" in sys.argv)]
    header = "Rows × features | Fit | Predict | Explain | Fit's peak memory"
    show(header, (growth_row(*shape) for shape in shapes))
