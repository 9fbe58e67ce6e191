"""The report of a cross-check: verdicts first, then the evidence for each."""

from dataclasses import replace

import pandas as pd
import xarray as xr

from pbie_bayes.inputs.errors import counted, listing
from pbie_bayes.plots import crosscheck as plots
from pbie_bayes.plots.diagnostics import plot_weight_rules
from pbie_bayes.plots.propositions import plot_consistency, plot_monotonicity
from pbie_bayes.report import calibration, diagnostics
from pbie_bayes.report.page import Block, Details, Page, Section, Verdict, figure, table
from pbie_bayes.results.tree import settings_of
from pbie_bayes.verification.verdicts import VERDICTS

FAMILIES = {
    "n_eff": "The sum of the decay weights",
    "penalty": "The L2 penalty",
    "mode": "Coefficients against the posterior mode",
    "coefficient": "Coefficients against the posterior mean",
    "coefficient_sd": "Their posterior sds",
    "psi_base_at_mode": "ψ_base against its value at the mode",
    "psi_base": "ψ_base against its posterior mean",
    "uncertainty": "The uncertainty U against the posterior sd of ψ_base",
    "alpha_post": "The Beta's α",
    "beta_post": "The Beta's β",
    "beta_mean": "ψ_post, the Beta's mean",
    "beta_sd": "The Beta's sd",
    "beta_q05": "The Beta's 5% quantile",
    "beta_q95": "The Beta's 95% quantile",
    "p_final_at_mode": "P_final against its value at the modes",
    "p_final": "P_final against its posterior mean",
    "other_model": "P_final against the further model's forecast",
}


def page(result: xr.DataTree) -> Page:
    """The page of a `crosscheck` result."""
    settings = settings_of(result)
    names = settings["methods"]
    sections = [
        Section("Closed form over posterior", _agreement(result)),
        diagnostics.sampler_section(result),
        calibration.section(result.children["calibration"]),
        Section("The three propositions", _propositions(result)),
    ]
    if "beside" in result.children:
        beside = result.children["beside"]
        blocks = [*_agreement(beside), *_propositions(beside), *diagnostics.simulation(beside)]
        sections.append(Section(f"Beside it: {names[1]}", blocks))
    sections.append(diagnostics.model_section(result, settings["model"]))
    size = f"{counted(settings['rows'], 'row')}, {counted(settings['features'], 'encoded feature')}"
    subtitle = ", ".join(filter(None, [settings.get("source"), size]))
    return Page(f"Cross-check of {names[0]}", subtitle, verdicts(result), sections)


def verdicts(result: xr.DataTree) -> list[Verdict]:
    """The findings in plain words."""
    settings = settings_of(result)
    names = settings["methods"]
    found = _table_verdicts(result, names[0], settings["model"])
    found += calibration.verdicts(result.children["calibration"])
    found += _proposition_verdicts(result, names[0])
    found += diagnostics.verdicts(result, names[0])
    if "beside" in result.children:
        beside = result.children["beside"]
        theirs = _table_verdicts(beside, names[1], "") + _proposition_verdicts(beside, names[1])
        theirs += diagnostics.verdicts(beside, names[1])
        found += [replace(verdict, text=f"Beside it: {verdict.text}") for verdict in theirs]
    return [replace(v, text=v.text[0].upper() + v.text[1:]) for v in found]


def family_table(result: xr.DataTree) -> pd.DataFrame:
    """One line for each kind of quantity: its worst verdict and its largest gap."""
    rows = _rows(result).groupby("family", sort=False)
    columns = {
        "Claim": rows["claim"].first(),
        "Rows": rows.size(),
        "Largest gap": rows["gap"].agg(lambda gaps: gaps.abs().max()),
        "Verdict": rows["verdict"].agg(lambda found: min(found, key=VERDICTS.index)),
    }
    return pd.DataFrame(columns).rename(index=FAMILIES).rename_axis("Quantity")


def _rows(result: xr.DataTree) -> pd.DataFrame:
    return result["crosscheck"].to_dataset().to_dataframe()


def _table_verdicts(result: xr.DataTree, name: str, model: str) -> list[Verdict]:
    every = _rows(result)
    further = every[(every["family"] == "other_model") & (every["verdict"] == "approximates")]
    by = dict(list(every.drop(further.index).groupby("verdict")))
    found = []
    if (rows := by.get("disagrees")) is not None:
        text = (
            f"{name} is not the model that it claims to be: {len(rows)} of {len(every)} quantities"
        )
        found.append(
            Verdict("disagrees", f"{text} are off, in {listing(rows['family'].unique())}.")
        )
    if (rows := by.get("inconclusive")) is not None:
        ok = result["convergence"]["ok"].to_series()
        failed = listing(ok.index[~ok]) or "the search for the mode"
        text = f"{len(rows)} of {len(every)} quantities of {name} have no verdict, since {failed}"
        found.append(Verdict("inconclusive", f"{text} did not converge. Try more draws."))
    if (rows := by.get("agrees")) is not None:
        claimed = (every["claim"] == "identity").sum()
        share = f"all {claimed}" if len(rows) == claimed else f"{len(rows)} of the {claimed}"
        text = f"{name} matches PyMC on {share} quantities that should be identical."
        found.append(Verdict("agrees", text, None if len(rows) == claimed else "neutral"))
    if (rows := by.get("approximates")) is not None:
        gaps = rows["gap"].abs().groupby(rows["family"]).max()
        words = {"psi_base": "ψ_base", "p_final": "P_final", "uncertainty": "the uncertainty U"}
        sizes = [f"{gaps[key]:.2g} in {word}" for key, word in words.items() if key in gaps]
        text = f"Where {name} only approximates the posterior, it is off by up to"
        found += [Verdict("approximates", f"{text} {', '.join(sizes)}.")] * bool(sizes)
    if len(further):
        text = f"{name} never claimed to be the model {model}. Their forecasts differ by up to"
        found.append(Verdict("approximates", f"{text} {further['gap'].abs().max():.2g}."))
    return found


def _proposition_verdicts(result: xr.DataTree, name: str) -> list[Verdict]:
    rows = result["propositions"].to_dataset()[["verdict", "statement"]].to_dataframe()
    if (rows["verdict"] == "holds").all():
        return [Verdict("holds", f"The search found no counterexample to P1, P2 or P3 for {name}.")]
    return [Verdict(r.verdict, f"{r.Index} for {name}: “{r.statement}”") for r in rows.itertuples()]


def _agreement(result: xr.DataTree) -> list[Block]:
    rows = _rows(result)[["closed_form", "posterior", "mcse", "gap", "verdict"]]
    rows.columns = ["Closed form", "Posterior", "Monte Carlo error", "Gap", "Verdict"]
    formats = {"Closed form": ",.4f", "Posterior": ",.4f", "Monte Carlo error": ".2g", "Gap": ".2g"}
    blocks: list[Block] = [
        table(
            family_table(result),
            "An identity must hold to within Monte Carlo error. An approximation disagrees only if "
            "it is further off than a correct one can be. Gaps are in probability; for a "
            "coefficient, the average change in a forecast that the gap makes.",
            formats={"Largest gap": ".2g"},
            index=True,
        ),
        Details(f"All {len(rows)} quantities", [table(rows, formats=formats, index=True)]),
        figure(plots.plot_agreement, result),
        figure(plots.plot_forecasts, result, caption=_range_caption(result)),
    ]
    if "posterior" in result.children:
        if result["closed_form"].sizes["feature"]:
            blocks.append(figure(plots.plot_slopes, result))
        if "psi_post" in result["posterior"]:
            blocks.append(figure(plots.plot_forecasts, result, quantity="psi_base"))
            blocks.append(figure(plots.plot_intuition, result))
    if "scenario_weights" in result.children:
        caption = "Stacking and pseudo-BMA+ weigh the same scenarios by their leave-one-out scores."
        blocks.append(figure(plot_weight_rules, result, caption=caption))
    return blocks


def _range_caption(result: xr.DataTree) -> str:
    if "scenario_weights" in result.children:
        return "Phase 7's range moves three knobs by 5%. It is not an interval for the probability."
    if "alpha_post" in result["closed_form"]:
        return (
            "The Beta takes the expert's reading μ as known. The closed form's range is wider, "
            "because it also allows for error in μ and for disagreement among the scenarios."
        )
    return "The closed form's range is its posterior interval."


def _propositions(result: xr.DataTree) -> list[Block]:
    found = result["propositions"].to_dataset()
    blocks: list[Block] = []
    columns = ["verdict", "posterior_verdict", "statement", "finding"]
    for row in found[columns].to_dataframe().itertuples():
        sampled = f"On posterior draws: {row.posterior_verdict}."
        blocks.append(
            Verdict(row.verdict, f"{row.Index}. “{row.statement}” {row.finding} {sampled}")
        )
    blocks.append(figure(plot_consistency, found))
    if "p3_distance" in found:
        blocks.append(figure(plot_monotonicity, found))
    return blocks
