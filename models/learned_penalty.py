"""The time-decay logistic model with its penalty learned.

l2 ~ LogNormal(1, 2)        β ~ N(0, I / l2)
"""

import numpy as np
import pymc as pm
from scipy.special import expit

from pbie_bayes import bayes


def build(data: bayes.ModelData) -> pm.Model:
    with bayes.new_model(data) as model:
        l2 = pm.LogNormal("l2", 1, 2)  # slopes of anything from 0.1 to 4
        beta = bayes.ridge_prior(l2)  # given a random penalty, it samples β √l2
        intercept = bayes.intercept_prior(data.intercept_sd)
        bayes.decayed_likelihood(bayes.linear_predictor(intercept, beta))
    return model


if __name__ == "__main__":
    import arviz as az

    rng = np.random.default_rng(0)
    truth = {"l2": 16.0, "beta": rng.normal(0, 16**-0.5, 30)}
    x = rng.standard_normal((500, 30))
    y = rng.random(500) < expit(x @ truth["beta"])
    data = bayes.ModelData.from_arrays(x, y, time=np.arange(500), half_life=1000)

    run = bayes.fit_model(build, data, random_state=0).run
    print(az.summary(run.posterior[list(truth)]), run.health, f"truth: {truth}", sep="\n")
