"""The calibration section and its verdicts, shared by the forecast and cross-check reports."""

import pandas as pd
import xarray as xr

from pbie_bayes.inputs.errors import counted
from pbie_bayes.plots.calibration import plot_optimal_reliability, plot_reliability
from pbie_bayes.report.page import Block, Details, Section, Verdict, figure, table

FEW_ROWS = 30
"""Fewer held-out rows than this support no verdict."""

_SCORES = {
    **{"brier": "Brier", "brier_gap": "Difference", "brier_gap_se": "± s.e."},
    **{"log_loss": "Log loss", "auroc": "AUROC", "ece": "ECE", "ece_floor": "ECE by chance"},
}
_BINS = {
    **{"lower": "From", "upper": "To", "count": "Rows", "mean_forecast": "Mean forecast"},
    **{"frequency": "Frequency", "venn_lower": "Venn lower", "venn_upper": "Venn upper"},
}


def verdicts(group: xr.DataTree) -> list[Verdict]:
    """Whether the first forecaster beats each of the others, and whether it is calibrated."""
    if group.sizes["obs"] < FEW_ROWS:
        return [Verdict("inconclusive", f"{scheme(group)} That is too little to judge by.")]
    scores = _over_forecasters(group)
    name, own = scores.index[0], scores.iloc[0]
    rivals = [_comparison(name, rival, own, row) for rival, row in scores.iloc[1:].iterrows()]
    return [*rivals, _calibrated(name, own)]


def section(group: xr.DataTree) -> Section:
    """Held-out scores beside the baselines, and the reliability diagrams."""
    blocks: list[Block] = [scheme(group)]
    if group.sizes["obs"]:
        name = group.forecaster.item(0)
        bins = group["optimal"].to_dataset()[list(_BINS)].to_dataframe().rename(columns=_BINS)
        blocks += [
            table(
                score_table(group),
                "Lower is better, except for AUROC. The difference is in Brier score, from the "
                "first row. ECE by chance is what a perfectly calibrated forecaster would score on "
                "these rows. Plain logistic regression sees the features alone; an expert with no "
                "report on a row is given the base rate.",
                formats={"Brier": ".4f", "Difference": "+.4f", "± s.e.": ".4f", "ECE": ".3f"},
                index=True,
            ),
            figure(
                plot_reliability,
                group,
                caption=f"Were {name} calibrated, about nine points in ten would lie on their grey "
                "bars. A larger point holds more rows.",
            ),
            figure(
                plot_optimal_reliability,
                group,
                caption="The bins minimise the leave-one-out Brier score. A Venn pair is the bin's "
                "frequency once one more row joins with either outcome, not a confidence interval.",
            ),
            Details("The optimal bins as a table", [table(bins)]),
        ]
    return Section("Calibration on held-out rows", blocks)


def score_table(group: xr.DataTree) -> pd.DataFrame:
    """The scores of each forecaster, under the headings that people read."""
    scores = _over_forecasters(group)[list(_SCORES)]
    scores.loc[scores.index[0], ["brier_gap", "brier_gap_se"]] = None
    return scores.rename(columns=_SCORES).rename_axis("Forecaster")


def scheme(group: xr.DataTree) -> str:
    """How the rows were held out, in a sentence."""
    held, total = group.sizes["obs"], group.attrs["n_rows"]
    forward, fits = group.attrs["scheme"] == "forward", len(set(group["fold"].to_numpy()))
    if not held:
        earlier = " at an earlier time" if forward else ""
        return f"No row could be held out: none has both outcomes to learn from{earlier}."
    if forward:
        return (
            f"The latest {held:,} of {total:,} rows were forecast in {counted(fits, 'block')}, "
            "each by a model fitted on earlier times only."
        )
    if fits == 1:
        return f"A random {held:,} of {total:,} rows were forecast by a model fitted on the others."
    rows = f"All {total:,}" if held == total else f"{held:,} of {total:,}"
    return f"{rows} rows were forecast by {fits}-fold cross-validation, each without being seen."


def _over_forecasters(group: xr.DataTree) -> pd.DataFrame:
    return group.to_dataset().drop_dims("obs").to_dataframe()


def _comparison(name: str, rival: str, own: pd.Series, other: pd.Series) -> Verdict:
    """A difference counts from two standard errors."""
    rival = f"the {rival}" if rival.startswith(("expert", "base rate")) else rival
    figures = f"held-out Brier score {own['brier']:.3f} against {other['brier']:.3f}"
    if other["brier_gap"] > 2 * other["brier_gap_se"]:
        return Verdict("better", f"{name} beats {rival}: {figures}.", "good")
    if other["brier_gap"] < -2 * other["brier_gap_se"]:
        return Verdict("worse", f"{name} loses to {rival}: {figures}.", "bad")
    return Verdict("level", f"These rows cannot tell {name} from {rival}: {figures}.", "neutral")


def _calibrated(name: str, own: pd.Series) -> Verdict:
    p = own["ece_p_value"]
    chance = "p < 0.001" if p < 0.001 else f"p = {p:.2g}"
    figures = f"ECE {own['ece']:.3f}, where chance alone gives {own['ece_floor']:.3f} ({chance})"
    if p <= 0.01:
        return Verdict("miscalibrated", f"{name} is not calibrated: {figures}.", "bad")
    if p <= 0.05:
        return Verdict("doubtful", f"{name} may be miscalibrated: {figures}.", "warn")
    return Verdict("calibrated", f"{name} shows no sign of miscalibration: {figures}.", "good")
