"""The responses of each bin of one partition: their ECDF, quantiles and CRPS."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from pbie_bayes.inputs.arrays import Floats, Ints


@dataclass(frozen=True)
class Bins:
    """Bin b holds `responses[offsets[b]:offsets[b + 1]]`, in rising order."""

    responses: Floats
    offsets: Ints

    @classmethod
    def of(cls, labels: Ints, y: Floats, n_bins: int) -> Self:
        """From each row's bin and response."""
        offsets = np.append(0, np.cumsum(np.bincount(labels, minlength=n_bins)))
        by_y = np.argsort(y)
        return cls(y[by_y[np.argsort(_narrow(labels[by_y]), kind="stable")]], offsets)

    @property
    def counts(self) -> Ints:
        """The rows in each bin."""
        return np.diff(self.offsets)

    def span(self, b: int) -> slice:
        """Where a bin's rows lie."""
        return slice(self.offsets[b], self.offsets[b + 1])

    def means(self) -> Floats:
        """The mean of each bin, none of which may be empty."""
        least = self.responses[self.offsets[:-1]]
        excess = np.add.reduceat(self.responses - least.repeat(self.counts), self.offsets[:-1])
        return least + excess / self.counts

    def quantiles(self, q: Floats) -> Floats:
        """The least response at which each bin's ECDF reaches q, (bins, len(q))."""
        rank = np.ceil(self.counts[:, None] * q * (1 - 1e-12)).astype(np.intp).clip(1)
        return self.responses[self.offsets[:-1, None] + rank - 1]

    def at_most(self, t: Floats) -> Ints:
        """How many of each bin's responses are at most t, (bins, len(t))."""
        bins = np.split(self.responses, self.offsets[1:-1])
        return np.array([np.searchsorted(responses, t, "right") for responses in bins])

    def rank_range(self, labels: Ints, y: Floats) -> tuple[Floats, Floats]:
        """The ECDF just below y and at y, once y has joined its bin."""
        below, at = np.empty((2, len(y)))
        for b, rows in rows_by_bin(labels):
            responses = self.responses[self.span(b)]
            below[rows] = responses.searchsorted(y[rows], "left") / (len(responses) + 1)
            at[rows] = (responses.searchsorted(y[rows], "right") + 1) / (len(responses) + 1)
        return below, at

    def crps(self, labels: Ints, y: Floats) -> Floats:
        """CRPS of y under its bin's ECDF: mean |y_i - y| - W / m²."""
        scores = np.empty(len(y))
        for b, rows in rows_by_bin(labels):
            responses = self.responses[self.span(b)]
            m, centre = len(responses), responses[len(responses) // 2]
            sums, k = np.append(0, np.cumsum(responses - centre)), responses.searchsorted(y[rows])
            distance = (2 * k - m) * (y[rows] - centre) + sums[m] - 2 * sums[k]
            pairs = (responses - centre) @ np.arange(1 - m, m, 2)
            scores[rows] = distance / m - pairs / m**2
        return scores


def rows_by_bin(labels: Ints) -> Iterator[tuple[int, Ints]]:
    """Each bin that occurs among the labels, with the positions at which it does."""
    order = np.argsort(_narrow(labels), kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        yield int(labels[rows[0]]), rows


def _narrow(labels: Ints) -> np.ndarray:
    """The labels in their smallest type, which NumPy sorts in linear time up to 16 bits."""
    return labels.astype(np.min_scalar_type(labels.max(initial=0)))
