"""The bank of Kalman filters that follows a drifting response, and its forward errors."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pbie_bayes.binning.bagged import online_kernels as kernels
from pbie_bayes.inputs.arrays import Bools, Floats, State
from pbie_bayes.inputs.records import Records
from pbie_bayes.streaming.design import FARTHEST, HORIZONS, FilterDesign
from pbie_bayes.streaming.replay import Replay
from pbie_bayes.streaming.window import Window

VAGUE = 1e4

MEMBERS = np.array(
    [
        *[(0, level, 0, 0, VAGUE) for level in (0, 1e-3, 1e-2, 0.1, 1, 10)],
        *[(0, speed, 0, speed, VAGUE) for speed in (1e-3, 1e-2, 0.1, 1)],
        *[(0, level, 0, 0, 0) for level in (0.1, 100)],
        *[(0, level, trend, 0, 0) for level, trend in ((1e-2, 1e-6), (1, 1e-3), (10, 0.1))],
        *[(1, level, 0, 0, 0) for level in (1e-5, 1e-3, 0.03, 1)],
        (1, 1e-3, 0, 1e-3, 0.1),
    ]
)
"""For each filter: whether it adds to the fitted model's median; the variance of one row's step in
its level, its trend and each slope; and the slopes' prior variance. All are in units of σ²."""

KEPT_ERRORS = 1_000
"""The latest scaled errors, which give the predictive distribution its shape."""

_ARRAYS = ("mean", "cov", "earlier", "earlier_time", "losses", "clock", "sizes", "scores")


@dataclass(frozen=True)
class Filters:
    """The filters at one moment: see `run_filters` and `run_sizes`."""

    mean: Floats
    cov: Floats
    earlier: Floats
    earlier_time: Floats
    losses: Floats
    clock: Floats
    sizes: Floats
    scores: Floats
    errors: Floats

    @cached_property
    def sorted_errors(self) -> Floats:
        return np.sort(self.errors)


@dataclass(frozen=True)
class Bank:
    """The filters, what they see, and their state before and after the kept rows."""

    design: FilterDesign
    members: Floats
    floor: float
    """Added to |forecast| where errors are taken to grow as its square root."""
    states: Replay[Filters]

    @classmethod
    def start(cls, window: Window) -> Bank:
        """Run new filters over the kept rows."""
        design, (offset, _, trend, _, slopes) = FilterDesign.learn(window), MEMBERS.T
        k, d, now = len(MEMBERS), len(design.chosen) + 2, window["time"][0] / design.row_time
        mean, variance = np.zeros((2, k, d))
        mean[:, 0] = np.where(offset, 0, window["y"][0])
        variance[:, 0], variance[:, 1] = np.where(offset, 0.01, VAGUE), 100 * (trend > 0)
        variance[:, 2:] = slopes[:, None]
        origin = Filters(
            mean,
            variance[:, None] * np.eye(d),
            np.tile(mean, (HORIZONS, 2, 1, 1)),
            np.full((HORIZONS, 2), now),
            np.zeros((HORIZONS, k + 1)),
            np.array([now, 0, 0, 0]),
            np.zeros((3, len(kernels.DECAYS))),
            np.zeros((2, len(kernels.BLENDS))),
            np.empty(0),
        )
        floor = float(np.median(np.abs(window["y"]))) / 20 or float(np.abs(window["y"]).mean()) or 1
        return cls(design, MEMBERS, floor, Replay(origin, origin)).learn(window, 0, 0)

    def forecast(self, rows: Records, fitted: Floats, steps: float) -> tuple[Floats, Floats]:
        """Each row's centre, and the size of its error. A row with no time lies `steps` ahead."""
        at, design = self.states.present, self.design
        ahead = np.full(len(rows), steps)
        if rows.time is not None:
            ahead = np.maximum(rows.time / design.row_time - at.clock[0], 0)
        waited = ahead * design.row_time if design.row_time < np.inf else ahead
        horizon = design.horizon(waited)
        centre = kernels.forecast_rows(
            at.mean, at.losses, at.clock[2], self._offset, self._terms(rows), fitted, ahead, horizon
        )
        # Errors grow with the horizon as they have so far, and past the last as a random walk's.
        missed = at.losses[:, -1] + 1e-300
        excess = np.clip(missed[horizon] / missed[0], 1, 1e6) ** 2 - 1
        excess *= np.maximum(waited / (FARTHEST * design.stamp_time), 1)
        size = kernels.error_sizes(at.sizes, at.scores, self._growth(centre))
        return centre, size * np.sqrt(1 + excess)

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
        if not rows["weight"].all():
            rows = rows.take(np.flatnonzero(rows["weight"]))
        mean, cov, earlier, times, losses, clock, sizes, scores = (
            getattr(at, key).copy() for key in _ARRAYS
        )
        steps = self.members[:, 1:4].repeat([1, 1, len(self.design.chosen)], axis=1)
        X, time, y = self._terms(rows.rows), rows["time"] / self.design.row_time, rows["y"]
        state = mean, cov, earlier, times, losses, clock
        centre = kernels.run_filters(
            *state, steps, self._offset, X, rows["fitted"], time, y, rows["weight"]
        )
        scaled = kernels.run_sizes(sizes, scores, y - centre, self._growth(centre), at.clock[3])
        return Filters(*state, sizes, scores, np.concatenate([at.errors, scaled])[-KEPT_ERRORS:])

    def to_state(self) -> State:
        """The bank as plain data."""
        own = {"members": self.members, "floor": self.floor}
        return own | {"design": self.design.to_state()} | self.states.to_state()

    @classmethod
    def from_state(cls, state: State) -> Bank:
        """The inverse of `to_state`."""
        states = Replay.from_state(state, Filters)
        return cls(
            FilterDesign.from_state(state["design"]), state["members"], state["floor"], states
        )

    @property
    def _offset(self) -> Bools:
        return self.members[:, 0] > 0

    def _terms(self, rows: Records) -> Floats:
        """A one for the level, a zero for the trend, and the features."""
        X = np.zeros((len(rows), len(self.design.chosen) + 2))
        X[:, 0], X[:, 2:] = 1, self.design.features(rows)
        return X

    def _growth(self, centre: Floats) -> Floats:
        return np.sqrt(np.abs(centre) + self.floor)
