"""The drifting members: filters at many speeds of drift, weighed against the fitted model.

Each is a logistic regression on the features and on the fitted model's log-odds, so it inherits
that model's curves, interactions and reading of the experts, and learns what has changed since.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logit

from pbie_bayes.forecast.online.mixing import follow_record, new_errors
from pbie_bayes.forecast.online.stream import Drift
from pbie_bayes.forecast.posterior.filters import project, run_filters
from pbie_bayes.inputs.arrays import Floats, State
from pbie_bayes.inputs.records import Records
from pbie_bayes.streaming.design import FARTHEST, HORIZONS, FilterDesign
from pbie_bayes.streaming.replay import Replay
from pbie_bayes.streaming.window import KEPT_ROWS, Window

SPEEDS = np.array(
    [
        *[(level, 0) for level in (0, 1e-3, 1e-2, 0.1, 1)],
        *[(level, 1e-4) for level in (1e-4, 1e-2)],
        *[(level, 1e-3) for level in (1e-3, 1e-2, 0.1, 1)],
        *[(level, 1e-2) for level in (1e-2, 0.1, 1)],
        *[(level, 0.1) for level in (0.1, 1, 10)],
        (3, 0.03),
    ]
)
"""For each filter, the variance of one row's step in the intercept and in each slope."""

FITTED_SHARE = 0.5
"""The prior weight of the fitted model. The filters share the rest equally."""

LEARNING_RATE = 0.5
"""η of the members' weights. Below 1, several members share the forecast."""

FITTED_IN_INTERVAL = 0.3
"""The fitted model's weight counts this much in the interval, since its own interval allows for no
drift since the fit. At 1, a 95% interval covers 90% under a slow rotation."""

INTERCEPT_VARIANCE, SLOPE_VARIANCE = 1.0, 0.1
"""Of a filter's prior, whose mean is the fitted model's forecast."""

LEAST_SPREAD = 0.1
"""In standard deviations: the least that a feature's spread about its median is taken to be."""

WIDEST = 400.0
"""At this variance of the log-odds, an interval is already all of 0 to 1."""

_ARRAYS = ("mean", "cov", "earlier", "earlier_time", "weights", "errors")


@dataclass(frozen=True)
class Filters:
    """The filters and their weights at one moment: see `run_filters` and `follow_record`."""

    mean: Floats
    cov: Floats
    earlier: Floats
    earlier_time: Floats
    weights: Floats
    """A row for each horizon: the fitted model's weight, then each filter's."""
    errors: Floats
    stamp: int
    now: float


@dataclass(frozen=True)
class Bank:
    """The filters, what they see, and their state before and after the kept rows."""

    design: FilterDesign
    scaling: Floats
    """Each feature's median, and its mean distance from that, scaled to be a normal's sd."""
    speeds: Floats
    prior: Floats
    """Of the weights."""
    states: Replay[Filters]

    @classmethod
    def start(cls, window: Window) -> Bank:
        """Run new filters over the kept rows."""
        design = FilterDesign.learn(window)
        k, d, now = len(SPEEDS), len(design.chosen) + 2, float(window["time"][0])
        mean = np.tile(np.eye(d)[-1], (k, 1))
        cov = np.tile(np.diag([INTERCEPT_VARIANCE] + [SLOPE_VARIANCE] * (d - 1)), (k, 1, 1))
        prior = np.r_[FITTED_SHARE, np.full(k, (1 - FITTED_SHARE) / k)]
        earlier = np.tile(mean, (HORIZONS, 2, 1, 1)), np.full((HORIZONS, 2), now)
        weights = np.tile(prior, (HORIZONS, 1)), new_errors(HORIZONS)
        origin = Filters(mean, cov, *earlier, *weights, 0, now)
        features = design.features(window.rows)
        middle = np.median(features, axis=0)
        spread = np.maximum(1.25 * np.abs(features - middle).mean(axis=0), LEAST_SPREAD)
        marks = design.chosen >= window.rows.numbers.shape[1]  # a rare label gets no larger
        scaling = np.where(marks, [[0.0], [1.0]], [middle, spread])
        bank = cls(design, scaling, SPEEDS, prior, Replay(origin, origin))
        return bank.learn(window, 0, 0)

    @cached_property
    def steps(self) -> Floats:
        """q, per unit of time. The slope on the fitted log-odds does not drift."""
        steps = np.zeros(self.states.origin.mean.shape)
        steps[:, :1], steps[:, 1:-1] = self.speeds[:, :1], self.speeds[:, 1:]
        return steps / self.design.row_time

    @property
    def weights(self) -> dict[str, float]:
        """Each filter's weight one time stamp ahead, under a name that gives its speeds."""
        names = (f"drift (level {level:g}, slopes {slopes:g})" for level, slopes in self.speeds)
        return dict(zip(names, self.states.present.weights[0, 1:].tolist(), strict=True))

    def terms(self, rows: Records, fitted: Floats) -> Floats:
        """A column of ones, the features with their tails drawn in, and the fitted log-odds."""
        X = np.ones((len(rows), len(self.design.chosen) + 2))
        middle, spread = self.scaling
        X[:, 1:-1] = 2 * np.arcsinh((self.design.features(rows) - middle) / (2 * spread))
        X[:, -1] = logit(fitted.clip(1e-6, 1 - 1e-6))
        return X

    def forecast(self, rows: Records, fitted: Floats) -> Drift:
        """What the filters say of some rows. A row with no time comes next."""
        at, design = self.states.present, self.design
        if rows.time is None:
            ahead = np.full(len(rows), design.row_time if design.row_time < np.inf else 0.0)
        else:
            ahead = np.maximum(rows.time - at.now, 0)
        X, limit = self.terms(rows, fitted), FARTHEST * design.stamp_time
        mean, variance, p = project(at.mean, at.cov, self.steps, X, ahead, limit)
        weight = at.weights[design.horizon(ahead), 1:].T
        posterior = at.weights[0, 1:] / (1 - (1 - FITTED_IN_INTERVAL) * at.weights[0, 0])
        return Drift(weight, p, posterior, mean, np.minimum(variance, WIDEST))

    def explained(
        self, rows: Records, fitted: Floats, baseline: Floats, effect: Floats, log_odds: Floats
    ) -> tuple[Floats, Floats]:
        """The baseline and each column's effect on `log_odds`, from those on the fitted model's.

        The members' weighted mean log-odds is linear in both. What averaging probabilities and
        their uncertainty change beyond that is shared out in proportion to the terms' sizes.
        """
        X, weight = self.terms(rows, fitted), self.forecast(rows, fitted).weight.T
        coef = weight @ self.states.present.mean
        terms = np.column_stack([np.broadcast_to(baseline, len(X)), effect])
        terms *= (1 - weight.sum(axis=1) + coef[:, -1])[:, None]
        columns = np.r_[0, 1 + self.design.encoder.source[self.design.chosen]]
        np.add.at(terms.T, columns, (coef * X)[:, :-1].T)
        sizes = np.abs(terms)
        sizes[:, 0] += 1e-9
        terms += sizes * ((log_odds - terms.sum(axis=1)) / sizes.sum(axis=1))[:, None]
        return terms[:, 0], terms[:, 1:]

    def learn(self, window: Window, first: int, known: int) -> Bank:
        """After a window of `known` rows has changed from the position `first` on."""
        return replace(self, states=self.states.learn(self.advance, window, first, known))

    def forget(self, dropped: Window, kept: Window) -> Bank:
        """After the window has lost its first rows. A new label makes the filters start again."""
        if (design := self.design.renewed(kept)) is None:
            return Bank.start(kept)
        return replace(self, design=design, states=self.states.forget(self.advance, dropped))

    def advance(self, at: Filters, rows: Window) -> Filters:
        """The state after some more rows."""
        if len(rows) > KEPT_ROWS:
            for i in range(0, len(rows), KEPT_ROWS):
                at = self.advance(at, rows.take(slice(i, i + KEPT_ROWS)))
            return at
        mean, cov, earlier, times, weights, errors = (getattr(at, k).copy() for k in _ARRAYS)
        X, time, y = self.terms(rows.rows, rows["fitted"]), rows["time"], rows["y"]
        given, stamp = run_filters(
            mean, cov, self.steps, earlier, times, at.stamp, at.now, X, time, y, rows["weight"]
        )
        given[:, :, 0] = np.abs(rows["fitted"] + (y - 1))[:, None]
        follow_record(weights, errors, self.prior, given, y, rows["weight"], LEARNING_RATE)
        now = max(at.now, float(time[-1]))
        return Filters(mean, cov, earlier, times, weights, errors, stamp, now)

    def to_state(self) -> State:
        """The bank as plain data."""
        own = {"scaling": self.scaling, "speeds": self.speeds, "prior": self.prior}
        return own | {"design": self.design.to_state()} | self.states.to_state()

    @classmethod
    def from_state(cls, state: State) -> Bank:
        """The inverse of `to_state`."""
        states = Replay.from_state(state, Filters)
        return cls(
            FilterDesign.from_state(state["design"]),
            state["scaling"],
            state["speeds"],
            state["prior"],
            states,
        )
