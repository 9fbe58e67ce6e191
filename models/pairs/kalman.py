"""A level that drifts, seen through noise: Kalman's filter and Rauch, Tung and Striebel's smoother.

level₁ ~ N(0, P₁),  levelₜ ~ N(levelₜ₋₁, Q),  yₜ ~ N(levelₜ, R)
"""

import numpy as np
import pymc as pm
from scipy import stats

P1, Q, R = 4.0, 0.25, 1.0
grid = {"rows": [2, 20, 200]}


def simulate(rng, rows=20):
    return {"y": rng.normal(rng.normal(0, Q**0.5, rows).cumsum(), R**0.5)}


def model(data):
    with pm.Model() as model:
        first = pm.Normal.dist(0, P1**0.5)
        level = pm.GaussianRandomWalk("level", sigma=Q**0.5, init_dist=first, shape=len(data["y"]))
        pm.Normal("y", level, R**0.5, observed=data["y"])
    return model


def closed_form(data):
    n = len(data["y"])
    mean, cov = np.zeros(n), np.zeros((n, n))
    m, p = 0.0, P1
    for t, y in enumerate(data["y"]):  # filter: each level given the rows up to it
        gain = p / (p + R)
        mean[t], cov[t, t] = m + gain * (y - m), (1 - gain) * p
        m, p = mean[t], cov[t, t] + Q
    for t in reversed(range(n - 1)):  # smoother: each level given all the rows
        predicted = cov[t, t] + Q
        gain = cov[t, t] / predicted
        mean[t] += gain * (mean[t + 1] - mean[t])
        cov[t, t] += gain**2 * (cov[t + 1, t + 1] - predicted)
        cov[t, t + 1 :] = cov[t + 1 :, t] = gain * cov[t + 1, t + 1 :]
    return {"level": stats.multivariate_normal(mean, cov)}
