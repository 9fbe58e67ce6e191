"""How to read the experts, and how much their reading is worth, learned from their record.

Each reading is a Bayesian logistic regression whose prior mean is an offset: the expert taken
literally. So a short record leaves the expert at face value, and a long one can overrule them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from pbie_bayes.forecast.default.beliefs import Belief, bounded_logit
from pbie_bayes.forecast.default.policy import Opinion, Policy
from pbie_bayes.forecast.default.stacking import stacking_weights
from pbie_bayes.forecast.default.training import Training
from pbie_bayes.forecast.posterior.logistic import Gaussian, with_intercept
from pbie_bayes.forecast.posterior.propagation import Prior
from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.results.storable import storable

READINGS = {
    "face value": 6.0,
    "recalibrated": 3.0,
    "with the features": 0.7,
    "by policy": 1.5,
    "with the data's forecast": 1.0,
}
"""The readings, and how likely each is before the record."""

CERTAINTY = 0.01
"""A report nearer than this to 0 or 1 is read as this near."""

BIAS_SCALE = 1.0
"""Hyperprior mean of the sd of an expert's bias, in log-odds."""

MAX_SHARE = 0.999
"""The most of a forecast that μ can carry on average, which keeps κ finite."""


@dataclass(frozen=True)
class Regression:
    """The terms of one reading: blocks of columns, each with the scale of its prior."""

    offset: Floats
    blocks: list[tuple[Floats, float]]
    variance: Floats | float = 0.0
    """Uncertainty in the terms themselves."""

    @property
    def X(self) -> Floats:
        return with_intercept(*(block for block, _ in self.blocks))

    @property
    def prior(self) -> Prior:
        return Prior.learned(
            (1, BIAS_SCALE), *((block.shape[1], scale) for block, scale in self.blocks)
        )

    def belief(self, mean: Floats, variance: Floats) -> Belief:
        return Belief.from_log_odds(self.offset + mean, variance + self.variance)


@storable("readings")
@dataclass(frozen=True)
class Readings:
    """The fitted readings of a panel of experts who all have a record."""

    policies: list[Policy]
    posteriors: list[Gaussian]
    """One for each reading after face value."""
    weights: Floats
    """Each reading's share of μ."""
    share: float
    """The mean weight of μ in the training rows' forecasts."""
    strength: float
    """κλ, the strength that gives that mean weight."""
    record: float
    """The summed weights of the rows with a report."""
    boldness: float
    """The root mean square of the reports' log-odds."""
    bounds: Floats
    """The range of each feature in the record, beyond which no reading extrapolates."""

    @classmethod
    def learn(
        cls,
        record: Training,
        data: Training,
        reports: Floats,
        psi: Floats,
        evidence: Floats,
        kappa: float,
    ) -> Readings:
        """Fit to rows that each have a report, given the data's leave-one-out ψ_adj and n(x).

        `record` is those rows as fast as the experts change, and `data` as fast as anything does.
        """
        z = bounded_logit(reports, CERTAINTY)
        policies, opinions = zip(
            *(Policy.learn(data.features, column, data.weights) for column in z.T), strict=True
        )
        size = float(record.weights.sum())
        beliefs, posteriors = [face_value(reports, kappa + size, CERTAINTY)], []
        regressions = _regressions(opinions, data.features, psi)
        for terms, rows in zip(regressions, (record, data, data, data), strict=True):
            fit = rows.fit(terms.X, terms.prior, offset=terms.offset)
            posteriors.append(fit.marginal)
            beliefs.append(terms.belief(*fit.cavities))

        mass = data.weights / data.weights.sum()
        before = np.clip(mass @ (kappa / (evidence + kappa)), 0.5, MAX_SHARE)
        prior = np.array([*READINGS.values()])
        prior = np.r_[1 - before, before * prior / prior.sum()]
        weights = (
            stacking_weights([psi, *(b.p for b in beliefs)], data.y, data.weights, prior)[1:]
            + 1e-12
        )
        share = min(float(weights.sum()), MAX_SHARE)
        strength = _strength(share, evidence, mass)
        boldness = max(float(np.sqrt(np.nanmean(z**2))), 0.1)
        bounds = np.array([data.features.min(axis=0), data.features.max(axis=0)])
        return cls(
            [*policies],
            posteriors,
            weights / weights.sum(),
            share,
            strength,
            size,
            boldness,
            bounds,
        )

    def beliefs(self, features: Floats, reports: Floats, psi: Floats, kappa: float) -> list[Belief]:
        """Each reading's belief about rows that each have a report, given the data's ψ_adj."""
        features, z = np.clip(features, *self.bounds), bounded_logit(reports, CERTAINTY)
        opinions = [
            policy.opinion(features, c) for policy, c in zip(self.policies, z.T, strict=True)
        ]
        fitted = zip(_regressions(opinions, features, psi), self.posteriors, strict=True)
        return [
            face_value(reports, kappa + self.record, CERTAINTY),
            *(terms.belief(*posterior.project(terms.X)) for terms, posterior in fitted),
        ]

    def recalibration(self) -> tuple[Floats, Floats]:
        """Posterior means and sds of the recalibrated reading's bias and slope, in log-odds.

        The bias is its value when all say 50%, and the slope is taken to a typical report.
        """
        z = self.boldness
        said = np.repeat([[0.0], [z]], len(self.policies), axis=1)
        X = Regression(said[:, 0], _recalibration(said)).X
        mean, variance = self.posteriors[0].project(np.array([X[0], (X[1] - X[0]) / z]))
        return mean + np.array([0, 1]), np.sqrt(variance)


def face_value(reports: Floats, strength: float, margin: float = 0) -> Belief:
    """The mean of each row's reports, as firmly held as a frequency in `strength` rows."""
    mean = np.nanmean(reports, axis=1)
    variance = np.full(len(mean), 4 / (1 + strength))
    return Belief.from_probability(np.clip(mean, margin, 1 - margin), variance)


def _regressions(opinions: Sequence[Opinion], features: Floats, psi: Floats) -> list[Regression]:
    said, policy, rest, variance = (
        np.column_stack(field) for field in zip(*(vars(o).values() for o in opinions), strict=True)
    )
    literal, meant = said.mean(axis=1), policy + rest
    recalibration = _recalibration(said)
    forecast = bounded_logit(psi, 1e-4)[:, None]
    return [
        Regression(literal, recalibration),
        Regression(literal, [(said, 0.5), (features, 0.3)]),
        Regression(
            meant.mean(axis=1), [(meant, 0.5), (rest, 0.5)], variance.mean(axis=1) / len(opinions)
        ),
        Regression(literal, [*recalibration, (policy, 0.3), (forecast, 0.2)]),
    ]


def _recalibration(said: Floats) -> list[tuple[Floats, float]]:
    """A slope, and a bend toward a line in the probability, which softens extreme reports."""
    return [(said, 0.5), (4 * expit(said) - 2 - said, 0.3)]


def _strength(share: float, evidence: Floats, mass: Floats) -> float:
    """The κλ at which κλ / (n(x) + κλ) averages `share`."""
    log_evidence = np.log(evidence)
    return float(np.exp(brentq(lambda s: mass @ expit(s - log_evidence) - share, -60, 60)))
