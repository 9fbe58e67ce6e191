"""A sparse prior: most slopes are shrunk to nothing, and a few are left alone.

This is the regularised horseshoe of Piironen and Vehtari (2017).
"""

import numpy as np
import pymc as pm
from scipy.special import expit

from pbie_bayes import bayes


def build(data: bayes.ModelData) -> pm.Model:
    with bayes.new_model(data) as model:
        # Say how many features you expect to matter. A rough guess is enough.
        beta = bayes.horseshoe_prior(expected_nonzero=len(data.feature_names) / 5)
        intercept = bayes.intercept_prior(data.intercept_sd)
        bayes.decayed_likelihood(bayes.linear_predictor(intercept, beta))
    return model


if __name__ == "__main__":
    import arviz as az

    rng = np.random.default_rng(0)
    truth = {"beta": np.r_[2.0, -1.5, 1.0, np.zeros(12)]}
    x = rng.standard_normal((200, 15))
    data = bayes.ModelData.from_arrays(x, rng.random(200) < expit(x @ truth["beta"]))

    run = bayes.fit_model(build, data, random_state=0).run
    print(az.summary(run.posterior[list(truth)]), run.health, f"truth: {truth}", sep="\n")
