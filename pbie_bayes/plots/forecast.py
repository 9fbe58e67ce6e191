"""What a fitted forecaster learned, drawn from a result of kind "forecast"."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from pbie_bayes.inputs.errors import InputError
from pbie_bayes.plots.style import BLUE, GREY, ORANGE, axes, legend, plain
from pbie_bayes.plots.ticks import date_ticks


def plot_reach(result: xr.DataTree, most: int = 15, ax: Axes | None = None) -> Axes:
    """How far each column moves the forecast's log-odds, on average. Experts are in orange."""
    reach = _group(result, "columns")["reach"].to_series()
    shown, experts = reach.nlargest(most).iloc[::-1], _expert_names(result)
    ax = axes(
        ax,
        title=_largest("What moves the forecast", most, len(reach)),
        xlabel="Mean size of the effect, in log-odds",
    )
    colours = [ORANGE if name in experts else BLUE for name in shown.index]
    ax.barh(np.arange(len(shown)), shown, height=0.6, color=colours)
    _name_rows(ax, shown.index.tolist())
    return ax


def plot_effects(result: xr.DataTree, most: int = 15, ax: Axes | None = None) -> Axes:
    """The largest effects on the data's forecast, each over a usual step, with 95% intervals."""
    table = _group(result, "effects").to_dataframe()
    names = [
        f"{column[:18]} +{step:,.{max(0, 2 - int(np.log10(step)))}f}"
        if change.startswith("per ")
        else f"{column[:18]}: {change}"
        for column, change, step in table[["column", "change", "step"]].itertuples(index=False)
    ]
    steps = table[["effect", "lower", "upper"]].mul(table["step"], axis=0).set_axis(names)
    return _forest(
        steps.rename(columns={"effect": "mean"}), most, ax, "Effects", "Change in the log-odds"
    )


def plot_expert_worth(result: xr.DataTree, ax: Axes | None = None) -> Axes:
    """Each expert's gain in held-out log score, against a fit without them, with 95% intervals."""
    worth = _group(result, "experts").to_dataframe()
    gain, half = worth["log_score"], 1.96 * worth["log_score_error"]
    table = pd.DataFrame({"mean": gain, "lower": gain - half, "upper": gain + half})
    return _forest(table, 15, ax, "Each expert's worth", "Gain in log score per row")


def plot_coefficients(result: xr.DataTree, most: int = 15, ax: Axes | None = None) -> Axes:
    """The base learner's largest coefficients, with their 95% intervals."""
    table = _group(result, "coefficients").to_dataframe()
    return _forest(table, most, ax, "Coefficients", "Log-odds per unit of the scaled feature")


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
    for name, colour, label in (("trust", BLUE, "trust λ"), ("ece", ORANGE, "ECE")):
        line = record["time"], record[name]
        ax.step(*line, where="post", marker="o", ms=2.5, clip_on=False, color=colour, label=label)
    ax.set_ylim(0, 1)
    if record["time"].dtype.kind == "M":
        date_ticks(ax.xaxis)
    legend(ax)
    return ax


def _group(result: xr.DataTree, name: str) -> xr.Dataset:
    if name not in result.children:
        raise InputError(f"This result has no {name} to draw.")
    return result.children[name].to_dataset()


def _expert_names(result: xr.DataTree) -> list[str]:
    return result["experts"]["expert"].to_numpy().tolist() if "experts" in result.children else []


def _largest(title: str, most: int, count: int) -> str:
    return title if count <= most else f"{title}: top {most} of {count:,}"


def _forest(table: pd.DataFrame, most: int, ax: Axes | None, title: str, xlabel: str) -> Axes:
    """The largest `mean`s between their `lower` and `upper`, in blue where those exclude zero."""
    shown = table.iloc[np.argsort(table["mean"].abs().to_numpy())[-most:]]
    ax = axes(ax, title=_largest(title, most, len(table)), xlabel=xlabel)
    rows = np.arange(len(shown))
    colours = np.where(shown["lower"] * shown["upper"] > 0, BLUE, GREY).tolist()
    ax.axvline(0, color=GREY, lw=0.8, ls="--")
    ax.hlines(rows, shown["lower"], shown["upper"], colors=colours, lw=1.5)
    ax.scatter(shown["mean"], rows, s=18, c=colours, zorder=3)
    ax.locator_params(axis="x", nbins=5)
    _name_rows(ax, shown.index.tolist())
    return ax


def _name_rows(ax: Axes, names: list[str]) -> None:
    ax.set_yticks(np.arange(len(names)), [plain(name, 28) for name in names])
    ax.set_ylim(-0.7, len(names) - 0.3)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
