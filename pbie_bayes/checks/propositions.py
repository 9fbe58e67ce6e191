"""PBIE Pro's three propositions, as searches for a counterexample.

    P1  P_final lies in [0, 1] for all admissible inputs.
    P2  As n_eff → ∞, P_final → σ(β*ᵀx).
    P3  |P_final − ψ_adj| does not rise with the expert's ECE.

Each search runs the forecaster's own methods, whatever its class, and then the same case through
PyMC. `holds` means that the search found no counterexample.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import expit
from sklearn.base import clone

from pbie_bayes import bayes  # loads PyMC only when something is sampled
from pbie_bayes.checks import twin
from pbie_bayes.checks.world import World
from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.inputs.roles import as_table
from pbie_bayes.inputs.settings import Seed, as_rng
from pbie_bayes.verification import estimates
from pbie_bayes.verification.verdicts import critical_z

STATEMENTS = {
    "P1": "P_final lies in [0, 1] for all admissible inputs.",
    "P2": "As the data grow, P_final tends to the true probability.",
    "P3": "The worse the expert's ECE, the closer P_final stays to ψ_adj.",
}
SIZES = np.array([100, 500, 2_500, 12_500, 62_500])
SLACK = 4
"""P2 is refuted if the error at the largest size is this many times that of maximum likelihood."""
ECE = xr.DataArray(np.linspace(0, 1, twin.N_QUERIES), dims="ece_grid")
INPUTS = ["mu", "kappa", "successes", "evidence", "psi_scen", "psi_adj"]


@dataclass(frozen=True)
class Finding:
    """One proposition's verdicts, the reason in words, and the numbers behind it."""

    holds: bool
    posterior_holds: bool | None
    """None if nothing was sampled, or the sampler failed."""
    text: str
    evidence: dict[str, Any]


def check_propositions(
    estimator: Any,
    X: Any = None,
    y: Any = None,
    *,
    posterior: bool = True,
    random_state: Seed = 0,
) -> xr.Dataset:
    """Search for counterexamples to P1, P2 and P3.

    Parameters
    ----------
    estimator : one of the three forecasters, fitted or not
    X, y : optional
        More rows to search. Clones fitted to a simulated truth are searched in any case.
    posterior : bool
        Whether to repeat each case on posterior draws. False compiles and samples nothing.

    Returns
    -------
    Dataset
        Over `proposition`: `verdict` ("holds" or "refuted"), `posterior_verdict`, `statement` and
        `finding`. Then P1's range, P2's curves over `n`, and P3's curves over `ece` with their
        case over `input`.

    Examples
    --------
    >>> from pbie_bayes import PublishedPBIEClassifier
    >>> check_propositions(PublishedPBIEClassifier(), posterior=False)["verdict"].values.tolist()
    ['holds', 'refuted', 'refuted']
    """
    if X is not None and not hasattr(estimator, "posterior_"):
        estimator = clone(estimator).fit(X, y)
    return search(estimator, X, bayes.Sampler() if posterior else None, as_rng(random_state))


def search(
    estimator: Any,
    X: Any,
    sampler: bayes.Sampler | None,
    rng: np.random.Generator,
    own_twin: twin.Twin | None = None,
) -> xr.Dataset:
    """`check_propositions`. `own_twin` adds its draws to P1, and lends its compiled model to P2."""
    world_rng, sampler_rng = rng.spawn(2)
    world = World.around(estimator, world_rng)
    queries = world.rows(world.queries, world_rng)
    width = own_twin.base.rows.features.shape[1] if own_twin else 0
    width = width if width <= 100 else 0  # beyond that, padding costs more than compiling
    fits, twins = [], []
    for n in SIZES:
        rows, outcome = world.sample(n, world_rng)
        fits.append(fit := clone(world.estimator).fit(rows, outcome))
        if sampler:
            data = bayes.ModelData.from_estimator(fit, rows, outcome).merged()
            said = twin.closed_form(fit, queries)
            length = replace(sampler, progress=False) if n == SIZES[-1] else _brief(sampler)
            twins.append(
                twin.sample_twin(fit, data, fit.prepare(queries), said, length, sampler_rng, width)
            )

    ordinary = [(fit, twin.closed_form(fit, queries)) for fit in fits]
    if X is not None:
        table = as_table(X)
        ordinary.append(
            (estimator, twin.closed_form(estimator, table.iloc[:: len(table) // 200 + 1]))
        )
    stressed = [(fit, twin.closed_form(fit, world.extreme_rows())) for fit in (fits[0], fits[-1])]
    findings = [
        _bounded(ordinary + stressed, twins + ([own_twin] if own_twin else [])),
        _consistent(world, [said for _, said in ordinary[: len(SIZES)]], twins),
        _monotone(ordinary, sampler, sampler_rng),
    ]
    return _dataset(findings, sampled=sampler is not None)


def _brief(sampler: bayes.Sampler) -> bayes.Sampler:
    """Enough for a point on a curve. Only the largest size decides P2."""
    return bayes.Sampler(draws=150, tune=100, chains=2, cores=sampler.cores)


def _bounded(cases: list[tuple[Any, xr.Dataset]], twins: list[twin.Twin]) -> Finding:
    """P1: real and extreme rows, each also under every extreme of the expert's side."""
    edges = {"mu": [0, 0.3, 0.7, 1, np.nan], "ece": [0, 0.5, 1], "kappa": [0, 1e-6, 10, 1e9]}
    grid = {name: xr.DataArray(v, dims=f"{name}_grid") for name, v in edges.items()}
    found = [said["p_final"].values for _, said in cases]
    found += [
        fit.synthesize(said.assign(grid))["p_final"].values.ravel()
        for fit, said in cases
        if "ece" in said
    ]
    p = np.concatenate(found)
    draws = np.concatenate(
        [t.draws["p_final"].values.ravel() for t in twins] or [np.full(1, np.nan)]
    )
    text = f"P_final ran from {p.min():.3g} to {p.max():.3g} over {len(p):,} inputs tried."
    ranges = [[p.min(), p.max()], [draws.min(), draws.max()]]
    holds, posterior_holds = (bool(low >= 0 and high <= 1) for low, high in ranges)
    evidence = {"p1_range": ("end", ranges[0]), "p1_posterior_range": ("end", ranges[1])}
    return Finding(holds, posterior_holds if twins else None, text, evidence)


def _consistent(world: World, said: list[xr.Dataset], twins: list[twin.Twin]) -> Finding:
    """P2: the root mean square distance to the truth, as the sample grows."""
    truth = expit(world.logit[world.queries])

    def distance(forecasts: list[xr.DataArray]) -> Floats:
        errors = [np.sqrt(np.mean((p.values - truth) ** 2)) for p in forecasts]
        return np.array(errors or np.full(len(SIZES), np.nan))

    closed = distance([parts["p_final"] for parts in said])
    sampled = distance([t.draws["p_final"].mean(("chain", "draw")) for t in twins])
    efficient = world.efficient_error(SIZES)
    text = (
        f"On a known logistic truth, P_final is {closed[0]:.3f} from it with {SIZES[0]} rows and "
        f"{closed[-1]:.3f} with {SIZES[-1]:,}, where sampling error explains {efficient[-1]:.3f}."
    )
    curves = {
        "p2_distance": closed,
        "p2_posterior_distance": sampled,
        "p2_base_distance": distance([parts["psi_base"] for parts in said]),
        "p2_limit": SLACK * efficient,
    }
    holds, posterior_holds = (bool(d[-1] <= SLACK * efficient[-1]) for d in (closed, sampled))
    usable = bool(twins) and twins[-1].sampled_well
    evidence = {name: ("n", curve) for name, curve in curves.items()}
    return Finding(holds, posterior_holds if usable else None, text, evidence)


def _monotone(
    cases: list[tuple[Any, xr.Dataset]], sampler: bayes.Sampler | None, rng: np.random.Generator
) -> Finding:
    """P3: keep what the data said of each row, and try other experts, at every ECE."""
    if "ece" not in cases[0][1]:
        text = "No expert enters this forecast, so no ECE can move it."
        return Finding(True, True if sampler else None, text, {})
    experts = {"mu": np.linspace(0.3, 0.7, 5), "kappa": [2.0, 10.0, 20.0, 100.0]}
    grid = {name: xr.DataArray(v, dims=f"{name}_grid") for name, v in experts.items()}
    tried = [fit.synthesize(said.assign(grid | {"ece": ECE})) for fit, said in cases]
    flat = xr.concat([_by_case(parts) for parts in tried], "case")
    distance = abs(flat["p_final"] - flat["psi_adj"]).transpose("case", "ece_grid").values
    rise = (distance - np.minimum.accumulate(distance, axis=1)).max(axis=1)
    holds = bool(rise.max() <= 1e-12)
    bell_shaped = ((flat["successes"] >= 1) & (flat["evidence"] - flat["successes"] >= 1)).values
    worst = np.argmax((distance[:, 0] - distance[:, -1]) * bell_shaped if holds else rise)
    case, curve = flat.isel(case=worst), distance[worst]
    inputs = ", ".join(f"{name} = {float(case[name]):.3g}" for name in INPUTS)
    high = int(np.argmax(curve - np.minimum.accumulate(curve)))
    low = int(np.argmin(curve[: high + 1]))
    text = (
        f"The distance never rose with the ECE in {len(distance):,} cases."
        if holds
        else f"With {inputs}, the distance rises from {curve[low]:.3f} at an ECE of "
        f"{float(ECE[low]):.1f} to {curve[high]:.3f} at {float(ECE[high]):.1f}."
    )
    evidence = {
        "p3_distance": ("ece", curve),
        "p3_case": ("input", case[INPUTS].to_dataarray().values),
    }
    if sampler is None:
        return Finding(holds, None, text, evidence)

    run = twin.sample_intuition(case.assign(ece=ECE), replace(sampler, progress=False), rng)
    share = twin.scenario_share(cases[0][0])
    p = estimates.mean(
        share * float(case["psi_scen"]) + (1 - share) * run.posterior["theta"].values
    )
    sampled, margin = np.abs(p.value - float(case["psi_adj"])), critical_z(len(ECE)) * p.mcse
    rises = (sampled - margin > np.minimum.accumulate(sampled + margin)).any()
    evidence |= {"p3_posterior_distance": ("ece", sampled), "p3_mcse": ("ece", p.mcse)}
    return Finding(holds, not rises if run.health.ok else None, text, evidence)


def _by_case(parts: xr.Dataset) -> xr.Dataset:
    cases = parts[[*INPUTS, "p_final"]].stack(
        case=["query", "mu_grid", "kappa_grid"], create_index=False
    )
    return cases.drop_vars(list(cases.coords))


def _dataset(findings: list[Finding], sampled: bool) -> xr.Dataset:
    words = {True: "holds", False: "refuted", None: "inconclusive" if sampled else "not sampled"}
    columns = {
        "verdict": [words[f.holds and f.posterior_holds is not False] for f in findings],
        "posterior_verdict": [words[f.posterior_holds] for f in findings],
        "statement": list(STATEMENTS.values()),
        "finding": [f.text for f in findings],
    }
    values = {name: ("proposition", column) for name, column in columns.items()}
    for finding in findings:
        values |= finding.evidence
    coords = {"proposition": list(STATEMENTS), "end": ["lowest", "highest"], "n": SIZES}
    return xr.Dataset(values, coords | {"ece": ECE.values, "input": INPUTS})
