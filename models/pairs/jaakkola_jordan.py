"""Jaakkola and Jordan's (2000) variational bound, for the model of `laplace.py`.

Each row's log-likelihood is bounded below by a parabola that touches it at xᵢᵀβ = ±ξᵢ:

    S⁻¹ = I + Σ wᵢ tanh(ξᵢ / 2) / (2 ξᵢ) xᵢ xᵢᵀ,  m = S Σ wᵢ (yᵢ − ½) xᵢ,  ξᵢ² = xᵢᵀ (S + m mᵀ) xᵢ

A parabola that is a bound curves more than the likelihood, so N(m, S) stays too narrow at any n.
"""

from pathlib import Path

import numpy as np
from scipy import stats

from pbie_bayes.verification import load_pair

shared = load_pair(Path(__file__).with_name("laplace.py"))
model, simulate, generate, grid = (shared[key] for key in ("model", "simulate", "generate", "grid"))
claim, tolerance = "approximate", 0.1


def closed_form(data):
    X, y, w = data["X"], data["y"], data["weight"]
    xi = np.ones(len(y))
    for _ in range(10_000):
        S = np.linalg.inv(np.eye(X.shape[1]) + X.T * (w * np.tanh(xi / 2) / (2 * xi)) @ X)
        m = S @ X.T @ (w * (y - 0.5))
        before, xi = xi, np.sqrt(np.sum(X @ S * X, axis=1) + (X @ m) ** 2)
        if np.abs(xi - before).max() < 1e-8:
            return {"beta": stats.multivariate_normal(m, S)}
    raise RuntimeError("the bound did not converge")
