"""Logistic regression whose old rows count for less: the base learner of PBIE Pro.

    β ~ N(0, I / l2)        log-likelihood Σᵢ wᵢ log p(yᵢ | xᵢ, β), with wᵢ = exp(−γ ageᵢ)

Start from this file to write a model of your own.
"""

import numpy as np
import pymc as pm
from scipy.special import expit

from pbie_bayes import bayes


def build(data: bayes.ModelData) -> pm.Model:
    with bayes.new_model(data) as model:  # holds the rows, so that refits can swap them
        beta = bayes.ridge_prior(data.l2)  # or any variable with dims="feature"
        intercept = bayes.intercept_prior(data.intercept_sd)
        bayes.decayed_likelihood(bayes.linear_predictor(intercept, beta))
    return model


if __name__ == "__main__":
    import arviz as az

    rng = np.random.default_rng(0)
    truth = {"intercept": -0.5, "beta": np.array([1.0, -1.5, 0.0])}
    x = rng.standard_normal((600, 3))
    y = rng.random(600) < expit(truth["intercept"] + x @ truth["beta"])
    data = bayes.ModelData.from_arrays(x, y, time=np.arange(600), half_life=300)

    run = bayes.fit_model(build, data, random_state=0).run
    print(az.summary(run.posterior), run.health, f"truth: {truth}", sep="\n")
