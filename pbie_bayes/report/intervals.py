"""The report of `pbie intervals`: do the intervals cover, and what do they look like?"""

import numpy as np
import pandas as pd
import xarray as xr

from pbie_bayes.inputs.errors import counted
from pbie_bayes.plots import binning, binning_coverage
from pbie_bayes.report.page import Block, Details, Page, Section, Verdict, figure, table
from pbie_bayes.results.tree import settings_of

_WIDE = (9.6, 4.0)
_METHODS = {
    "bagged": "bagged partitions, calibrated out of bag",
    "split": "one partition, split calibration",
    "transductive": "one partition, transductive calibration",
}


def page(result: xr.DataTree) -> Page:
    """Verdicts, the intervals, their held-out coverage, then the partition."""
    attrs = result.attrs
    facts = [
        settings_of(result).get("source"),
        counted(int(attrs["n_rows"]), "row"),
        counted(int(attrs["n_features"]), "feature"),
        _METHODS[attrs["method"]],
    ]
    sections = [_intervals(result), _coverage(result), _partition(result)]
    title = f"Intervals for {attrs['y_label']}"
    return Page(title, " · ".join(filter(None, facts)), verdicts(result), sections)


def verdicts(result: xr.DataTree) -> list[Verdict]:
    """The held-out coverage, what is proved about it, and any limit that was met."""
    level = float(result.attrs["confidence_level"])
    held = result["held_out"].to_dataset().sel(level=level)
    n, unbounded = held.sizes["obs"], int(np.isinf(held["upper"] - held["lower"]).sum())
    text = (
        f"The {100 * level:g}% intervals covered {float(held['coverage']):.1%} of "
        f"{counted(n, 'held-out row')} (95% interval {float(held['coverage_low']):.1%} to "
        f"{float(held['coverage_high']):.1%})"
    )
    if unbounded:
        advice = "there are too few rows to calibrate this level. Add rows, or lower the level."
        found = [Verdict("unbounded", f"{text}, but {unbounded:,} are infinite: {advice}", "warn")]
    else:
        text += f", with a mean width of {float(held['width']):{number_format(result)}}."
        short = held["coverage_high"] < level
        found = [Verdict("falls short", text, "bad") if short else Verdict("covers", text, "good")]
    found.append(_guarantee(result, level))
    if result["partition"].attrs["search"] != "exact" and result.attrs["method"] != "bagged":
        found.append(
            Verdict(
                "approximates",
                "With this many distinct x, cuts were sought among a bounded set of candidates.",
            )
        )
    return found


def score_table(result: xr.DataTree) -> pd.DataFrame:
    """Held-out coverage, mean width and interval score at each level."""
    names = {"coverage": "Coverage", "width": "Mean width", "interval_score": "Interval score"}
    scores = result["held_out"].to_dataset()[list(names)].to_dataframe().rename(columns=names)
    return scores.rename(index=lambda level: f"{100 * level:g}%").rename_axis("Level")


def number_format(result: xr.DataTree) -> str:
    """A format specification for amounts in the response's unit: whole numbers if it is large."""
    return ",.0f" if 300 < result["held_out"]["crps"].mean() < 1e15 else ",.4g"


def _guarantee(result: xr.DataTree, level: float) -> Verdict:
    attrs, premise = (
        result.attrs,
        "If the rows, new ones included, are independent draws from one source",
    )
    if attrs["method"] == "split":
        text = f"{premise}, coverage is at least {100 * level:g}% within every bin."
        return Verdict("guarantee", text, "neutral")
    if attrs["method"] == "bagged":
        bound = 1 - 2 * (1 - level) - 2 * (attrs["n_folds"] - 1) / attrs["n_rows"]
        proved = f"At least {np.floor(100 * bound):.0f}% is proved." if bound >= 0.01 else ""
        text = f"{premise}, expect about {100 * level:g}% on average. {proved}".strip()
        return Verdict("guarantee", text, "neutral")
    text = (
        "The same rows chose the bins and calibrated them, so expect coverage a few points short."
    )
    return Verdict("no guarantee", text, "warn")


def _intervals(result: xr.DataTree) -> Section:
    caption = "The model fitted to every row. The lines mark the level that was asked for."
    if result.attrs["x_kind"] == "prediction":
        caption = "The intervals of held-out rows, in the order of their predictions."
    blocks: list[Block] = [figure(binning.plot_fan, result, caption=caption, size=_WIDE)]
    if (
        "sets" in result.children
        and result["sets"].sizes["piece"] > 1.1 * result["fan"].sizes["point"]
    ):
        caption = "Where the response has several modes, a set leaves out the gaps between them."
        blocks.append(figure(binning.plot_sets, result, caption=caption, size=_WIDE))
    return Section("The intervals", blocks)


def _coverage(result: xr.DataTree) -> Section:
    held, spec = result["held_out"], number_format(result)
    how = "The model was scored on fresh rows."
    if result.attrs["scored_on"] == "cross-validation":
        how = (
            "The whole fit was repeated without each scored row, in random folds. If the rows form "
            "a time series, that flatters forecasts of its future."
        )
    crps = f"The predictive distribution's mean CRPS was {float(held['crps'].mean()):{spec}}."
    caption = "The interval score is the width plus a penalty for each miss; lower is better."
    formats = {"Coverage": ".1%", "Mean width": spec, "Interval score": spec}
    scores = table(score_table(result), caption, formats=formats, index=True)
    figures = {
        binning_coverage.plot_coverage: "Ties among the responses lift the curve above the line.",
        binning_coverage.plot_p_histogram: "An excess near 0 means too many misses.",
        binning_coverage.plot_coverage_by_bin: "The bins are those below. Lines are 95% intervals.",
        binning_coverage.plot_pit: "A U means too narrow a distribution; a hump, too wide.",
    }
    drawn = [figure(plot, result, caption=text) for plot, text in figures.items()]
    return Section("Coverage on held-out rows", [f"{how} {crps}", scores, *drawn])


def _partition(result: xr.DataTree) -> Section:
    text = "The bins minimise the total leave-one-out CRPS of the rows that chose them."
    if result.attrs["method"] == "bagged":
        text = (
            "The model averages many partitions. For illustration, this is the one that minimises "
            "the total leave-one-out CRPS of all the rows; the p-values are the model's own."
        )
    figures = {
        binning.plot_k_selection: "Held-out rows choose K; the other score is optimistic.",
        binning.plot_partition: "The orange lines are the bins' means.",
        binning.plot_venn_band: "A band holds the ECDF whatever response joins the bin next.",
        binning.plot_p_values: "At each bin's middle row. The shaded y are its set.",
    }
    drawn = [figure(plot, result, caption=caption) for plot, caption in figures.items()]
    names = {"bin": "Bin", "lower": "From", "upper": "Below", "count": "Rows", "mean": "Mean"}
    bins = result["partition"].to_dataset().to_dataframe().reset_index()
    if result.attrs["x_kind"] == "dates":
        for end in ("lower", "upper"):
            days = bins[end].where(np.isfinite(bins[end]))
            bins[end] = pd.to_datetime(days, unit="D").dt.round("s")
    listed = table(bins.rename(columns=names), "Rows are those that calibrate the bin.")
    return Section("The partition", [text, *drawn, Details("The bins as a table", [listed])])
