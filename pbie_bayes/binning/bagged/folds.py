"""Calibrate for new rows or new groups: each fold is scored by a member fitted without it."""

from dataclasses import dataclass

import numpy as np

from pbie_bayes.binning.bagged import constants
from pbie_bayes.binning.bagged.calibration import Calibration
from pbie_bayes.binning.bagged.cases import Cases
from pbie_bayes.binning.bagged.density_sets import density_levels, density_scores
from pbie_bayes.binning.bagged.ensemble import depth_scores
from pbie_bayes.binning.bagged.member import Member, Recipe
from pbie_bayes.inputs.arrays import Floats, Ints
from pbie_bayes.inputs.splits import deal_folds
from pbie_bayes.runner.kernels import thread_map

type Pairs = list[tuple[Ints, Ints]]

FEW_UNITS = 200
"""Below this many rows or groups, folds of equal size prove much more than unequal ones."""


@dataclass(frozen=True)
class Targets:
    """What calibration needs to know of each training row, beyond its `Cases`."""

    lower: Floats
    upper: Floats
    """The ends of its response's latent cell."""
    strata: Ints
    n_strata: int

    def scores(self, member: Member, located: Floats, rows: Ints) -> Floats:
        """(rows, 2): the scores for intervals and for sets."""
        cell = self.lower[rows], self.upper[rows]
        levels = density_levels(member.table, len(self.lower))
        return np.c_[
            depth_scores(member.table, located, *cell),
            density_scores(member.table, levels, located, *cell),
        ]


def deal(units: Ints, strata: Ints, n_folds: int, equal: bool, rng: np.random.Generator) -> Pairs:
    """(train, test) for each fold.

    With `equal`, few units make at least `n_folds` folds of one size. Those left over always train.
    """
    n_units = units.max() + 1
    if equal and n_units < FEW_UNITS and not strata.any():
        size = max(1, n_units // n_folds)
        fold, n_folds = (rng.permutation(n_units) // size)[units], n_units // size
    else:
        fold = deal_folds(units, n_folds, rng, strata if strata.any() else None)
    return [
        (np.flatnonzero(fold != f), np.flatnonzero(fold == f)) for f in range(min(n_folds, n_units))
    ]


def cross_calibrate(
    cases: Cases,
    targets: Targets,
    pairs: Pairs,
    recipe: Recipe,
    dealt: bool,
    rng: np.random.Generator,
) -> tuple[list[Member], list[Calibration]]:
    """A member for each pair, and each stratum's calibration. `dealt` pairs came from `deal`.

    Within a stratum every group weighs the same, whatever its size.

    References
    ----------
    Lee, Barber and Willett (2023), Distribution-free inference with hierarchical data,
    arXiv:2306.06342.
    """
    seeds = rng.integers(2**31, size=len(pairs)).tolist()

    def fit(f: int) -> tuple[Member, Floats]:
        train, test = pairs[f]
        member, _ = Member.fit(cases.take(train), recipe, np.random.default_rng(seeds[f]))
        held = cases.take(test)
        located = member.locate(member.place(held.inputs, held.frame), held.inputs)
        return member, targets.scores(member, located, test)

    members, scores = zip(*thread_map(fit, range(len(pairs)), len(cases) > 2000), strict=True)
    units, tests = cases.units(), [test for _, test in pairs]
    sizes = {len(np.unique(units[test])) for test in tests}
    calibrations = []
    for stratum in range(targets.n_strata):
        inside = targets.strata == stratum
        share = 1 / np.bincount(units, inside).clip(1)[units]
        weights = cases.weights * share
        folds = [
            np.c_[s, weights[test]][inside[test]] for s, test in zip(scores, tests, strict=True)
        ]
        tested = np.concatenate([test[inside[test]] for test in tests])
        totals = np.bincount(units[tested], weights[tested], 1) / np.bincount(
            units[tested], share[tested], 1
        ).clip(1)
        own = (
            totals
            @ totals
            / (totals.sum() or 1.0)
            * (1 if cases.groups is None else constants.NEW_GROUP)
        )
        n_units = round(share[tested].sum()) if dealt else 0
        least = cases.weights[tested].min(initial=np.inf)
        balanced = dealt and len(sizes) == 1 and not targets.strata.any()
        calibrations.append(Calibration.of(folds, own, n_units, least, balanced))
    return list(members), calibrations
