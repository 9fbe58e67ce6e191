"""The expert's intuition as a Beta prior, one for each tenth of their scale.

    θ_level ~ Beta(level × κ, (1 − level) κ), with κ = 10

Rows are grouped by the probability that the expert gave, and the outcomes update each group.
"""

import numpy as np
import pymc as pm

from pbie_bayes import bayes


def build(data: bayes.ModelData) -> pm.Model:
    with bayes.new_model(data) as model:
        bayes.decayed_likelihood(bayes.intuition_by_report(data, kappa=10))
    return model


if __name__ == "__main__":
    import arviz as az

    rng = np.random.default_rng(0)
    levels = np.r_[np.arange(0.05, 1, 0.1), 0.5]  # the last is for rows with no report
    truth = {"theta": rng.beta(10 * levels, 10 * (1 - levels))}
    level = rng.integers(10, size=500)
    y = rng.random(500) < truth["theta"][level]
    data = bayes.ModelData.from_arrays(np.empty((500, 0)), y, expert=levels[level])

    run = bayes.fit_model(build, data, random_state=0).run
    print(az.summary(run.posterior), run.health, f"truth: {truth}", sep="\n")
