"""Each published figure and claim, as conditions that a run can meet or fail."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr

from pbie_bayes.datasets.regression import GENERATORS
from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.inputs.settings import as_real
from pbie_bayes.studies.components import COMPONENTS
from pbie_bayes.studies.hypotheses import (
    ECE_TARGET,
    HYPOTHESES,
    TIE,
    Evidence,
    each_evidence,
    hypothesis_tests,
)
from pbie_bayes.studies.intervals import SPECIFIED
from pbie_bayes.studies.roster import BASELINES
from pbie_bayes.studies.verdicts import (
    NOT_REPRODUCED,
    REPRODUCED,
    Condition,
    as_dataset,
    deciding,
    judge,
)

TOLERANCE = 0.1
"""A figure is reproduced within this share of its distance from a perfect score."""

PRINTED = 0.001
"""The precision of the published figures: an exact equality must hold this closely."""


@dataclass(frozen=True)
class Claim:
    """What was published, and the conditions that must all hold for it to be so."""

    name: str
    statement: str
    conditions: Sequence[Condition]


def judge_claims(
    comparison: xr.Dataset,
    ablation: xr.Dataset,
    sensitivity: xr.Dataset,
    binning: xr.Dataset | None = None,
    propositions: xr.Dataset | None = None,
    *,
    alpha: float = 0.05,
) -> xr.Dataset:
    """Each claim's `verdict` over (claim, model, sample), for every model of the ablation.

    Beside it is the condition that settled it: its `measure`, our `value` with `lower` and
    `upper`, and the range, `low` to `high`, that the claim needs. Nothing is fitted, so a stored
    result can be judged again at once.
    """
    alpha = as_real(alpha, "alpha", 0.001, 0.5)

    def settle(claims: Sequence[Claim]) -> list[dict[str, Any]]:
        return [
            deciding(judge(claim.conditions, alpha))
            | {"claim": claim.name, "statement": claim.statement}
            for claim in claims
        ]

    shared = settle([] if binning is None else _binning_claims(binning["test"]))
    rows = []
    for evidence in each_evidence(comparison, ablation):
        tests = hypothesis_tests(evidence, alpha)
        own = [
            deciding([test for test in tests if test["hypothesis"] == name])
            | {"claim": name, "statement": statement}
            for name, statement in HYPOTHESES.items()
        ]
        noisy = sensitivity[evidence.sample].sel(model=evidence.model).sortby("noise")
        own += settle([*_score_claims(evidence), *_component_claims(evidence, noisy)])
        own += settle([_balance_claim(comparison["event_rate"])])
        if propositions is not None:
            own += _searched(propositions.sel(model=evidence.model))
        rows += [row | {"model": evidence.model, "sample": evidence.sample} for row in own + shared]
    claims = as_dataset(rows, ["claim", "model", "sample"]).drop_vars("hypothesis")
    claims["statement"] = claims["statement"].isel(model=0, sample=0, drop=True)
    return claims.assign_attrs(alpha=alpha)


def _searched(propositions: xr.Dataset) -> list[dict[str, Any]]:
    """A proposition is about every input, so it takes a search and not a mean over seeds."""
    verdicts = {"holds": REPRODUCED, "refuted": NOT_REPRODUCED}
    return [
        {"claim": name, "statement": found["statement"].rstrip("."), "measure": found["finding"]}
        | {"verdict": verdicts[found["verdict"]]}
        for name, found in propositions.to_dataframe().iterrows()
    ]


def _near(measure: str, values: Floats, published: float, perfect: float = 0) -> list[Condition]:
    slack = TOLERANCE * abs(perfect - published)
    return [Condition(measure, values, published - slack, published + slack)]


def _score_claims(e: Evidence) -> list[Claim]:
    brier = e.own("brier")
    return [
        Claim("Brier", "Brier score 0.192 at n = 200", _near("Brier", brier, 0.192)),
        Claim(
            "Brier sd",
            "It varies by ± 0.011 over seeds",
            _near("sd of Brier", _sd_pseudo_values(brier), 0.011),
        ),
        Claim("ECE", "ECE 0.041 at n = 200", _near("ECE", e.own("ece"), 0.041)),
        Claim("AUROC", "AUROC 0.741 at n = 200", _near("AUROC", e.own("auroc"), 0.741, 1)),
        Claim(
            "Best AUROC",
            "The best discrimination at n = 200",
            [Condition(f"AUROC less that of {b}", e.less(b, "auroc"), low=0) for b in BASELINES],
        ),
        Claim(
            "Decomposition",
            "Brier is exactly calibration plus refinement",
            [Condition("size of the cross term", abs(e.own("cross")), high=PRINTED)],
        ),
    ]


def _component_claims(e: Evidence, noisy: xr.DataArray) -> list[Claim]:
    noises = noisy["noise"].values
    ece, trust = (noisy.sel(metric=name).values for name in ("ece", "trust"))
    base_gap = e.less("neural network", "brier", "all four")
    return [
        Claim(
            "Total gain",
            "The components together improve Brier by 0.027",
            _near("cost of removing all four", e.cost_of("all four"), 0.027),
        ),
        Claim(
            "Summed gains",
            "Their separate contributions sum to 0.034",
            _near("sum of the four costs", e.summed_costs(), 0.034),
        ),
        Claim(
            "Each helps",
            "Removing any one component makes Brier worse",
            [Condition(f"cost of removing {name}", e.cost_of(name), low=0) for name in COMPONENTS],
        ),
        Claim(
            "Base only",
            "With all four removed it is level with the neural network",
            [Condition("Brier less that of the network", base_gap, -TIE, TIE)],
        ),
        Claim(
            "Toward 0.5",
            "The uncertainty adjustment pulls forecasts toward 0.5",
            [Condition("share pushed away from 0.5", e.own("pushed_out"), high=PRINTED)],
        ),
        Claim(
            "Noise, ECE",
            "ECE stays within 0.05 at every level of expert noise",
            [
                Condition(f"ECE at noise {noise:g}", values, high=ECE_TARGET)
                for noise, values in zip(noises, ece, strict=True)
            ],
        ),
        Claim(
            "Noise, trust",
            "λ falls as the expert's noise grows",
            [
                Condition(f"change in λ from noise {a:g} to {b:g}", change, high=0)
                for (a, b), change in zip(pairwise(noises), np.diff(trust, axis=0), strict=True)
            ]
            or [Condition("change in λ", np.empty(0), high=0)],
        ),
    ]


def _balance_claim(event_rate: xr.DataArray) -> Claim:
    conditions = [
        Condition(f"share of events, {rate['regime'].item()}", rate.values, 0.45, 0.55)
        for rate in event_rate
    ]
    return Claim("Balance", "Classes are balanced 45% to 55%", conditions)


def _binning_claims(scores: xr.DataArray) -> list[Claim]:
    def of(regime: str, metric: str) -> Floats:
        return scores.sel(regime=regime, model=SPECIFIED, metric=metric).values

    covers = [Condition(f"coverage, {name}", of(name, "coverage"), low=0.9) for name in GENERATORS]
    claims = [Claim("Binning covers", "The specified 90% sets cover at least 90%", covers)]
    for table, width, coverage in (("faithful", 1.270, 0.885), ("mcycle", 100.6, 0.869)):
        claims += [
            Claim(
                f"{table} width",
                f"Held-out width {width:g} on {table}",
                _near("width", of(table, "width"), width),
            ),
            Claim(
                f"{table} coverage",
                f"Held-out coverage {coverage:.1%} on {table}",
                _near("coverage", of(table, "coverage"), coverage, 1),
            ),
        ]
    return claims


def _sd_pseudo_values(values: Floats) -> Floats:
    """Values whose mean is the sd and whose spread is its error: (d² + sd²) / 2sd."""
    x = values[~np.isnan(values)]
    if len(x) < 2 or np.ptp(x) == 0:
        return np.zeros(len(x)) if len(x) > 1 else np.empty(0)
    sd = x.std(ddof=1)
    return ((x - x.mean()) ** 2 * len(x) / (len(x) - 1) + sd**2) / (2 * sd)
