"""What the twin of a forecaster is: the PyMC models that it claims to be, and those claims."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr

from pbie_bayes import bayes  # loads PyMC only when something is sampled
from pbie_bayes.checks.twins.levels import width_of
from pbie_bayes.forecast.base import LeakWarning
from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.inputs.records import Records
from pbie_bayes.verification.estimates import Estimate
from pbie_bayes.verification.verdicts import Comparison, judge

LEVEL = 0.95
"""The level of the intervals that are compared."""
ROUNDING = 1e-6
"""The relative error allowed in a sum, or in a Beta's shape."""


@dataclass(frozen=True)
class Training:
    """The training table, read once."""

    rows: Records
    outcome: Floats
    sample_weight: Floats


@dataclass(frozen=True)
class Query:
    """The rows at which forecasts are compared."""

    rows: Records
    said: xr.Dataset
    """The forecaster's `Twin.stages` there."""

    @property
    def labels(self) -> list[str]:
        """A name for each row."""
        return [f"row {row}" for row in self.said["query"].values]


@dataclass(frozen=True)
class Assumption:
    """Something that the twin takes from the forecaster, and so cannot check."""

    family: str
    label: str
    share: float
    """The part of the forecast, from 0 to 1, that rests on it."""
    value: float = np.nan


type Claims = tuple[list[Comparison], list[Assumption]]


@dataclass(frozen=True)
class Nuts:
    """Samples regressions, all in one compiled model of `width` parameters."""

    sampler: bayes.Sampler
    rng: np.random.Generator
    width: int = 0

    def sample(
        self, model: bayes.LinearModel, label: str, watched: Floats | None = None
    ) -> bayes.Regression:
        """Sample it. To compare only the forecasts of the `watched` rows takes half the draws.

        The coordinates are whitened already, so a third of the warm-up does at first. The worst
        R-hat of many passes 1.01 now and then, so a failed run is tried again at greater length.
        """
        full = self.sampler
        tries = [replace(full, tune=max(full.tune // 3, 10))]
        if watched is not None and full.draws >= 1000:
            tries.insert(0, replace(tries[0], draws=full.draws // 2))
        if full.chains * full.draws >= 1000:
            tries.append(replace(full, tune=2 * full.tune, target_accept=0.95))
        for sampler in tries:
            fit = bayes.sample_regression(model, sampler, self.rng, label, self.width)
            if (fit := replace(fit, watched=watched)).health.ok:
                break
        return fit

    def stretched(self, draws: Floats) -> Floats:
        """A shorter run's draws, each repeated in place, to line up with a full run's."""
        return draws[:, np.arange(self.sampler.draws) * draws.shape[1] // self.sampler.draws]


class Twin[Estimator](ABC):
    """A fitted forecaster's Bayesian model, built from the raw rows and the settings, and sampled.

    Each step on the way to a forecast is compared. A later step may then start from the
    forecaster's value of an earlier one, so that Monte Carlo errors do not pile up.
    """

    name: ClassVar[str]
    takes_experts: ClassVar[bool] = True

    def __init__(self, estimator: Estimator, training: Training, query: Query, nuts: Nuts) -> None:
        self.estimator, self.training, self.query, self.nuts = estimator, training, query, nuts
        self.runs: dict[str, bayes.Regression] = {}
        """Each regression that has been sampled, by what it is."""

    @staticmethod
    def forecast(estimator: Any, X: pd.DataFrame) -> Floats:
        """P_final. The rows may be training rows: both sides see them, and none is scored."""
        with warnings.catch_warnings(action="ignore", category=LeakWarning):
            return estimator.predict_proba(X)[:, 1]

    @classmethod
    def stages(cls, estimator: Any, X: pd.DataFrame) -> xr.Dataset:
        """What the forecaster says of the rows, over `query`.

        `p_final`, `lower` and `upper` are from `predict_proba` and `predict_interval` themselves.
        """
        with warnings.catch_warnings(action="ignore", category=LeakWarning):
            parts, (lower, upper) = cls._parts(estimator, X), cls._interval(estimator, X).T
        public = {"p_final": cls.forecast(estimator, X), "lower": lower, "upper": upper}
        return parts.assign({name: ("obs", v) for name, v in public.items()}).rename(obs="query")

    @staticmethod
    def synthesis(estimator: Any, psi_scen: Any, psi_post: Floats) -> Floats:
        """P_final, from the scenarios' forecast and the updated intuition."""
        return psi_post

    @classmethod
    def width(cls, estimator: Any) -> int:
        """The coefficients of the widest regression that the twin will sample."""
        return width_of(estimator.posterior_)

    @classmethod
    def is_declared(cls, estimator: Any) -> bool:
        """Whether a fitted forecaster holds all that its twin reads. If not, a refit is checked."""
        return True

    def beyond_refit(self, estimator: Any, X: pd.DataFrame) -> Claims:
        """What can be checked of a forecaster that is not declared, at the query rows X."""
        return [], [Assumption("refit", "", 1.0)]

    @property
    @abstractmethod
    def base(self) -> bayes.Regression:
        """The base learner, which fills ArviZ's groups."""

    @property
    @abstractmethod
    def draws(self) -> xr.Dataset:
        """`psi_base`, `p_final` and any stages between, over `chain`, `draw` and `query`."""

    @abstractmethod
    def comparisons(self) -> Iterator[Comparison]:
        """Every quantity that both sides have."""

    def assumptions(self) -> Iterator[Assumption]:
        """Everything that the twin takes on trust."""
        estimator: Any = self.estimator
        rows = self.training.rows
        yield Assumption("encoding", "", 1.0)
        if rows.time is not None and estimator.t_query_ < rows.time.max():
            yield Assumption("present", "", 1.0, estimator.t_query_)

    def groups(self) -> dict[str, xr.Dataset]:
        """Further groups of the result, which only this forecaster has."""
        return {}

    def table(self, more: Sequence[Comparison] = (), also: Sequence[Assumption] = ()) -> xr.Dataset:
        """The verdict on each quantity. An `assumed` row has its `share` of the forecast."""
        compared, assumed = [*self._compared, *more], [*also, *self.assumptions()]
        trusted = [
            Comparison(a.family, [a.label], "assumed", a.value, Estimate(np.nan), np.nan, True)
            for a in assumed
        ]
        table = judge(compared + trusted)
        share = np.full(table.sizes["quantity"], np.nan)
        share[-len(assumed) :] = [a.share for a in assumed]
        return table.assign(share=("quantity", share))

    @property
    def sampled_well(self) -> bool:
        """Whether every run so far converged."""
        return all(fit.health.ok for fit in self.runs.values())

    @cached_property
    def _compared(self) -> list[Comparison]:
        return list(self.comparisons())

    @classmethod
    def _parts(cls, estimator: Any, X: pd.DataFrame) -> xr.Dataset:
        return estimator.explain(X)

    @classmethod
    def _interval(cls, estimator: Any, X: pd.DataFrame) -> Floats:
        return estimator.predict_interval(X, LEVEL)

    def _sample(
        self, model: bayes.LinearModel, label: str, watched: Floats | None = None
    ) -> bayes.Regression:
        self.runs[label] = self.nuts.sample(model, f"the {label}", watched)
        return self.runs[label]

    def _labelled(self, draws: dict[str, Floats]) -> xr.Dataset:
        sampler, dims = self.nuts.sampler, ("chain", "draw", "query")
        coords = {"chain": np.arange(sampler.chains), "draw": np.arange(sampler.draws)}
        return xr.Dataset(
            {name: (dims, self.nuts.stretched(values)) for name, values in draws.items()},
            coords | {"query": self.query.said["query"]},
        )


def identity(
    family: str, labels: Sequence[str], closed_form: Any, value: Any, per_unit: Any = 1.0
) -> Comparison:
    """A quantity that needs no sampling, and must match to within rounding."""
    allowed = ROUNDING * np.maximum(np.abs(value), 1e-3)
    return Comparison(
        family, labels, "identity", closed_form, Estimate(value), allowed, True, per_unit
    )
