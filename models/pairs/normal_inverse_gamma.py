"""Linear regression with an unknown variance, under its conjugate prior.

    σ² ~ InverseGamma(a, b),  β | σ² ~ N(0, σ² I),  y ~ N(Xβ, σ² I)

With V = (XᵀX + I)⁻¹ and m = V Xᵀy, the posterior is

    σ² | y ~ InverseGamma(a + n / 2, b + (‖y − Xm‖² + ‖m‖²) / 2),  β | σ², y ~ N(m, σ² V)

β depends on σ², so the closed form is a PyMC model with no data.
"""

import numpy as np
import pymc as pm

A, B = 3.0, 2.0
grid = {"rows": [2, 20, 200, 2000], "features": [1, 3, 10]}


def simulate(rng, rows=50, features=3):
    X = rng.normal(size=(rows, features))
    return {"X": X, "y": rng.normal(X @ rng.normal(size=features))}


def model(data):
    with pm.Model() as model:
        variance = pm.InverseGamma("variance", A, B)
        beta = pm.Normal("beta", 0, variance**0.5, shape=data["X"].shape[1])
        pm.Normal("y", data["X"] @ beta, variance**0.5, observed=data["y"])
    return model


def closed_form(data):
    X, y = data["X"], data["y"]
    V = np.linalg.inv(X.T @ X + np.eye(X.shape[1]))
    m = V @ X.T @ y
    squares = np.sum((y - X @ m) ** 2) + m @ m
    with pm.Model() as posterior:
        variance = pm.InverseGamma("variance", A + len(y) / 2, B + squares / 2)
        pm.MvNormal("beta", m, variance * V)
    return posterior
