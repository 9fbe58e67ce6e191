"""Where each closed form of the time-decay logistic posterior can be trusted.

    python analyses/trust_map.py [--seeds 2]

The centre is 160 rows, 20 features, true log-odds of sd 2, half events and no decay. Each line
changes one of those. A figure is `verify`'s gap in posterior sds, as a mean over seeds.
"""

import argparse

import numpy as np
from scipy import stats

from pbie_bayes import TimeDecayLogisticRegression, verify_over
from pbie_bayes.bayes.catalog import SHIPPED
from pbie_bayes.verification import load_pair

CHANGES = {
    "rows": [20, 160, 2000],
    "features": [3, 100],
    "signal": [0.5, 10],
    "events": [0.1, 0.02],
    "half_life": [0.1],
}


def simulate(rng, rows=160, features=20, signal=2, events=0.5, half_life=np.inf):
    x = rng.standard_normal((rows, features))
    score = x @ rng.standard_normal(features)
    noisy = signal * score / score.std() + rng.logistic(size=rows)
    y = noisy >= np.sort(noisy)[-max(round(rows * events), 1)]
    time = np.linspace(0, 1, rows)
    X = np.c_[np.full(rows, 3.0), x]  # an intercept whose prior has sd 3
    weight = 0.5 ** ((1 - time) / half_life)
    return {"X": X, "y": y.astype(int), "weight": weight, "time": time, "half_life": half_life}


def base_learner(data):
    learner = TimeDecayLogisticRegression(1, data["half_life"], fit_intercept=False, time_column=0)
    found = learner.fit(np.c_[data["time"], data["X"]], data["y"]).posterior_
    return {"beta": stats.multivariate_normal(found.mean[1:], found.cov[1:, 1:])}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    seeds = parser.parse_args().seeds
    laplace, bound = (load_pair(SHIPPED / f"pairs/{n}.py") for n in ("laplace", "jaakkola_jordan"))
    forms = laplace["closed_form"], bound["closed_form"], base_learner
    print(
        "| Change | Laplace | Jaakkola-Jordan | `TimeDecayLogisticRegression` |\n|---|--:|--:|--:|"
    )
    for name, values in CHANGES.items():
        options = {"claim": "approximate", "seeds": seeds, "simulations": 0, "max_draws": 1000}
        maps = [
            verify_over(laplace["model"], f, simulate, {name: values}, **options) for f in forms
        ]
        for k, value in enumerate(values):
            gaps = (f"{float(found['gap'][k].mean()):.2f} |" for found in maps)
            print(f"| {name} {value:,} |", *gaps, flush=True)


if __name__ == "__main__":
    main()
