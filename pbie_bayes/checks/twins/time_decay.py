"""The twin of `TimeDecayLogisticRegression`.

    β ~ N(0, I / l2)        intercept ~ N(0, 10²)        wᵢ = 2^(−ageᵢ / half-life)

Expectation propagation claims this posterior's means and sds, nearly.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit, ndtri

from pbie_bayes import bayes
from pbie_bayes.bayes.data import INTERCEPT, decay_of
from pbie_bayes.checks.twins.interface import LEVEL, Assumption, Twin, identity
from pbie_bayes.checks.twins.levels import new_level_variance, with_level_sds, with_levels
from pbie_bayes.checks.twins.propagation import (
    Linear,
    compare_coefficients,
    near,
    normal_forecasts,
)
from pbie_bayes.forecast.merging import merge
from pbie_bayes.forecast.time_decay import TimeDecayLogisticRegression
from pbie_bayes.inputs.arrays import Floats, Ints
from pbie_bayes.inputs.records import UNSEEN, Records
from pbie_bayes.verification import estimates
from pbie_bayes.verification.verdicts import Comparison

INTERCEPT_SD = 10.0
ONE_PASS_ERROR = 0.3
"""More error to allow after `partial_fit`, which never revisits a row, in posterior sds."""


class TimeDecayTwin(Twin[TimeDecayLogisticRegression]):
    """One logistic regression, whose forecast is P_final."""

    name = "base learner"
    takes_experts = False

    @cached_property
    def base(self) -> bayes.Regression:
        estimator, rows = self.estimator, self.training.rows
        names = [INTERCEPT, *estimator.feature_names_]
        sd = np.r_[INTERCEPT_SD, np.full(len(names) - 1, estimator.l2**-0.5)]
        sd = with_level_sds(sd[self._free], estimator.posterior_)
        outcome, given = self.training.outcome, self.training.sample_weight
        weight = (
            merge(rows, outcome, given).unit * given * decay_of(estimator, rows.time, len(rows))
        )
        model = bayes.LinearModel(self._design(rows), outcome, weight, sd, names[self._free])
        return self._sample(model, "base learner")

    @cached_property
    def draws(self) -> xr.Dataset:
        return self._labelled(dict.fromkeys(("psi_base", "p_final"), expit(self._logit.draws)))

    def comparisons(self) -> Iterator[Comparison]:
        said, labels, logit = self.query.said, self.query.labels, self._logit
        gaussian, weight = self.estimator.posterior_, self.base.model.weight
        yield identity("n_eff", [""], self.estimator.n_eff_, weight.sum(), np.nan)
        mean, sd = gaussian.mean[self._free], gaussian.cov.diagonal()[self._free] ** 0.5
        yield from compare_coefficients(self.base, mean, sd, slack=self._slack)

        psi, (centre, spread) = expit(logit.draws), logit.corners()
        found = estimates.mean(estimates.without_score(psi, logit.score))
        corners = normal_forecasts(centre, spread).mean(axis=0)
        yield near("psi_base", labels, said["p_final"], found, corners, logit.ok)
        for end, level in (("lower", (1 - LEVEL) / 2), ("upper", (1 + LEVEL) / 2)):
            found, corners = estimates.quantile(psi, level), expit(centre + ndtri(level) * spread)
            yield near(f"interval_{end}", labels, said[end], found, corners, logit.ok)

    def assumptions(self) -> Iterator[Assumption]:
        yield from super().assumptions()
        if levels := self.estimator.posterior_.levels:
            yield Assumption("group_sd", "", 1.0, levels.sd[0])

    @classmethod
    def _parts(cls, estimator: Any, X: pd.DataFrame) -> xr.Dataset:
        p = estimator.predict_proba(X)[:, 1]
        return xr.Dataset({"psi_base": ("obs", p)}, {"obs": np.arange(len(p))})

    @property
    def _slack(self) -> float:
        return ONE_PASS_ERROR * (self.estimator.stream_.history.window is not None)

    @property
    def _free(self) -> slice:
        return slice(0 if self.estimator.fit_intercept else 1, None)

    @cached_property
    def _logit(self) -> Linear:
        """At the query rows. A new group's intercept is drawn from its prior."""
        rows, linear = self.query.rows, Linear.of(self.base, self._design(self.query.rows))
        sd = np.sqrt(new_level_variance(self.estimator.posterior_, _groups(rows)))
        draws = linear.draws + sd * self.nuts.rng.standard_normal(linear.draws.shape)
        return replace(linear, draws=draws, slack=self._slack)

    def _design(self, rows: Records) -> Floats:
        design = np.c_[np.ones(len(rows)), self.estimator.encoder_.transform(rows)][:, self._free]
        return with_levels(design, self.estimator.posterior_, _groups(rows))


def _groups(rows: Records) -> Ints:
    return (np.full(len(rows), UNSEEN) if rows.group is None else rows.group)[:, None]
