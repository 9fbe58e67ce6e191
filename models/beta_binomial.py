"""An expert's intuition as a Beta prior on the event rate, updated by weighted outcomes.

    θ ~ Beta(μ κ λ, (1 − μ) κ λ)        likelihood θˢ (1 − θ)ⁿ⁻ˢ, with s = Σ wᵢ yᵢ and n = Σ wᵢ

The posterior mean is the closed form ψ_post = (s + μ κ λ) / (n + κ λ).
"""

import numpy as np
import pymc as pm

from pbie_bayes import bayes


def beta_binomial(mu, kappa, trust, outcome, weight) -> pm.Model:
    with pm.Model() as model:
        # Any of the three may be a random variable. A trust of 0 leaves the data alone.
        theta = bayes.intuition_prior(mu, kappa, trust)
        # Weighted counts are fractions, which pm.Binomial would silently round down.
        bayes.fractional_binomial(theta, successes=weight @ outcome, trials=weight.sum())
    return model


if __name__ == "__main__":
    import arviz as az

    rng = np.random.default_rng(0)
    truth = {"theta": 0.65}
    outcome, weight = rng.random(200) < truth["theta"], 0.99 ** np.arange(200)

    run = bayes.sample(beta_binomial(0.7, 10, 0.9, outcome, weight), random_state=0)
    print(az.summary(run.posterior), run.health, f"truth: {truth}", sep="\n")
