"""The published form's regressions: the base learner and the three cross-validated scenarios."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pbie_bayes.forecast.equations import SCENARIO_SCALES
from pbie_bayes.forecast.posterior.logistic import Gaussian, log_likelihood, posterior_mode
from pbie_bayes.inputs.arrays import Floats, Ints, State


@dataclass(frozen=True)
class DecayedFit:
    """All that P_final takes from the data at one γ, or at many along a leading axis."""

    coef: Floats
    """One row per scenario, before its scaling: the intercept, then every feature."""
    log_scores: Floats
    successes: Floats
    n_eff: Floats

    def to_state(self) -> State:
        """The fit as plain data: the arguments that build it."""
        return {key: getattr(self, key) for key in ("coef", "log_scores", "successes", "n_eff")}

    def between(self, low: DecayedFit, high: DecayedFit, position: Floats) -> DecayedFit:
        """The fits at many values of γ, from −1 (`low`) through 0 (this one) to 1 (`high`).

        A fit is smooth in γ, so over ±5% the parabola through three exact fits stands in for 500.
        """
        u = position[:, None]
        basis = np.hstack([u * (u - 1) / 2, 1 - u**2, u * (u + 1) / 2])
        fields = zip(*(fit.to_state().values() for fit in (low, self, high)), strict=True)
        return DecayedFit(*(np.tensordot(basis, np.array(field), 1) for field in fields))


def base_learner(
    X: Floats, y: Floats, weights: Floats, l2: float, start: Floats | None = None
) -> Gaussian:
    """Phases 1 and 2: β̂ by weighted likelihood, with an L2 penalty on all but the intercept."""
    return posterior_mode(X, y, weights, np.r_[0, np.full(X.shape[1] - 1, l2)], start)


def scenario_columns(n_features: int, reading: str) -> list[Ints]:
    """Each scenario's features: consecutive thirds for "subsets", all of them for "scaled"."""
    every = np.arange(n_features)
    return np.array_split(every, 3) if reading == "subsets" else [every] * 3


def fit_scenarios(
    X: Floats, y: Floats, weights: Floats, l2: float, columns: list[Ints], cv: int
) -> DecayedFit:
    """Phase 5: each scenario's β̂ᵢ, and LS(Mᵢ) = Σ_fold log P(y | x, Mᵢ) on held-out rows."""
    coef, log_scores = np.zeros((3, X.shape[1])), np.empty(3)
    for i, scale in enumerate(SCENARIO_SCALES):
        used = np.r_[0, 1 + columns[i]]
        if i == 0 or not np.array_equal(columns[i], columns[i - 1]):
            beta, held_out = _cross_fit(X[:, used], y, weights, l2, cv)
        coef[i, used] = beta
        log_scores[i] = log_likelihood(scale * held_out, y).sum()
    return DecayedFit(coef, log_scores, np.asarray(weights @ y), np.asarray(weights.sum()))


def _cross_fit(X: Floats, y: Floats, weights: Floats, l2: float, cv: int) -> tuple[Floats, Floats]:
    """The coefficients from all rows, and each row's log-odds from the other folds."""
    beta = base_learner(X, y, weights, l2).mean
    held_out = np.empty(len(y))
    for fold in range(min(cv, len(y))):
        others = weights.copy()
        others[fold::cv] = 0
        held_out[fold::cv] = X[fold::cv] @ base_learner(X, y, others, l2, beta).mean
    return beta, held_out
