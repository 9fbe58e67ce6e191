"""What a fitted forecaster learned, drawn from a result of kind "forecast"."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import PercentFormatter

from pbie_bayes.inputs.errors import InputError
from pbie_bayes.plots.style import BLUE, GREY, ORANGE, axes, legend, plain


def plot_coefficients(result: xr.DataTree, most: int = 15, ax: Axes | None = None) -> Axes:
    """The base learner's largest coefficients, with their 95% intervals."""
    table = result["coefficients"].to_dataset().to_dataframe()
    shown = table.iloc[np.argsort(table["mean"].abs().to_numpy())[-most:]]
    title = (
        "Coefficients" if len(table) <= most else f"Largest {most} of {len(table):,} coefficients"
    )
    ax = axes(ax, title=title, xlabel="Log-odds per unit of the scaled feature")
    rows = np.arange(len(shown))
    colours = np.where(shown["lower"] * shown["upper"] > 0, BLUE, GREY).tolist()
    ax.axvline(0, color=GREY, lw=0.8, ls="--")
    ax.hlines(rows, shown["lower"], shown["upper"], colors=colours, lw=1.5)
    ax.scatter(shown["mean"], rows, s=18, c=colours, zorder=3)
    ax.locator_params(axis="x", nbins=5)
    _name_rows(ax, shown.index.tolist())
    return ax


def plot_scenario_weights(result: xr.DataTree, ax: Axes | None = None) -> Axes:
    """The weight that each scenario has in the forecast."""
    weights = result["scenarios"]["weight"].to_series().iloc[::-1]
    ax = axes(ax, title="Scenarios", xlabel="Weight")
    bars = ax.barh(np.arange(len(weights)), weights, height=0.5, color=BLUE)
    ax.bar_label(bars, fmt="{:.0%}", padding=4, fontsize=9)
    ax.set(xlim=(0, 1.12), xticks=np.linspace(0, 1, 5))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    _name_rows(ax, weights.index.tolist())
    return ax


def plot_trust(result: xr.DataTree, ax: Axes | None = None) -> Axes:
    """The trust λ in the expert and their ECE, each from the rows up to that time."""
    if "trust" not in result.children:
        raise InputError("This result has no expert, and so no trust to draw.")
    record = result["trust"].to_dataset()
    timed = "time" in result["calibration"]
    ax = axes(ax, title="Trust in the expert", xlabel="Time" if timed else "Rows seen")
    for name, colour, label in (("trust", BLUE, "trust λ"), ("ece", ORANGE, "the expert's ECE")):
        line = record["time"], record[name]
        ax.step(*line, where="post", marker="o", ms=2.5, clip_on=False, color=colour, label=label)
    ax.set_ylim(0, 1)
    if record["time"].dtype.kind == "M":
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    legend(ax)
    return ax


def _name_rows(ax: Axes, names: list[str]) -> None:
    ax.set_yticks(np.arange(len(names)), [plain(name, 28) for name in names])
    ax.set_ylim(-0.7, len(names) - 0.3)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
