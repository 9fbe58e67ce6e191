"""PBIE Pro's equations, one function each.

They work element by element on numbers, arrays and xarray objects.
"""

from typing import Any

import numpy as np
from scipy.special import softmax

from pbie_bayes.inputs.arrays import Floats

type Values = Any
"""A number, an array or a DataArray."""

PRIOR_MEAN_RANGE = (0.3, 0.7)
SCENARIO_SCALES = (1.2, 1.0, 0.8)


def uncertainty(psi_base: Values, n_eff: Values, sigma_u: Values) -> Values:
    """U = σ_U √(ψ_base (1 − ψ_base) / n_eff)."""
    return sigma_u * np.sqrt(psi_base * (1 - psi_base) / n_eff)


def adjusted(psi_base: Values, u: Values) -> Values:
    """ψ_adj = clamp(ψ_base − U, 0, 1)."""
    return np.clip(psi_base - u, 0, 1)


def intuition_signal(expert: Values, delta_max: float) -> Values:
    """δ_int: the expert's probability less 0.5, limited to ±δ_max."""
    return np.clip(expert - 0.5, -delta_max, delta_max)


def prior_mean(delta_int: Values) -> Values:
    """μ_prior = clamp(0.5 + δ_int, 0.3, 0.7)."""
    return np.clip(0.5 + delta_int, *PRIOR_MEAN_RANGE)


def trust(ece: Values) -> Values:
    """λ = max(0, 1 − ECE)."""
    return np.maximum(0, 1 - ece)


def beta_prior(mu: Values, kappa: Values, lam: Values) -> tuple[Values, Values]:
    """α_prior = μ κ λ and β_prior = (1 − μ) κ λ."""
    return mu * kappa * lam, (1 - mu) * kappa * lam


def beta_binomial_update(
    alpha: Values, beta: Values, successes: Values, trials: Values
) -> tuple[Values, Values]:
    """Beta(α, β) after s successes in n trials, which may be fractions: Beta(α + s, β + n − s).

    >>> beta_binomial_update(2, 2, successes=1, trials=1.5)
    (3, 2.5)
    """
    return alpha + successes, beta + (trials - successes)


def beta_mean(alpha: Values, beta: Values) -> Values:
    """α / (α + β). After the update, ψ_post = (s + α_prior) / (n_eff + α_prior + β_prior)."""
    return alpha / (alpha + beta)


def scenario_weights(log_scores: Floats) -> Floats:
    """w*ᵢ = exp(LSᵢ) / Σⱼ exp(LSⱼ), along the last axis."""
    return softmax(log_scores, axis=-1)


def synthesis(psi_scen: Values, psi_post: Values, alpha_s: Values) -> Values:
    """P_final = α_s ψ_scen + (1 − α_s) ψ_post."""
    return alpha_s * psi_scen + (1 - alpha_s) * psi_post
