"""A known logistic truth, on which clones of a forecaster are fitted at any sample size."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import clone

from pbie_bayes.checks.twin import N_QUERIES
from pbie_bayes.forecast.posterior.logistic import gram, with_intercept
from pbie_bayes.inputs.arrays import Floats, Ints

N_FEATURES = 6


@dataclass(frozen=True)
class World:
    """P(y = 1 | x) = σ(β*ᵀx), with a biased, noisy expert who knows nothing beyond x.

    x takes a few hundred values, so NUTS can sample any number of rows as that many weighted ones.
    Every row has the same time: decay takes nothing away, and n_eff = n.
    """

    estimator: Any
    """An unfitted clone, whose columns are this world's."""
    table: pd.DataFrame
    """The values that x takes, in the clone's columns."""
    design: Floats
    logit: Floats
    experts: list[int]

    @classmethod
    def around(cls, estimator: Any, rng: np.random.Generator) -> World:
        """A world for this forecaster. One with its own scenarios keeps its own columns."""
        settings, own = estimator.get_params(deep=False), getattr(estimator, "roles_", None)
        estimator = clone(estimator)
        if own and not isinstance(settings.get("scenarios"), str | None):
            columns, features, experts = own.columns, own.features, own.experts
        else:
            features, experts = [*range(N_FEATURES)], [N_FEATURES] * ("expert_column" in settings)
            columns = [f"x{j + 1}" for j in features] + ["expert"] * len(experts)
            roles = {"time_column": None, "expert_column": "expert"}
            estimator.set_params(**{name: v for name, v in roles.items() if name in settings})
        values = np.zeros((max(200, 10 * len(features)), len(columns)))
        values[:, features] = rng.standard_normal((len(values), len(features)))
        intercept = 0.3 * settings.get("fit_intercept", True)
        beta = np.r_[
            intercept, rng.choice([-1.5, 1.5], len(features)) / np.sqrt(len(features) or 1)
        ]
        design = with_intercept(values[:, features])
        return cls(estimator, pd.DataFrame(values, columns=columns), design, design @ beta, experts)

    @property
    def queries(self) -> Ints:
        """Values of x whose true probabilities spread evenly from low to high."""
        return spread_over(self.logit)

    def rows(self, chosen: Ints, rng: np.random.Generator) -> pd.DataFrame:
        """These values of x, each with fresh reports."""
        X = self.table.iloc[chosen].reset_index(drop=True)
        for j in self.experts:
            X.iloc[:, j] = expit(0.5 + 0.6 * self.logit[chosen] + rng.normal(0, 0.7, len(X)))
        return X

    def extreme_rows(self) -> pd.DataFrame:
        """The queries, up to a million times further out, with experts who say exactly 0 or 1."""
        X = self.table.iloc[self.queries] * np.geomspace(10, 1e6, N_QUERIES)[:, None]
        for j in self.experts:
            X.iloc[:, j] = np.arange(N_QUERIES) % 2.0
        return X

    def sample(self, n: int, rng: np.random.Generator) -> tuple[pd.DataFrame, Ints]:
        """n rows and their outcomes."""
        chosen = rng.integers(len(self.table), size=n)
        return self.rows(chosen, rng), (rng.random(n) < expit(self.logit[chosen])).astype(np.intp)

    def efficient_error(self, n: Any) -> Any:
        """The root mean square error at the queries of maximum likelihood on n rows."""
        slope = expit(self.logit) * expit(-self.logit)
        information = gram(self.design, slope / len(slope))
        gradient = (slope[:, None] * self.design)[self.queries]
        return np.sqrt(
            (gradient * np.linalg.solve(information, gradient.T).T).sum(axis=1).mean() / n
        )


def spread_over(values: Floats) -> Ints:
    """The positions of the values at `N_QUERIES` even steps from the 5th to the 95th percentile."""
    ranks = (np.linspace(0.05, 0.95, N_QUERIES) * (len(values) - 1)).round().astype(np.intp)
    return np.argsort(values, kind="stable")[np.unique(ranks)]
