"""Reliability diagrams of a result's held-out forecasts."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from pbie_bayes.inputs.errors import InputError
from pbie_bayes.plots.style import BLUE, GREY, LIGHT, ORANGE, axes, legend, plain


def plot_reliability(
    result: xr.DataTree, forecaster: str | None = None, ax: Axes | None = None
) -> Axes:
    """Observed frequency against forecast in ten bins, over the range that chance allows.

    `result` is a forecast or cross-check result, or its `calibration` group.
    """
    group = _calibration(result)
    name = forecaster or group.forecaster.item(0)
    tables = group["reliability"].to_dataset().drop_dims("obs")
    bins = tables.sel(forecaster=name).to_dataframe().dropna()
    return draw_bins(bins, name, ax)


def draw_bins(bins: pd.DataFrame, name: str, ax: Axes | None) -> Axes:
    """A `reliability_table` with no empty bins."""
    ax = _diagram(ax, "Ten equal-width bins")
    band = bins["band_lower"], bins["band_upper"]
    ax.vlines(bins["mean_forecast"], *band, color=LIGHT, lw=9, zorder=0, label="90% by chance")
    points = bins["mean_forecast"], bins["frequency"]
    ax.plot(*points, color=BLUE, lw=1)
    area = 8 + 60 * bins["count"] / bins["count"].max()
    ax.scatter(*points, s=area, color=BLUE, zorder=3, clip_on=False, label=plain(name, 30))
    legend(ax, "upper left")
    return ax


def plot_optimal_reliability(result: xr.DataTree, ax: Axes | None = None) -> Axes:
    """The reliability diagram on LOO-CRPS optimal bins, each with its Venn pair."""
    group = _calibration(result)
    bins, steps = (group[name].to_dataset() for name in ("optimal", "isotonic"))
    ax = _diagram(ax, "Optimal bins")
    edges = np.append(bins["lower"], bins["upper"][-1])
    lower, upper = bins["venn_lower"].to_numpy(), bins["venn_upper"].to_numpy()
    ax.stairs(upper, edges, baseline=lower, fill=True, color=BLUE, alpha=0.3, label="Venn pair")
    ax.hlines(bins["frequency"], bins["lower"], bins["upper"], color=BLUE, lw=0.8)
    ax.plot(steps["mean_forecast"], steps["frequency"], color=ORANGE, lw=1.2, label="isotonic fit")
    points = bins["mean_forecast"], bins["frequency"]
    ax.plot(*points, "o", color=BLUE, ms=5, clip_on=False, label="mean forecast of the bin")
    legend(ax, "upper left")
    return ax


def _calibration(result: xr.DataTree) -> xr.DataTree:
    group = result.children.get("calibration", result)
    if "reliability" not in group.children:
        raise InputError("This result has no held-out forecasts to draw.")
    return group


def _diagram(ax: Axes | None, title: str) -> Axes:
    ax = axes(ax, title=title, xlabel="Forecast probability", ylabel="Observed frequency")
    ax.plot([0, 1], [0, 1], color=GREY, lw=0.8, ls="--", zorder=1)
    ax.set(xlim=(0, 1), ylim=(0, 1))
    return ax
