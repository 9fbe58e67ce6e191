"""The time-ordered splitter."""

from itertools import pairwise

import numpy as np

from pbie_bayes.inputs.arrays import Floats, Ints
from pbie_bayes.inputs.errors import InputError


def forward_cuts(ordered_time: Floats, n_origins: int, min_train: int) -> Ints:
    """Positions that cut the rows after the first `min_train` into blocks of about equal size.

    The last cut is the row count. Each cut moves on to the start of a time stamp, so tied times
    can leave fewer than `n_origins` blocks, or none.
    """
    n = len(ordered_time)
    wanted = np.linspace(min(max(min_train, 1), n), n, n_origins + 1).round().astype(np.intp)
    return np.unique(np.searchsorted(ordered_time, ordered_time[wanted - 1], side="right"))


def forward_splits(time: Floats, n_origins: int, min_train: int) -> list[tuple[Ints, Ints]]:
    """(train, test) row numbers at each origin; every training row is strictly the earlier.

    >>> for train, test in forward_splits(np.array([3.0, 1, 2, 2, 4]), n_origins=3, min_train=2):
    ...     print(train, test)
    [1 2 3] [0]
    [1 2 3 0] [4]
    """
    if n_origins < 1:
        raise InputError(f"n_origins must be at least 1, not {n_origins}")
    order = np.argsort(time, kind="stable")
    cuts = forward_cuts(time[order], n_origins, min_train)
    if len(cuts) < 2:
        raise InputError(
            f"no row is later than the first {min_train} of {len(time)}, so nothing is left to test"
        )
    return [(order[:start], order[start:stop]) for start, stop in pairwise(cuts)]
