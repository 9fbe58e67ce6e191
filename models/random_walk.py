"""Coefficients that follow a random walk: the drift that exponential decay approximates.

`beta` and `intercept` are the latest values. `drift` is the sd of the change in each coefficient
over the whole training period, so the data say how fast to forget.
"""

import numpy as np
import pymc as pm
from scipy.special import expit

from pbie_bayes import bayes


def build(data: bayes.ModelData) -> pm.Model:
    with bayes.new_model(data) as model:
        beta = bayes.ridge_prior(data.l2)
        latest = bayes.linear_predictor(bayes.intercept_prior(data.intercept_sd), beta)
        change = bayes.random_walk(data, drift=pm.HalfNormal("drift", 1))
        bayes.decayed_likelihood(latest + change, weight=1)  # the walk takes the place of decay
    return model


if __name__ == "__main__":
    import arviz as az

    rng = np.random.default_rng(0)
    truth = {"beta": np.array([1.0, -1.0, 0.5, 0.0]), "drift": 1.5}
    steps = rng.normal(0, truth["drift"] / np.sqrt(600), (600, 5))
    path = np.r_[0, truth["beta"]] + steps.cumsum(axis=0)[::-1]  # walking back from the latest
    x = rng.standard_normal((600, 4))
    y = rng.random(600) < expit(path[:, 0] + (x * path[:, 1:]).sum(axis=1))
    data = bayes.ModelData.from_arrays(x, y, time=np.arange(600))

    run = bayes.fit_model(build, data, random_state=0).run
    print(az.summary(run.posterior[list(truth)]), run.health, f"truth: {truth}", sep="\n")
