"""A model that keeps the contract, sampled, with prediction on new rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from pbie_bayes.bayes import contract, graphs
from pbie_bayes.bayes.blocks import row_values
from pbie_bayes.bayes.catalog import ModelLike, find_model
from pbie_bayes.bayes.data import ModelData
from pbie_bayes.bayes.sampling import Run, Sampler, sample
from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.inputs.roles import Rows
from pbie_bayes.inputs.settings import Seed
from pbie_bayes.inputs.values import as_level

BLOCK = 1_000_000
"""Draws × rows evaluated at a time."""


@dataclass(frozen=True)
class Fit:
    """A model's draws, with the data that it saw."""

    name: str
    data: ModelData
    run: Run

    def logit(self, rows: Rows | None = None, every: int = 1) -> Floats:
        """The log-odds of the rows, by default the training rows, as (chain, draw, row)."""
        flat = self.logit_at(self.run.draws(every), rows)
        return flat.reshape(self.run.position.shape[0], -1, flat.shape[1])

    def logit_at(self, draws: graphs.Draws, rows: Rows | None = None) -> Floats:
        """The log-odds at any values of the free variables, as (draw, row)."""
        return np.hstack([*self._blocks(draws, self.data if rows is None else rows)])

    def predict_proba(self, rows: Rows) -> Floats:
        """The posterior predictive probability of the event, for each row."""
        blocks = self._blocks(self.run.draws(), rows)
        return np.concatenate([expit(block).mean(axis=0) for block in blocks])

    def predict_interval(self, rows: Rows, confidence_level: float = 0.95) -> Floats:
        """The equal-tailed posterior interval for each row's probability, of shape (n, 2)."""
        tail = (1 - as_level(confidence_level)) / 2
        blocks = self._blocks(self.run.draws(), rows)
        return expit(np.vstack([np.quantile(b, [tail, 1 - tail], axis=0).T for b in blocks]))

    @cached_property
    def exponents(self) -> Floats:
        """The weight that the model gave to each training row's likelihood."""
        return contract.exponents(self.run.model, self.data)

    @cached_property
    def _logit(self) -> Callable[[graphs.Draws, dict[str, Any]], Floats]:
        return graphs.over_draws(self.run.model, self.run.model["logit"])

    def _blocks(self, draws: graphs.Draws, rows: Rows) -> Iterator[Floats]:
        if rows.features.shape[1:] != self.data.features.shape[1:]:
            raise InputError(f"the new rows need {self.data.features.shape[1]} features")
        if rows.expert.shape[1] == 0:
            silent = np.full((len(rows.features), self.data.expert.shape[1]), np.nan)
            rows = Rows(rows.features, rows.time, silent)
        if rows.time is None and self.data.time is not None:
            rows = Rows(rows.features, np.full(len(rows.expert), self.data.time.max()), rows.expert)
        values, size = row_values(rows), max(BLOCK // len(next(iter(draws.values()))), 1)
        for start in range(0, len(rows.features), size):
            yield self._logit(draws, {name: v[start : start + size] for name, v in values.items()})


def fit_model(
    model: ModelLike,
    data: ModelData,
    sampler: Sampler | None = None,
    random_state: Seed = None,
    *,
    label: str | None = None,
) -> Fit:
    """Build a model on the data and sample it. A refit on other rows compiles nothing.

    `model` is a built-in name, a function `build(data)` or a file that defines one. `label` names
    it in progress messages.
    """
    name, build = find_model(model)
    built = contract.build_model(build, data)
    run = sample(
        built,
        sampler,
        random_state,
        label=label or f"the model {name}",
        before_compiling=lambda: contract.check_behaviour(built, data),
    )
    return Fit(name, data, run)
