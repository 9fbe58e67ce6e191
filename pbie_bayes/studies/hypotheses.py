"""The specification's H0, H1 and H2, tested as one family."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.inputs.settings import as_real
from pbie_bayes.studies.components import COMPONENTS
from pbie_bayes.studies.roster import UNCALIBRATED
from pbie_bayes.studies.scoring import SAMPLES
from pbie_bayes.studies.verdicts import Condition, as_dataset, judge

TIE = 0.01
"""Brier scores closer than this are tied. It is about the published sd over seeds."""

ECE_TARGET = 0.05
HYPOTHESES = {
    "H0": "Lower Brier than each uncalibrated baseline, and tied with logistic + isotonic",
    "H1": "ECE within 0.05, and below that of each uncalibrated baseline",
    "H2": "Together the components gain more than the sum of their separate gains",
}


@dataclass(frozen=True, eq=False)
class Evidence:
    """One forecaster's scores and its rivals', per seed, on one sample of one regime."""

    model: str
    sample: str
    ablated: xr.DataArray
    rivals: xr.DataArray

    def own(self, metric: str, removed: str = "nothing") -> Floats:
        """The forecaster's scores."""
        return self.ablated.sel(metric=metric, removed=removed).values

    def less(self, rival: str, metric: str, removed: str = "nothing") -> Floats:
        """The forecaster's scores less a rival's, or NaN if that rival did not run."""
        ran = rival in self.rivals.indexes["model"]
        theirs = self.rivals.sel(model=rival, metric=metric).values if ran else np.nan
        return self.own(metric, removed) - theirs

    def cost_of(self, removed: str) -> Floats:
        """The rise in the Brier score when a component is removed."""
        return self.own("brier", removed) - self.own("brier")

    def summed_costs(self) -> Floats:
        """The sum of the four components' separate contributions."""
        return np.sum([self.cost_of(name) for name in COMPONENTS], axis=0)


def each_evidence(comparison: xr.Dataset, ablation: xr.Dataset) -> Iterator[Evidence]:
    """The evidence on each ablated forecaster and sample, in the ablation's first regime."""
    regime = ablation["regime"].values[0].item()
    if regime not in comparison["regime"] or not comparison["seed"].equals(ablation["seed"]):
        raise InputError("the comparison and the ablation must share their regime and seeds")
    for model in ablation["model"].values.tolist():
        for sample in SAMPLES:
            ablated = ablation[sample].sel(regime=regime, model=model)
            yield Evidence(model, sample, ablated, comparison[sample].sel(regime=regime))


def hypothesis_tests(evidence: Evidence, alpha: float) -> list[dict[str, Any]]:
    """Thirteen tests: six for H0, six for H1 and one for H2."""
    tie = evidence.less("logistic + isotonic", "brier")
    synergy = evidence.cost_of("all four") - evidence.summed_costs()

    def beats(label: str, metric: str) -> list[Condition]:
        return [
            Condition(f"{label} less that of {rival}", evidence.less(rival, metric), high=0)
            for rival in UNCALIBRATED
        ]

    family = {
        "H0": [
            *beats("Brier", "brier"),
            Condition("Brier less that of logistic + isotonic", tie, -TIE, TIE),
        ],
        "H1": [Condition("ECE", evidence.own("ece"), high=ECE_TARGET), *beats("ECE", "ece")],
        "H2": [Condition("total improvement less the sum of contributions", synergy, low=0)],
    }
    names = [name for name, conditions in family.items() for _ in conditions]
    tests = judge([condition for group in family.values() for condition in group], alpha)
    return [test | {"hypothesis": name} for name, test in zip(names, tests, strict=True)]


def judge_hypotheses(
    comparison: xr.Dataset, ablation: xr.Dataset, alpha: float = 0.05
) -> xr.Dataset:
    """Each test's `value`, interval, Holm p-values and `verdict`, over (model, sample, measure)."""
    alpha = as_real(alpha, "alpha", 0.001, 0.5)
    rows = [
        test | {"model": evidence.model, "sample": evidence.sample}
        for evidence in each_evidence(comparison, ablation)
        for test in hypothesis_tests(evidence, alpha)
    ]
    return as_dataset(rows, ["model", "sample", "measure"]).assign_attrs(alpha=alpha)
