"""Which rows one partition uses, and for what."""

import numpy as np

from pbie_bayes.binning.features import cells
from pbie_bayes.inputs.arrays import Bools, Floats, Ints
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.inputs.records import Records
from pbie_bayes.inputs.splits import independent_units


def one_of_each_unit(rows: Records, y: Floats, rng: np.random.Generator) -> Ints:
    """A random row of each group, or of each set of copies. These are independent."""
    units = independent_units(cells(rows), y, rows.group if rows.time is None else None)
    if units.max() == len(y) - 1:
        return np.arange(len(y))
    if units.max() == 0:
        raise InputError("every row is in one group, and at least 2 groups are needed")
    order = np.arange(len(y)) if rows.group is None else rng.permutation(len(y))
    return np.sort(order[np.unique(units[order], return_index=True)[1]])


def rarest_share(rows: Records) -> float:
    """The share of the rows in the smallest stratum."""
    if rows.strata is None:
        return 1.0
    return float(np.unique(rows.strata, return_counts=True)[1].min() / len(rows))


def first_half(rows: Records, rng: np.random.Generator) -> Bools:
    """The rows that choose the partition: the earlier half, or a random one."""
    if rows.time is None:
        return rng.permutation(len(rows)) < len(rows) // 2
    return np.argsort(np.argsort(rows.time, kind="stable")) < len(rows) // 2
