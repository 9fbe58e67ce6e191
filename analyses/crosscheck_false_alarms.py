"""How often does the cross-check say `disagrees` of a correct forecaster?

    python analyses/crosscheck_false_alarms.py [--runs 110]

Each run draws a table at random: 12 to 2,000 rows, 3 or 20 features that may be correlated, weak to
separating signal, 2% to 50% events, any decay, and any of the simulated experts or none.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import beta

from pbie_bayes import PBIEClassifier, PublishedPBIEClassifier, TimeDecayLogisticRegression
from pbie_bayes.bayes import Sampler
from pbie_bayes.checks.comparison import compare
from pbie_bayes.verification.verdicts import judge

FORMS = ("PublishedPBIEClassifier", "PBIEClassifier", "TimeDecayLogisticRegression")


def random_case(form, rng):
    n, d = int(np.exp(rng.uniform(np.log(12), np.log(2000)))), rng.choice([3, 20])
    x = rng.standard_normal((n, d)) + rng.choice([0, 1.5]) * rng.standard_normal((n, 1))
    signal = x @ rng.standard_normal(d)
    logit = rng.choice([0.5, 1.5, 4]) * signal / signal.std()
    noisy = logit + rng.logistic(size=n)
    y = (noisy >= np.sort(noisy)[-max(round(n * rng.choice([0.02, 0.15, 0.5])), 1)]).astype(int)
    X = pd.DataFrame(x).add_prefix("x").assign(time=np.linspace(0, 365, n))
    half_life = rng.choice([None, 300, 60])
    if form == "TimeDecayLogisticRegression":
        l2 = rng.choice([0.3, 1, 10])
        return TimeDecayLogisticRegression(l2, half_life, time_column="time"), X, y
    roles = {"time_column": "time"}
    if rng.random() < 0.75:
        X["expert"] = expit(rng.choice([-1, 0, 0.7, 2]) * logit + rng.standard_normal(n))
        roles["expert_column"] = "expert"
    if form == "PBIEClassifier":
        return PBIEClassifier(half_life or "auto", **roles), X, y
    gamma, scenarios = np.log(2) / (half_life or np.inf), str(rng.choice(["subsets", "scaled"]))
    return PublishedPBIEClassifier(gamma, scenarios=scenarios, **roles), X, y


def run(form, seed):
    rng = np.random.default_rng([seed, FORMS.index(form)])
    estimator, X, y = random_case(form, rng)
    checked = compare(estimator.fit(X, y), X, y, Sampler(), rng)
    return judge(checked.comparisons).to_dataframe()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=110, help="for each forecaster")
    parser.add_argument("--first-seed", type=int, default=1000)
    args = parser.parse_args()
    print("| Forecaster | Runs | Quantities | Runs with `disagrees` | Runs with `inconclusive` |")
    print("|---|--:|--:|--:|--:|")
    alarms = 0
    for form in FORMS:
        verdicts = [run(form, args.first_seed + i)["verdict"] for i in range(args.runs)]
        wrong, unsure = (
            sum((v == word).any() for v in verdicts) for word in ("disagrees", "inconclusive")
        )
        alarms += wrong
        print(
            f"| `{form}` | {args.runs} | {sum(map(len, verdicts)):,} | {wrong} | {unsure} |",
            flush=True,
        )
    total = args.runs * len(FORMS)
    bound = beta.ppf(0.95, alarms + 1, total - alarms)
    print(f"\n{alarms} false alarms in {total} runs: below {bound:.2%}, with 95% confidence.")


if __name__ == "__main__":
    main()
