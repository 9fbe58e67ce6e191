"""The Posterior and P1–P3 tabs: a forecaster against PyMC, and against its own propositions."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import layout as ui
import marimo as mo
import xarray as xr

import pbie_bayes as pb
from parts.forecasting.data import Data
from parts.forecasting.settings import PUBLISHED, for_data
from parts.runs import Request
from pbie_bayes import plots
from pbie_bayes.report.page import Block, Verdict, figure

SAMPLING = "NUTS samples the model that the closed form claims to be. The first run compiles it."


def crosscheck_request(forecaster: Any, data: Data) -> Request:
    """The cross-check of one form on all of the rows."""
    model, X = for_data(forecaster, data)
    options = {"progress": True, "random_state": data.seed, "settings": data.record}
    return Request(partial(pb.crosscheck, model, X, data.y, **options), repr((data.key, model)))


def posterior_tab(result: xr.DataTree) -> mo.Html:
    """The report's answer and first section. The rest is in the download."""
    from pbie_bayes.report import crosscheck

    page = crosscheck.page(result)
    shown = ui.show(*page.verdicts, *page.overview, *page.sections[0].blocks)
    return mo.vstack([shown, ui.downloads(result)], gap=1)


def search(forecasters: Mapping[str, Any]) -> dict[str, xr.Dataset]:
    """Each form's verdicts on P1, P2 and P3."""
    with mo.status.spinner("Searching for counterexamples"):
        return {k: pb.check_propositions(m, posterior=False) for k, m in forecasters.items()}


def propositions_tab(searches: Mapping[str, xr.Dataset]) -> mo.Html:
    """Each proposition, with each form's verdict and curve."""
    page = [ui.hint("A search for counterexamples, on a known truth, with your hyperparameters.")]
    curves = {
        "P2": (plots.plot_consistency, "the error should fall to 0 as the rows grow."),
        "P3": (plots.plot_monotonicity, "the expert's pull should not grow with their ECE."),
    }
    for key in ("P1", "P2", "P3"):
        each = {name: found.sel(proposition=key) for name, found in searches.items()}
        blocks: list[Block] = [
            Verdict(one["verdict"].item(), f"{name}: {one['finding'].item()}")
            for name, one in each.items()
        ]
        if key in curves:
            plot, caption = curves[key]
            blocks += [
                figure(plot, found, caption=f"{name}: {caption}", size=(5.4, 3.2))
                for name, found in searches.items()
            ]
        statement = ui.literal(each[PUBLISHED]["statement"].item())
        page += [mo.md(f"### {key}. {statement}"), ui.show(*blocks)]
    return mo.vstack(page)
