"""The default forecaster's training rows and the prior of its regressions."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from pbie_bayes.forecast.decay import kish_scaled
from pbie_bayes.forecast.posterior.likelihoods import Logistic
from pbie_bayes.forecast.posterior.propagation import Prior, Propagated, propagate
from pbie_bayes.inputs.arrays import Floats, Ints

INTERCEPT_SCALE, SLOPE_SCALE = 1.0, 0.5
"""Hyperprior means of the prior sds, in log-odds per standard deviation of a feature."""


@dataclass(frozen=True)
class Training:
    """Encoded rows, in time order if they have times."""

    features: Floats
    y: Floats
    weights: Floats
    time: Floats | None

    def take(self, rows: Ints | slice) -> Training:
        time = None if self.time is None else self.time[rows]
        return Training(self.features[rows], self.y[rows], self.weights[rows], time)

    def reweigh(self, decayed: Floats) -> Training:
        """The same rows under other decay weights."""
        return replace(self, weights=kish_scaled(np.maximum(decayed / decayed.max(), 1e-100)))

    def fit(
        self,
        X: Floats,
        prior: Prior,
        start: tuple[Floats, Floats] | None = None,
        offset: Floats | float = 0.0,
    ) -> Propagated:
        """The logistic regression of the outcomes on X."""
        return propagate(X, Logistic(self.y, self.weights, offset), prior, start)


def linear_prior(n_features: int) -> Prior:
    """One learned sd for the intercept and one for all slopes."""
    return Prior.learned((1, INTERCEPT_SCALE), (n_features, SLOPE_SCALE))
