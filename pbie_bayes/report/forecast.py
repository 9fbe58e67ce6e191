"""The report of `pbie forecast`: is the forecaster any good, and what did it learn?"""

import xarray as xr

from pbie_bayes.inputs.errors import counted
from pbie_bayes.plots.forecast import plot_coefficients, plot_scenario_weights, plot_trust
from pbie_bayes.report import calibration
from pbie_bayes.report.page import Block, Details, Page, Section, figure, table
from pbie_bayes.results.tree import settings_of

_COEFFICIENTS = {
    "feature": "Feature",
    "mean": "Mean",
    "sd": "SD",
    "lower": "2.5%",
    "upper": "97.5%",
}


def page(result: xr.DataTree) -> Page:
    """Verdicts, held-out calibration, then the model fitted on all rows."""
    settings, group = settings_of(result), result.children["calibration"]
    title = f"Forecast of “{settings['outcome']}”" if "outcome" in settings else "Forecast"
    facts = [
        settings.get("source"),
        counted(int(result.attrs["n_rows"]), "row"),
        counted(result["coefficients"].sizes["feature"], "feature"),
        settings.get("estimator"),
    ]
    sections = [calibration.section(group), _learned(result)]
    if "trust" in result.children and result["trust"].sizes["time"]:
        sections.append(_trust(result))
    return Page(title, " · ".join(filter(None, facts)), calibration.verdicts(group), sections)


def _learned(result: xr.DataTree) -> Section:
    blocks: list[Block] = [" ".join(result.attrs["summary"].splitlines())]
    coefficients = result["coefficients"].to_dataset().to_dataframe().reset_index()
    if len(coefficients):
        caption = (
            "The linear base learner, before the scenarios and the expert. Lines are 95% posterior "
            "intervals, blue where they exclude zero. They describe association, not cause."
        )
        blocks.append(figure(plot_coefficients, result, caption=caption))
    if "scenarios" in result.children:
        caption = "Each scenario is a model of the data, weighted by how well it forecast."
        blocks.append(figure(plot_scenario_weights, result, caption=caption))
    if len(coefficients):
        listed = table(coefficients.rename(columns=_COEFFICIENTS))
        blocks.append(Details("All coefficients as a table", [listed]))
    return Section("What the model learned", blocks)


def _trust(result: xr.DataTree) -> Section:
    latest = result["trust"].to_dataset().isel(time=-1)
    text = (
        f"After {counted(int(latest['reports']), 'report')}, the expert's calibration error (ECE) "
        f"is {float(latest['ece']):.3f}, which earns a trust λ of {float(latest['trust']):.2f}."
    )
    caption = "Each step uses only the rows up to it. A short record has a large ECE by chance."
    drawn = figure(plot_trust, result, caption=caption, size=(9.6, 3.0))
    return Section("Trust over time", [text, drawn])
