"""A test of calibration that may be looked at after every row.

If each outcome is Bernoulli(p) given the earlier ones, the likelihood ratio of any rival forecast,
counted from any row s on, is a martingale with mean 1. So is its average over rivals k and starts:

    Eₜ = Σₛ πₛ Σₖ aₖ Πᵢ₌ₛ..ₜ qₖ(yᵢ) / p(yᵢ),    πₛ = c / ((c + s) (c + s + 1))

By Ville's inequality, the chance that Eₜ ever reaches 20 is then at most 5%.

References
----------
Shin, Ramdas and Rinaldo (2024), E-detectors: a nonparametric framework for sequential change
detection. The New England Journal of Statistics in Data Science 2.
Arnold, Henzi and Ziegel (2023), Sequentially valid tests for forecast calibration. The Annals of
Applied Statistics 17.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from pbie_bayes.inputs.arrays import Bools, Floats, State

THRESHOLD = 20.0
"""The evidence that raises the alarm."""

MEDIAN_START = 2_000.0
"""c: half of the prior on when the forecasts go wrong lies before this row."""

MISCALIBRATED = np.array(
    [
        *[(shift, 1, 0.3) for shift in (1, -1)],
        *[(shift, 1, 0.08) for shift in (0.4, -0.4)],
        *[(0, slope, 0.08) for slope in (0, 0.5, 2)],
    ]
)
"""The rivals of a probability forecast: a shift of its log-odds, their slope, and aₖ."""

TOO_RARE = np.array([(0.5, 1, 0.3), (1, 1, 0.4), (2.5, 1, 0.3)])
"""The rivals of a bound on a probability, such as an interval's chance of a miss."""


@dataclass(frozen=True)
class Alarm:
    """The state of the test after `rows` outcomes.

    >>> rng = np.random.default_rng(0)
    >>> p, time = np.full(500, 0.3), np.arange(500.0)
    >>> [Alarm().watch(rng.random(500) < truth, p, time)[0].raised for truth in (0.3, 0.55)]
    [False, True]
    """

    rows: int = 0
    log_ratios: Floats | float = -np.inf
    """For each rival, log Σₛ πₛ Π q / p over the starts so far."""
    raised: bool = False
    """Whether the evidence reached `THRESHOLD` in the latest rows."""

    def watch(
        self,
        y: Floats | Bools,
        p: Floats,
        time: Floats,
        rivals: Floats = MISCALIBRATED,
        weight: Floats | float = 1.0,
    ) -> tuple[Alarm, Floats]:
        """The test after more rows, in time order, and log Eₜ at each.

        Rows that share a time stamp count together, so their order changes nothing. A test that
        was raised starts afresh. A row's ratio is raised to its `weight`, from 0 to 1, which keeps
        the test valid where the weights undo a sampling by outcome.
        """
        before = Alarm() if self.raised else self
        log_odds, sign = logit(p.clip(1e-9, 1 - 1e-9))[:, None], 2.0 * y[:, None] - 1
        rival = rivals[:, 0] + rivals[:, 1] * log_odds
        gains = np.logaddexp(0, -sign * log_odds) - np.logaddexp(0, -sign * rival)
        gains *= np.reshape(weight, (-1, 1))
        edges = np.concatenate([[0], np.flatnonzero(time[1:] != time[:-1]) + 1, [len(y)]])
        gains = np.add.reduceat(gains, edges[:-1])
        total = gains.cumsum(axis=0)
        unstarted = MEDIAN_START / (MEDIAN_START + before.rows + edges)
        starts = np.log(unstarted[:-1] - unstarted[1:])[:, None] + gains - total
        ratios = total + np.logaddexp(before.log_ratios, np.logaddexp.accumulate(starts))
        started = np.logaddexp.reduce(ratios + np.log(rivals[:, 2]), axis=1)
        evidence = np.logaddexp(started, np.log(unstarted[1:]))
        raised = bool(evidence.max() >= np.log(THRESHOLD))
        after = Alarm(before.rows + len(y), ratios[-1], raised)
        return after, evidence.repeat(edges[1:] - edges[:-1])

    def to_state(self) -> State:
        """The test as plain data; `Alarm(**state)` restores it."""
        return {"rows": self.rows, "log_ratios": self.log_ratios, "raised": self.raised}
