"""One forecast taken apart, from `checks.breakdown.break_down`."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from pbie_bayes.checks.breakdown import STAGES
from pbie_bayes.plots.style import GREY, INK, axes, legend, plain


def plot_stages(breakdown: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Each forecaster's probability at every stage, with its range around P_final."""
    ax = axes(ax, title="From the base learner to the forecast", xlabel="Probability of the event")
    heights = _grouped_bars(ax, breakdown["probability"], list(STAGES.values()))
    ax.hlines(
        heights[:, -1], breakdown["lower"], breakdown["upper"], INK, lw=1.2, label="95% range"
    )
    for end in ("lower", "upper"):  # the published range can be too short to see without them
        ax.plot(breakdown[end], heights[:, -1], "|", color=INK, ms=6)
    ax.set_xlim(0, 1)
    legend(ax, "upper left", ncols=3)
    return ax


def plot_contributions(breakdown: xr.Dataset, most: int = 8, ax: Axes | None = None) -> Axes:
    """The columns that move the forecast's log-odds furthest from those of an average row."""
    effects = breakdown["contribution"]
    largest = effects.isel(feature=np.argsort(-abs(effects.values).max(axis=0))[:most])
    ax = axes(
        ax,
        title="What moves the forecast most",
        xlabel="Effect on the log-odds, against an average row",
    )
    _grouped_bars(ax, largest, largest["feature"].values.tolist())
    ax.vlines(0, -0.5, largest.sizes["feature"] - 0.5, GREY, lw=0.8)
    legend(ax, "upper left", ncols=2)
    return ax


def _grouped_bars(ax: Axes, values: xr.DataArray, labels: list[str]) -> np.ndarray:
    """A group of bars for each label, under room for a legend. Returns where the bars lie."""
    count, rows = len(values), np.arange(len(labels))
    heights = rows + 0.76 * (np.arange(count)[:, None] + 0.5) / count - 0.38
    for name, at, lengths in zip(values["forecaster"].values, heights, values.values, strict=True):
        ax.barh(at, lengths, 0.76 / count, label=plain(name, 30))
    ax.set_yticks(rows, [plain(label, 24) for label in labels])
    ax.set_ylim(len(rows) - 0.5, -0.6 - 0.13 * len(rows))
    ax.tick_params(axis="y", length=0)
    return heights
