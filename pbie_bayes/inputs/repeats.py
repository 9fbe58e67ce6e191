"""Tell copies of a row from independent rows that happen to be equal."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pbie_bayes.inputs.arrays import Floats, Ints

LEAST_DISTINCT = 10
"""With fewer distinct rows than this, a table is a sample of a few categories."""

EXCESS_ODDS = 20
"""Ties in y among rows with equal features are copies at this many times their odds by chance."""


def repeated_rows(X: np.ndarray | pd.DataFrame, y: ArrayLike) -> Ints:
    """A code from 0 for each row, which it shares with its copies and with no other row.

    Where X and y take few values, equal rows arise by chance, and are independent. So equal rows
    count as copies only if rows with equal X agree on y far more often than chance allows, or if
    every distinct row occurs a multiple of some k > 1 times. A row that alone makes up a large
    part of the table is an atom of the distribution. With no copies, row i has the code i.

    >>> x = np.random.default_rng(0).normal(size=(30, 1))
    >>> int(repeated_rows(np.vstack([x, x[:20]]), np.r_[x[:, 0], x[:20, 0]]).max()) + 1
    30
    >>> int(repeated_rows(np.arange(50)[:, None] % 2, x.repeat(2)[:50] > 0).max()) + 1
    50
    """
    cell = np.unique(row_hashes(X), return_inverse=True)[1]
    n, alone = len(cell), np.arange(len(cell))
    if cell.max() == n - 1:
        return alone
    values, level = np.unique(np.asarray(y, float), return_inverse=True)
    keys, row, counts = np.unique(
        cell * (len(values) + 1) + level, return_inverse=True, return_counts=True
    )
    if not LEAST_DISTINCT <= len(keys) < n:
        return alone
    atom = counts > max(n / 20, 3 * np.median(counts))
    if _ties_exceed_chance(keys[~atom], counts[~atom], values):
        return np.unique(np.where(atom[row], len(keys) + alone, row), return_inverse=True)[1]
    if (multiple := np.gcd.reduce(counts)) > 1:
        return np.argsort(np.argsort(row, kind="stable")) // multiple
    return alone


def row_hashes(X: np.ndarray | pd.DataFrame) -> np.ndarray:
    if isinstance(X, pd.DataFrame) and X.shape[1]:
        return pd.util.hash_pandas_object(X, index=False).to_numpy()
    cells = np.asarray(X, float) + 0.0  # no negative zero
    mix = np.random.default_rng(0).integers(2**63, size=cells.shape[1], dtype=np.uint64)
    return pd.util.hash_array(cells.ravel()).reshape(cells.shape) @ (2 * mix + 1)


def _ties_exceed_chance(keys: Ints, counts: Ints, values: Floats) -> bool:
    """Whether pairs of rows with equal X tie in y too often. A key codes a distinct (X, y).

    Chance is the larger of two estimates: the odds of a tie between rows with different X, and
    half the pairs with equal X whose y are one step apart, as for any smooth law on a grid.
    """
    cell, level = np.divmod(keys, len(values) + 1)
    n, size = float(counts.sum()), counts.astype(float)
    ties = (size @ size - n) / 2
    same_x = (np.square(np.bincount(cell, size)).sum() - n) / 2
    same_y = (np.square(np.bincount(level, size)).sum() - n) / 2
    other_x = n * (n - 1) / 2 - same_x
    if other_x == 0 or len(values) == 1:
        return False
    chance = (same_y - ties) / other_x
    if (n - len(np.unique(cell))) * (1 - chance) < 3:  # too few pairs could have disagreed
        return False
    gaps = np.append(np.diff(values), np.inf)
    step_apart = (np.diff(keys) == 1) & (gaps[level[:-1]] < 1.5 * gaps.min())
    on_grid = (size[:-1] * size[1:])[step_apart].sum() / 2
    return bool(ties > EXCESS_ODDS * max(on_grid, (same_x - ties) * chance / (1 - chance)))
