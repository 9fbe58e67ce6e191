"""The forecasters' speed beside scikit-learn's, and their growth to a million rows.

python analyses/speed_forecast.py [--quick]
"""

import sys
import timeit
import tracemalloc

from forecast_peers import tuned_logistic

from pbie_bayes import PBIEClassifier
from pbie_bayes.datasets import make_pbie_data

ROLES = {"time_column": "time", "expert_column": "expert"}


def best_times(*calls, repeat):
    """The least time of each call, taking turns so that all meet the same machine."""
    turns = [[timeit.timeit(call, number=1) for call in calls] for _ in range(repeat)]
    return map(min, zip(*turns, strict=True))


def fit_row(n):
    data, drifting = (make_pbie_data(n, drift=d, random_state=n) for d in (None, "rotation"))
    X = data.X.drop(columns=["time", "expert"])
    peer, plain, both, drift = best_times(
        lambda: tuned_logistic().fit(X, data.y),
        lambda: PBIEClassifier().fit(X, data.y),
        lambda: PBIEClassifier(**ROLES).fit(data.X, data.y),
        lambda: PBIEClassifier(**ROLES).fit(drifting.X, drifting.y),
        repeat=7 if n < 10_000 else 3,
    )
    ours = " | ".join(f"{1e3 * t:,.1f} ms ({t / peer:.2f})" for t in (plain, both, drift))
    return f"| {n:,} | {1e3 * peer:,.1f} ms | {ours} |"


def growth_row(n):
    data, model = make_pbie_data(n, random_state=n), PBIEClassifier(**ROLES)
    fit, predict = best_times(
        lambda: model.fit(data.X, data.y), lambda: model.predict_proba(data.X), repeat=1
    )
    tracemalloc.start()
    model.fit(data.X, data.y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"| {n:,} | {fit:.2f} s | {predict:.2f} s | {peak / 1e6:,.0f} MB |"


if __name__ == "__main__":
    quick = "--quick" in sys.argv
    print("| Rows | Tuned logistic | Ours (ratio) | With time and expert | The same, drifting |")
    print("|---|---|---|---|---|")
    for n in (160, 1_600) if quick else (160, 1_600, 80_000):
        print(fit_row(n), flush=True)
    print("\n| Rows, with time and expert | Fit | Predict | Fit's peak memory |\n|---|---|---|---|")
    for n in (10_000,) if quick else (100_000, 1_000_000):
        print(growth_row(n), flush=True)
