"""The Bayesian base learner on its own."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from scipy.special import expit, ndtri
from sklearn.utils import Tags

from pbie_bayes.forecast.base import Forecaster
from pbie_bayes.forecast.posterior.likelihoods import Logistic
from pbie_bayes.forecast.posterior.logistic import Gaussian, with_intercept
from pbie_bayes.forecast.posterior.propagation import Prior, propagate
from pbie_bayes.forecast.posterior.quadrature import logistic_normal
from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.inputs.design import Design
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.inputs.roles import Column, Rows
from pbie_bayes.inputs.settings import as_real
from pbie_bayes.inputs.values import as_level
from pbie_bayes.results.storable import storable

INTERCEPT_SD = 10.0


@storable("time-decay-logistic-regression")
class TimeDecayLogisticRegression(Forecaster):
    """Bayesian logistic regression whose old rows count for less, by expectation propagation.

    The posterior is ∝ N(β | 0, I / `l2`) Πᵢ p(yᵢ | xᵢ, β)^wᵢ, with wᵢ = 2^(−ageᵢ / `half_life`).
    `predict_proba` is the posterior predictive and `coef_` the posterior mean. Nothing is random.

    Parameters
    ----------
    l2 : float
        Prior precision of each slope. Features are numbers, taken as given.
    half_life : float, optional
        In the time column's unit (days, for dates). None for no decay.
    fit_intercept : bool
        Whether to fit one. Its prior is N(0, 10²) on the log-odds at the features' mean.
    time_column : name or position, optional
        The column of X that holds the time.

    Examples
    --------
    >>> model = TimeDecayLogisticRegression().fit([[-2], [-1], [1], [2]], [0, 0, 1, 1])
    >>> model.predict_proba([[0], [1]])[:, 1].round(2)
    array([0.5 , 0.71])
    """

    def __init__(
        self,
        l2: float = 1.0,
        half_life: float | None = None,
        fit_intercept: bool = True,
        time_column: Column | None = None,
    ) -> None:
        self.l2 = l2
        self.half_life = half_life
        self.fit_intercept = fit_intercept
        self.time_column = time_column

    def fit(self, X: Any, y: Any) -> Self:
        """Compute the posterior."""
        self.l2_ = as_real(self.l2, "l2", 1e-12)
        table, y, time, _ = self._read(X, y, self.time_column)
        kept, weights = self._weigh(time, self._decay_rate(self.half_life), self.t_latest_)
        self.design_, features = Design.as_given(table.iloc[kept], centre=self.fit_intercept)
        self.intercept_sd_ = INTERCEPT_SD if self.fit_intercept else 0.0
        sd = np.r_[self.intercept_sd_, np.full(features.shape[1], self.l2_**-0.5)]
        free = slice(0 if self.fit_intercept else 1, None)
        if len(sd[free]) == 0:
            raise InputError("there is nothing to fit: X has no feature and fit_intercept is False")
        design = with_intercept(features)[:, free]
        found = propagate(design, Logistic(y[kept], weights), Prior(sd[free])).posterior
        mean, cov = np.zeros(len(sd)), np.zeros((len(sd), len(sd)))
        mean[free], cov[free, free] = found.mean, found.cov
        self.posterior_ = Gaussian(mean, cov)
        return self

    def predict_interval(self, X: Any, confidence_level: float = 0.95) -> Floats:
        """The equal-tailed posterior interval for each row's probability, of shape (n, 2)."""
        z = ndtri((1 + as_level(confidence_level)) / 2)
        mean, variance = self.posterior_.project(with_intercept(self._query(X).features))
        return expit(mean[:, None] + np.sqrt(variance)[:, None] * [-z, z])

    @property
    def intercept_(self) -> Floats:
        """The posterior mean of the log-odds where every feature is 0."""
        return self.posterior_.mean[:1] - self.coef_ @ self.design_.mean

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        return tags

    def _probability(self, rows: Rows) -> Floats:
        return logistic_normal(*self.posterior_.project(with_intercept(rows.features)))[0]
