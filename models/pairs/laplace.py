"""Laplace's approximation to logistic regression whose rows' weights decay with their age.

    β ~ N(0, I),  likelihood Πᵢ p(yᵢ | xᵢ, β)^wᵢ
    q(β) = N(β̂, (I + Σ wᵢ p̂ᵢ (1 − p̂ᵢ) xᵢ xᵢᵀ)⁻¹),  where β̂ is the mode

The posterior is skewed away from 0, so its mode falls short of its mean by about 1 / √n sds.
"""

import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import expit

claim, tolerance = "approximate", 0.1
grid = {"rows": [40, 160, 640, 2560], "half_life": [0.25, np.inf]}


def simulate(rng, rows=160, half_life=0.5, beta=(1.0, -0.5, 0.25)):
    """The half-life is a share of the rows' span of time."""
    X = rng.normal(size=(rows, len(beta)))
    weight = 0.5 ** (np.linspace(1, 0, rows) / half_life)
    return {"X": X, "y": rng.binomial(1, expit(X @ beta)), "weight": weight}


def generate(rng, rows=160, half_life=None):
    """For calibration. A weighted likelihood generates no data, so nothing decays here."""
    beta = rng.normal(size=3)
    return {"beta": beta}, simulate(rng, rows, np.inf, beta)


def model(data):
    with pm.Model() as model:
        beta = pm.Normal("beta", 0, 1, shape=data["X"].shape[1])
        outcome = pm.Bernoulli.dist(logit_p=data["X"] @ beta)
        pm.Potential("y", data["weight"] * pm.logp(outcome, data["y"]))
    return model


def closed_form(data):
    X, y, w = data["X"], data["y"], data["weight"]
    mode = np.zeros(X.shape[1])
    for _ in range(100):  # Newton's method
        p = expit(X @ mode)
        cov = np.linalg.inv(np.eye(len(mode)) + X.T * (w * p * (1 - p)) @ X)
        step = cov @ (X.T @ (w * (y - p)) - mode)
        mode += step
        if np.abs(step).max() < 1e-9:
            return {"beta": stats.multivariate_normal(mode, cov)}
    raise RuntimeError("Newton's method did not converge")
