"""The report of `pbie predict`: a summary of the predictions, and the first of them."""

import xarray as xr

from pbie_bayes.inputs.errors import counted
from pbie_bayes.report.page import Page, Section, Verdict, table
from pbie_bayes.results.tree import settings_of

_SHOWN = 50


def page(result: xr.DataTree) -> Page:
    """The spread of the predictions and their first rows."""
    settings, rows = settings_of(result), result["predictions"].to_dataset().to_dataframe()
    first = rows.head(_SHOWN).rename(index=lambda obs: obs + 1).rename_axis("row")
    if "beyond_data" in first:
        first["beyond the data"] = first.pop("beyond_data").map({True: "yes", False: ""})
    caption = f"The first {len(first)} of {len(rows):,}; predictions.csv has every row and column."
    subtitle = f"{settings['source']} · {counted(len(rows), 'row')} · {settings['estimator']}"
    return Page(
        "Predictions",
        subtitle,
        [Verdict("predicted", result.attrs["summary"])],
        [Section("First rows", [table(first, caption, index=True)])],
    )
