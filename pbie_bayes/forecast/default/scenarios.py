"""The default forecaster's built-in scenarios: rival logistic models of outcome given features.

========  ==============================================================================
linear    every feature, with one learned penalty
curved    also each continuous feature's rank and two turning terms
sparse    a learned penalty for each column, so that a few strong ones can stand out
trend     under decay only: coefficients that move in a straight line, read off at today
========  ==============================================================================
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pbie_bayes.forecast.default.beliefs import Belief
from pbie_bayes.forecast.default.curves import Curves
from pbie_bayes.forecast.default.stacking import outcome_probabilities
from pbie_bayes.forecast.default.training import (
    INTERCEPT_SCALE,
    SLOPE_SCALE,
    Training,
    linear_prior,
)
from pbie_bayes.forecast.posterior.logistic import Gaussian, with_intercept
from pbie_bayes.forecast.posterior.propagation import Prior, Propagated
from pbie_bayes.inputs.arrays import Floats, Ints
from pbie_bayes.results.storable import storable

PRIOR_SHARES = {"linear": 4.0, "curved": 3.0, "sparse": 0.1, "trend": 4.0}
"""How likely each scenario is before the data. A user's own counts as much as the linear one."""

TURN_SCALE = 0.1

LONG_MEMORY = 3.0
"""The curved and trend scenarios have more to learn, and get this many times the half-life."""

AUDITION_ROWS, AUDITION_NATS = 2_000, 2.0
"""With more rows, a rival is fitted only if it beats the linear model by so much on so many."""


@storable("logistic-scenario")
@dataclass(frozen=True)
class LogisticScenario:
    """A Bayesian logistic regression on all features, on some of them, or on their curves too."""

    posterior: Gaussian
    columns: Ints | None = None
    curves: Curves | None = None

    def believe(self, features: Floats, linear: Belief | None = None) -> Belief:
        chosen = features if self.columns is None else features[:, self.columns]
        bent = () if self.curves is None else self.curves.expand(features)
        return Belief.from_log_odds(*self.posterior.project(with_intercept(chosen, *bent)))


type Fitted = tuple[LogisticScenario, Belief]
"""A scenario, and its belief about each training row when that row is left out."""


def fit_scenarios(
    data: Training, source: Ints, rivals: bool
) -> tuple[Propagated, dict[str, Fitted]]:
    """The linear regression, and the scenarios by name. `source` is each feature's column."""
    X = with_intercept(data.features)
    names = ["curved", "sparse"] if rivals else []
    if rivals and len(X) > AUDITION_ROWS:
        weighty = np.flatnonzero(data.weights > data.weights.max() / 100)
        few = data.take(
            weighty[np.unique(np.linspace(0, len(weighty) - 1, AUDITION_ROWS).astype(int))]
        )
        contest = fit_scenarios(few, source, rivals)[1]
        held_out = [belief.p for _, belief in contest.values()]
        score = dict(
            zip(contest, np.log(outcome_probabilities(held_out, few.y)) @ few.weights, strict=True)
        )
        names = [name for name in names if score[name] > score["linear"] + AUDITION_NATS]

    linear = data.fit(X, linear_prior(len(source)))
    fitted = {"linear": as_scenario(linear)}
    if "curved" in names:
        fitted["curved"] = _curved(data, linear)
    if "sparse" in names:
        prior = Prior(np.r_[INTERCEPT_SCALE, 0.8 * linear.sd[1:]], np.r_[0, 1 + source])
        fitted["sparse"] = as_scenario(data.fit(X, prior, linear.cavities))
    if rivals and data.weights.min() < data.weights.max() / 2:
        fitted["trend"] = _trend(data, X)
    return linear, fitted


def as_scenario(
    fit: Propagated, columns: Ints | None = None, curves: Curves | None = None
) -> Fitted:
    """A fitted regression as a scenario."""
    return LogisticScenario(fit.marginal, columns, curves), Belief.from_log_odds(*fit.cavities)


def _curved(data: Training, linear: Propagated) -> Fitted:
    curves = Curves.learn(data.features[:: 1 + len(data.y) // 10_000])
    monotone, turning = curves.expand(data.features)
    X = with_intercept(data.features, monotone, turning)
    prior = Prior.learned(
        (1, INTERCEPT_SCALE),
        (data.features.shape[1], SLOPE_SCALE),
        (monotone.shape[1], SLOPE_SCALE),
        (turning.shape[1], TURN_SCALE),
    )
    fit = data.reweigh(data.weights ** (1 / LONG_MEMORY)).fit(X, prior, linear.cavities)
    return as_scenario(fit, curves=curves)


def _trend(data: Training, X: Floats) -> Fitted:
    age = np.log(data.weights.max() / data.weights) / LONG_MEMORY
    d, moving = X.shape[1], np.hstack([X, X * age[:, None]])
    prior = Prior.learned((1, INTERCEPT_SCALE), (d - 1, SLOPE_SCALE), (d, SLOPE_SCALE))
    fit = data.reweigh(np.exp(-age)).fit(moving, prior)
    scenario, held_out = as_scenario(fit)
    today = Gaussian(scenario.posterior.mean[:d], scenario.posterior.cov[:d, :d])
    return LogisticScenario(today), held_out
