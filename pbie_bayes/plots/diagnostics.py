"""The diagnostics of a `crosscheck` result."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from scipy import stats

from pbie_bayes.plots.crosscheck import group_of
from pbie_bayes.plots.style import BLUE, GREY, LIGHT, ORANGE, RED, SKY, axes, legend, plain


def plot_pareto_k(result: xr.DataTree, ax: Axes | None = None) -> Axes:
    """Each row's Pareto k, against the bound above which its leave-one-out score is unreliable."""
    loo = group_of(result, "loo")
    ax = axes(ax, title="Leave-one-out: Pareto k", xlabel="Row", ylabel="k")
    ax.plot(loo["pareto_k"], ".", ms=3, color=BLUE, rasterized=True)
    ax.axhline(loo["good_k"].item(), color=RED, lw=1, ls="--", label="unreliable above")
    ax.margins(y=0.15)
    legend(ax, "upper left")
    return ax


def plot_loo_calibration(result: xr.DataTree, ax: Axes | None = None) -> Axes:
    """The reliability diagram of the leave-one-out forecasts, with rows at their weights."""
    bins = group_of(result, "loo_reliability")
    ax = axes(ax, title="Leave-one-out calibration", xlabel="Forecast", ylabel="Observed frequency")
    band = bins["mean_forecast"], bins["band_lower"], bins["band_upper"]
    ax.vlines(*band, color=LIGHT, lw=9, label="90% by chance")
    ax.plot([0, 1], [0, 1], color=GREY, lw=0.8, ls="--")
    ax.plot(bins["mean_forecast"], bins["frequency"], "o-", color=BLUE, lw=1, ms=4, clip_on=False)
    ax.set(xlim=(0, 1), ylim=(0, 1))
    legend(ax, "upper left")
    return ax


def plot_predictive(result: xr.DataTree, ax: Axes | None = None) -> Axes:
    """The observed event rate in subsets of rows, over 95% of prior and posterior replicates."""
    checks = group_of(result, "predictive")
    ax = axes(ax, title="Predictive checks", xlabel="Event rate")
    height = np.arange(checks.sizes["subset"])
    for name, colour, width in (("prior", LIGHT, 10), ("posterior", SKY, 5)):
        bounds = np.quantile(checks[name], [0.025, 0.975], axis=0)
        ax.hlines(height, *bounds, color=colour, lw=width, label=name)
    ax.plot(checks["observed"], height, "x", color=RED, label="observed", clip_on=False)
    ax.set_yticks(height, checks["subset"].values)
    ax.set(xlim=(0, 1), ylim=(len(height) - 0.5, -1.3))
    legend(ax, "upper left", ncols=3)
    return ax


def plot_sensitivity(result: xr.DataTree, ax: Axes | None = None) -> Axes:
    """The sensitivity of each query row's forecast to the prior and to the weighted likelihood."""
    found = group_of(result, "sensitivity")
    ax = axes(ax, title="Power-scaling sensitivity", xlabel="Row", ylabel="Sensitivity")
    place = np.arange(found.sizes["query"])
    ax.plot(place, found["prior"], "o", color=ORANGE, label="prior")
    ax.plot(place, found["likelihood"], "s", color=BLUE, label="likelihood")
    ax.axhline(0.05, color=GREY, lw=0.8, ls="--")
    ax.set_xticks(place, found["query"].values, rotation=90)
    ax.set_ylim(0, 1.2 * ax.get_ylim()[1])
    legend(ax, "upper left", ncols=2)
    return ax


def plot_weight_rules(result: xr.DataTree, ax: Axes | None = None) -> Axes:
    """The published softmax weights beside stacking and pseudo-BMA+."""
    weights = group_of(result, "scenario_weights")
    ax = axes(ax, title="Scenario weights", ylabel="Weight")
    place = np.arange(weights.sizes["scenario"])
    rules = {
        "softmax": "published softmax",
        "stacking": "stacking",
        "pseudo_bma_plus": "pseudo-BMA+",
    }
    for shift, (rule, label) in enumerate(rules.items(), -1):
        ax.bar(place + 0.27 * shift, weights[rule], 0.25, label=label)
    ax.set_xticks(place, weights["scenario"].values)
    ax.set(ylim=(0, 1.15), yticks=np.linspace(0, 1, 6))
    legend(ax, "upper left", ncols=3)
    return ax


def plot_ranks(
    result: xr.DataTree | xr.Dataset, source: str = "closed form", ax: Axes | None = None
) -> Axes:
    """Simulation-based calibration: each statistic's rank ECDF, less the uniform one.

    The band holds a whole uniform ECDF with probability 0.99, by Kolmogorov's distribution.
    """
    found = result if isinstance(result, xr.Dataset) else group_of(result, "simulation")
    found = found.sel(source=source)
    title = f"Ranks, {source}: {found['verdict'].item()}"
    ax = axes(ax, title=title, xlabel="Rank of the true value", ylabel="ECDF less uniform")
    grid, half = np.linspace(0, 1, 201), stats.kstwo.ppf(0.99, found.sizes["simulation"])
    ax.fill_between(grid, -np.minimum(half, grid), np.minimum(half, 1 - grid), color=LIGHT)
    for name, ranks in zip(found["statistic"].values, found["rank"].values.T, strict=True):
        ax.plot(grid, (ranks[:, None] <= grid).mean(axis=0) - grid, lw=1.2, label=plain(name, 18))
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + 0.35 * (high - low))
    legend(ax, "upper left", ncols=2)
    return ax


def plot_future(result: xr.DataTree | xr.Dataset, ax: Axes | None = None) -> Axes:
    """Leave-future-out: each PyMC model's running log score, less the closed form's."""
    found = result if isinstance(result, xr.Dataset) else group_of(result, "future")
    ax = axes(ax, title="Leave-future-out", xlabel="Rows forecast, in time order")
    ax.set_ylabel("Log score, less the closed form's", fontsize=9.5)
    scores = found["elpd_i"].values
    for name, score in zip(found["model"].values[1:], scores[1:], strict=True):
        ax.plot(np.cumsum(score - scores[0]), label=plain(name, 30))
    ax.axhline(0, color=GREY, lw=0.8, ls="--")
    legend(ax)
    return ax
