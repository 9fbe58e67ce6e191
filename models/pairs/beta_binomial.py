"""PBIE's expert prior, worth κλ rows, updated by outcomes whose weights decay with their age.

θ ~ Beta(μκλ, (1 − μ)κλ),  likelihood Πᵢ p(yᵢ | θ)^wᵢ
θ | y ~ Beta(μκλ + s, (1 − μ)κλ + n − s),  with s = Σ wᵢ yᵢ and n = Σ wᵢ
"""

import numpy as np
import pymc as pm
from scipy import stats

MU, KAPPA, TRUST = 0.7, 10, 0.9
ALPHA, BETA = MU * KAPPA * TRUST, (1 - MU) * KAPPA * TRUST
grid = {"rows": [2, 20, 200, 2000], "half_life": [5, 100, np.inf]}


def simulate(rng, rows=200, half_life=100, theta=0.6):
    return {"y": rng.binomial(1, theta, rows), "weight": 0.5 ** (np.arange(rows) / half_life)}


def generate(rng, rows=200, half_life=None):
    """For calibration. A weighted likelihood generates no data, so nothing decays here."""
    theta = rng.beta(ALPHA, BETA)
    return {"theta": theta}, simulate(rng, rows, np.inf, theta)


def model(data):
    with pm.Model() as model:
        theta = pm.Beta("theta", ALPHA, BETA)
        # pm.Binomial would round the weighted counts down, without a word.
        pm.Potential("y", data["weight"] * pm.logp(pm.Bernoulli.dist(theta), data["y"]))
    return model


def closed_form(data):
    s, n = data["weight"] @ data["y"], data["weight"].sum()
    return {"theta": stats.beta(ALPHA + s, BETA + n - s)}
