"""Leave-one-out under decay weights: ours, and both obvious uses of `arviz.loo`, against refits.

    python analyses/loo_refits.py [--seeds 2]

The table is the specification's low-data regime (160 rows, 20 features), with a half-life of 100
days. The exact score refits once for each row, with that row's weight at 0.
"""

import argparse
import warnings
from dataclasses import replace

import arviz as az
import numpy as np

from pbie_bayes import TimeDecayLogisticRegression, bayes, datasets
from pbie_bayes.forecast.posterior.logistic import log_likelihood


def scores(seed):
    train, _ = datasets.make_regime("low", expert=None, random_state=seed)
    estimator = TimeDecayLogisticRegression(half_life=100, time_column="time").fit(train.X, train.y)
    data = bayes.ModelData.from_estimator(estimator, train.X, train.y)
    rng, exact = np.random.default_rng(seed), 0.0
    for i, y in enumerate(data.outcome):
        without = replace(data, weight=data.weight * (np.arange(len(data.outcome)) != i))
        p = bayes.fit_model("time_decay", without, random_state=rng).predict_proba(data.take([i]))[
            0
        ]
        exact += np.log(p if y else 1 - p)

    fit = bayes.fit_model("time_decay", data, random_state=rng)
    tree = bayes.to_arviz(fit, rng)
    found = [exact, tree["loo"]["elpd"].item(), az.loo(tree).elpd]
    plain = log_likelihood(fit.logit(), data.outcome)
    for terms in (data.weight * plain, plain):
        tree["log_likelihood"]["y"].values = terms
        found.append(az.loo(tree).elpd)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    warnings.filterwarnings("ignore", "Estimated shape parameter")  # the wrong ways draw it
    print(
        "| Seed | 160 refits | `psis_loo` | `arviz.loo`: our groups | weighted terms | unweighted |"
    )
    print("|--:|--:|--:|--:|--:|--:|")
    for seed in range(parser.parse_args().seeds):
        print(f"| {seed} |", " | ".join(f"{score:.1f}" for score in scores(seed)), "|", flush=True)


if __name__ == "__main__":
    main()
