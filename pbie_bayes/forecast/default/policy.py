"""An expert's policy: the regression of their log-odds on the features.

A report is a number, where an outcome is one bit, so a few reports pin down a policy far better
than as many outcomes pin down a logistic regression.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pbie_bayes.forecast.default.training import linear_prior
from pbie_bayes.forecast.posterior.likelihoods import Censored, censored_residual
from pbie_bayes.forecast.posterior.logistic import Gaussian, with_intercept
from pbie_bayes.forecast.posterior.propagation import propagate
from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.results.storable import storable


@dataclass(frozen=True)
class Opinion:
    """What one expert thinks of each row, in log-odds, as inferred from policy and report."""

    said: Floats
    """The report; where there is none, the policy's guess at it."""
    policy: Floats
    """The part that the features explain."""
    rest: Floats
    """The part that they do not: private information, or noise."""
    variance: Floats
    """What remains unknown of the first part."""


@storable("policy")
@dataclass(frozen=True)
class Policy:
    """report ~ N(xᵀβ, noise), where a report at `floor` or `ceiling` means "this or beyond"."""

    posterior: Gaussian
    noise: float
    floor: float
    ceiling: float

    @classmethod
    def learn(cls, features: Floats, z: Floats, weights: Floats) -> tuple[Policy, Opinion]:
        """Fit to the log-odds z, NaN where missing. Each row's opinion leaves that row out."""
        given = ~np.isnan(z)
        said, X = z[given], with_intercept(features)
        floor, ceiling = _pile(said, said.min(), -np.inf), _pile(said, said.max(), np.inf)
        likelihood = Censored(said, _side(said, floor, ceiling), weights[given], said.var() + 0.1)
        fit = propagate(X if given.all() else X[given], likelihood, linear_prior(features.shape[1]))
        policy = cls(fit.marginal, float(likelihood.noise), floor, ceiling)
        mean, variance = np.empty((2, len(z)))
        mean[given], variance[given] = fit.cavities
        mean[~given], variance[~given] = fit.posterior.project(X[~given])
        return policy, policy._update(z, mean, variance)

    def opinion(self, features: Floats, z: Floats) -> Opinion:
        """Combine the policy's prediction with the report."""
        return self._update(z, *self.posterior.project(with_intercept(features)))

    def _update(self, z: Floats, mean: Floats, variance: Floats) -> Opinion:
        given, total = ~np.isnan(z), variance + self.noise
        said = np.where(given, z, np.clip(mean, self.floor, self.ceiling))
        shift, settled = censored_residual(said, _side(said, self.floor, self.ceiling), mean, total)
        shift, share = shift * given, variance / total
        left = variance * (1 - share * settled * given)
        return Opinion(said, mean + share * shift, (1 - share) * shift, left)


def _pile(said: Floats, extreme: float, otherwise: float) -> float:
    """The extreme report if reports pile up there, as they do at the end of a scale."""
    count = np.count_nonzero(said == extreme)
    return float(extreme) if 3 <= count < len(said) else otherwise


def _side(z: Floats, floor: float, ceiling: float) -> Floats:
    return 1.0 * (z >= ceiling) - (z <= floor)
