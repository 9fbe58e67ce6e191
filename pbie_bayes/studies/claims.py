"""Each published figure and claim, as conditions that a run can meet or fail.

Where a claim can be taken in two ways, both are written side by side, the charitable one first.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from pbie_bayes.datasets.regression import GENERATORS
from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.inputs.settings import as_real
from pbie_bayes.studies.components import COMPONENTS
from pbie_bayes.studies.hypotheses import (
    ECE_TARGET,
    HYPOTHESES,
    TIE,
    Evidence,
    deciding_tests,
    each_evidence,
    hypothesis_tests,
)
from pbie_bayes.studies.intervals import SPECIFIED
from pbie_bayes.studies.roster import BASELINES
from pbie_bayes.studies.verdicts import (
    NOT_REPRODUCED,
    NOT_TESTABLE,
    REPRODUCED,
    Condition,
    as_dataset,
    assess,
    deciding,
)

TOLERANCE = 0.1
"""A figure is reproduced within this share of its distance from a perfect score."""

PRINTED = 0.001
"""The precision of the published figures: an exact equality must hold this closely."""

PUBLISHED_SEEDS = 30

_ONE_BETA = ("a figure for one β", "a mean over every β")
_ECE = ("on fresh rows", "on the scored rows")
_BASE = ("against the base learner", "against all four switched off")
TAKEN_AS = {
    **dict.fromkeys(("Brier", "AUROC", "Summed gains"), _ONE_BETA),
    **dict.fromkeys(("H1", "Noise, ECE"), _ECE),
    "ECE": tuple(map(", ".join, zip(_ONE_BETA, _ECE, strict=True))),
    "Total gain": tuple(map(", ".join, zip(_ONE_BETA, _BASE, strict=True))),
    "H2": _BASE,
    "Base only": ("the base learner", "all four switched off"),
    "Brier ±": ("half of a 95% interval", "an sd"),
    "Decomposition": ("in expectation", "in each sample"),
    "Toward 0.5": ("on average", "in every row"),
    "Noise, trust": ("from the least noise to the most", "at every step"),
    "Binning covers": ("bins chosen on other rows", "bins chosen on the same rows"),
}
"""The charitable and the literal interpretation of each claim that has two."""

COUNTED_AS = {"H1": "ECE", "Noise, ECE": "ECE"}
"""Claims that rest on another claim's number, so that a tally counts that number once."""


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
    interpretation: str = "charitable",
) -> xr.Dataset:
    """Each claim's `verdict` over (claim, model, sample), for every model of the ablation.

    Beside it is the condition that settled it: its `measure`, our `value` with `lower` and
    `upper`, and the range, `low` to `high`, that the claim needs. `interpretation` is "charitable"
    or "literal", and `taken_as` says what that means for each claim that has both. Claims that
    are `counted_as` the same one rest on one number. Nothing is fitted, so a stored result can be
    judged again at once.
    """
    alpha, charitable = as_real(alpha, "alpha", 0.001, 0.5), interpretation == "charitable"

    def settle(claims: Sequence[Claim]) -> list[dict[str, Any]]:
        return [
            deciding(assess(claim.conditions, alpha))
            | {"claim": claim.name, "statement": claim.statement}
            for claim in claims
        ]

    shared = settle([] if binning is None else _binning_claims(binning["test"], charitable))
    rows = []
    for e in each_evidence(comparison, ablation, interpretation):
        own = [
            test | {"claim": name, "statement": HYPOTHESES[name]}
            for name, test in deciding_tests(hypothesis_tests(e, alpha)).items()
        ]
        noisy = sensitivity.sel(model=e.model).sortby("noise")
        own += settle([*_score_claims(e), *_component_claims(e), *_noise_claims(e, noisy)])
        own += settle([_balance_claim(comparison["event_rate"])])
        if propositions is not None:
            own += _searched(propositions.sel(model=e.model))
        rows += [row | {"model": e.model, "sample": e.sample} for row in own + shared]
    claims = as_dataset(rows, ["claim", "model", "sample"]).drop_vars("hypothesis")
    names = claims["claim"].values.tolist()
    return claims.assign(
        statement=claims["statement"].isel(model=0, sample=0, drop=True),
        taken_as=("claim", [TAKEN_AS.get(name, ("", ""))[not charitable] for name in names]),
        counted_as=("claim", [COUNTED_AS.get(name, name) for name in names]),
    ).assign_attrs(alpha=alpha)


def _searched(propositions: xr.Dataset) -> list[dict[str, Any]]:
    """A proposition is about every input, so it takes a search and not a mean over seeds."""
    verdicts = {"holds": REPRODUCED, "refuted": NOT_REPRODUCED}
    return [
        {"claim": name, "statement": found["statement"].rstrip("."), "measure": found["finding"]}
        | {"verdict": verdicts.get(found["verdict"], NOT_TESTABLE)}
        for name, found in propositions.to_dataframe().iterrows()
    ]


def _near(
    measure: str, values: Floats, published: float, perfect: float = 0, spread: float = 0
) -> list[Condition]:
    slack = np.fmax(TOLERANCE * abs(perfect - published), spread)
    return [Condition(measure, values, published - slack, published + slack)]


def _figure(
    e: Evidence,
    measure: str,
    of: Callable[[Evidence], Floats],
    published: float,
    perfect: float = 0,
) -> list[Condition]:
    """The paper drew β once, and each of our seeds draws its own.

    So in charity a figure may lie as far from our mean as single seeds do on fresh rows: two sds.
    """
    spread = 2 * pd.Series(of(e.on("fresh"))).std() if e.charitable else 0
    return _near(measure, of(e), published, perfect, spread)


def _score_claims(e: Evidence) -> list[Claim]:
    sd = _sd_pseudo_values(e.on("test").own("brier"))
    calibration, ece = e.for_ece()
    if e.charitable:
        half_width = sd * stats.t.ppf(0.975, PUBLISHED_SEEDS - 1) / np.sqrt(PUBLISHED_SEEDS)
        plus_minus = _near("half-width for 30 seeds", half_width, 0.011)
        cross = Condition("cross term on fresh rows", e.on("fresh").own("cross"), -PRINTED, PRINTED)
    else:
        plus_minus = _near("sd of Brier", sd, 0.011)
        cross = Condition("size of the cross term", abs(e.own("cross")), high=PRINTED)
    return [
        Claim(
            "Brier",
            "Brier score 0.192 at n = 200",
            _figure(e, "Brier", lambda e: e.own("brier"), 0.192),
        ),
        Claim("Brier ±", "± 0.011 over 30 seeds", plus_minus),
        Claim(
            "ECE", "ECE 0.041 at n = 200", _figure(calibration, ece, lambda e: e.own("ece"), 0.041)
        ),
        Claim(
            "AUROC",
            "AUROC 0.741 at n = 200",
            _figure(e, "AUROC", lambda e: e.own("auroc"), 0.741, perfect=1),
        ),
        Claim(
            "Best AUROC",
            "The best discrimination at n = 200",
            [Condition(f"AUROC less that of {b}", e.less(b, "auroc"), low=0) for b in BASELINES],
        ),
        Claim("Decomposition", "Brier is exactly calibration plus refinement", [cross]),
    ]


def _component_claims(e: Evidence) -> list[Claim]:
    base_gap = e.less("neural network", "brier", e.bare)
    pull = (
        Condition("mean move away from 0.5", e.own("outward_move"), high=0)
        if e.charitable
        else Condition("share pushed away from 0.5", e.own("pushed_out"), high=PRINTED)
    )
    return [
        Claim(
            "Total gain",
            "The components together improve Brier by 0.027",
            _figure(e, "total gain", lambda e: e.cost_of(e.bare), 0.027),
        ),
        Claim(
            "Summed gains",
            "Their separate contributions sum to 0.034",
            _figure(e, "sum of the four costs", Evidence.summed_costs, 0.034),
        ),
        Claim(
            "Each helps",
            "Removing any one component makes Brier worse",
            [Condition(f"cost of removing {name}", e.cost_of(name), low=0) for name in COMPONENTS],
        ),
        Claim(
            "Base only",
            "The base alone is level with the neural network",
            [Condition("Brier less that of the network", base_gap, -TIE, TIE)],
        ),
        Claim("Toward 0.5", "The uncertainty adjustment pulls forecasts toward 0.5", [pull]),
    ]


def _noise_claims(e: Evidence, noisy: xr.Dataset) -> list[Claim]:
    calibration, name = e.for_ece()
    noises = noisy["noise"].values
    ece = noisy[calibration.sample].sel(metric="ece").values
    trust = noisy[e.sample].sel(metric="trust").values
    steps = list(pairwise(range(len(noises))))
    if e.charitable and steps:
        steps = [(0, -1)]
    return [
        Claim(
            "Noise, ECE",
            "ECE stays within 0.05 at every level of expert noise",
            [
                Condition(f"{name} at noise {noise:g}", values, high=ECE_TARGET)
                for noise, values in zip(noises, ece, strict=True)
            ],
        ),
        Claim(
            "Noise, trust",
            "λ falls as the expert's noise grows",
            [
                Condition(
                    f"change in λ from noise {noises[a]:g} to {noises[b]:g}",
                    trust[b] - trust[a],
                    high=0,
                )
                for a, b in steps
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


def _binning_claims(scores: xr.DataArray, charitable: bool) -> list[Claim]:
    def of(regime: str, metric: str, model: str = SPECIFIED) -> Floats:
        return scores.sel(regime=regime, model=model, metric=metric).values

    # The guarantee assumes exchangeability within a bin, which holds only if other rows chose it.
    method = "split" if charitable else SPECIFIED
    covers = [
        Condition(f"coverage, {name}", of(name, "coverage", method), low=0.9) for name in GENERATORS
    ]
    claims = [Claim("Binning covers", "90% sets cover at least 90%", covers)]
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
