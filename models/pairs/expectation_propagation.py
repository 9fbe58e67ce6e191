"""Minka's (2001) expectation propagation, for the model of `laplace.py`.

Each row's likelihood is replaced by a site exp(νᵢ fᵢ − τᵢ fᵢ² / 2) in its log-odds fᵢ = xᵢᵀβ. The
site is set so that fᵢ has the same mean and variance as with the true likelihood in its place.
"""

from pathlib import Path

import numpy as np
from scipy import stats
from scipy.special import log_expit, softmax

from pbie_bayes.verification import load_pair

shared = load_pair(Path(__file__).with_name("laplace.py"))
model, simulate, generate, grid = (shared[key] for key in ("model", "simulate", "generate", "grid"))
claim, tolerance = "approximate", 0.1

NODES, MASS = np.polynomial.hermite_e.hermegauss(40)


def closed_form(data):
    X, sign, w = data["X"], 2 * data["y"][:, None] - 1, data["weight"][:, None]
    tau, nu = np.zeros(len(X)), np.zeros(len(X))
    for _ in range(1000):
        S = np.linalg.inv(np.eye(X.shape[1]) + X.T * tau @ X)
        m = S @ X.T @ nu
        mean, variance = X @ m, np.sum(X @ S * X, axis=1)
        precision, shift = 1 / variance - tau, mean / variance - nu  # without the row's own site
        f = (shift / precision)[:, None] + NODES / np.sqrt(precision)[:, None]
        tilted = softmax(np.log(MASS) + w * log_expit(sign * f), axis=1)
        first = np.sum(tilted * f, axis=1)
        second = np.sum(tilted * (f - first[:, None]) ** 2, axis=1)
        if np.abs(first - mean).max() < 1e-8:
            return {"beta": stats.multivariate_normal(m, S)}
        tau, nu = (tau + 1 / second - precision) / 2, (nu + first / second - shift) / 2  # damped
    raise RuntimeError("expectation propagation did not converge")
