"""The intuition prior with its strength κ learned from the record of the expert.

    κ ~ LogNormal(log 10, 1)        θ_level ~ Beta(level × κ, (1 − level) κ)

Rows are grouped by the probability that the expert gave. If the frequencies stay close to those
levels, κ is large. One event rate alone could not tell κ.
"""

import numpy as np
import pymc as pm

from pbie_bayes import bayes


def build(data: bayes.ModelData) -> pm.Model:
    with bayes.new_model(data) as model:
        kappa = pm.LogNormal("kappa", np.log(10), 1)  # or a number, to fix it
        bayes.decayed_likelihood(bayes.intuition_by_report(data, kappa))
    return model


if __name__ == "__main__":
    import arviz as az

    rng = np.random.default_rng(0)
    levels = np.r_[np.arange(0.05, 1, 0.1), 0.5]  # the last is for rows with no report
    truth = {"kappa": 30.0, "theta": rng.beta(30 * levels, 30 * (1 - levels))}
    level = rng.integers(10, size=1500)
    y = rng.random(1500) < truth["theta"][level]
    data = bayes.ModelData.from_arrays(np.empty((1500, 0)), y, expert=levels[level])

    run = bayes.fit_model(build, data, random_state=0).run
    print(az.summary(run.posterior[list(truth)]), run.health, f"truth: {truth}", sep="\n")
