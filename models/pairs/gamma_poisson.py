"""Counts with a Gamma prior on their rate.

rate ~ Gamma(a, b),  yᵢ ~ Poisson(rate)    gives    rate | y ~ Gamma(a + Σ yᵢ, b + n)
"""

import pymc as pm
from scipy import stats

A, B = 2.0, 1.0
grid = {"rows": [2, 20, 200, 2000], "rate": [0.2, 3, 500]}


def simulate(rng, rows=20, rate=3):
    return {"y": rng.poisson(rate, rows)}


def model(data):
    with pm.Model() as model:
        rate = pm.Gamma("rate", alpha=A, beta=B)
        pm.Poisson("y", rate, observed=data["y"])
    return model


def closed_form(data):
    y = data["y"]
    return {"rate": stats.gamma(A + y.sum(), scale=1 / (B + len(y)))}
