"""Write a command's outputs: all of them, or none."""

from pathlib import Path
from typing import TYPE_CHECKING

from pbie_bayes.report import write_report
from pbie_bayes.results.files import atomic_outputs, write_csv
from pbie_bayes.results.store import save

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


def write_outputs(
    folder: Path,
    result: "xr.DataTree | None",
    *,
    model: object = None,
    predictions: "pd.DataFrame | None" = None,
) -> None:
    """Write result.nc, report.html, model.nc and predictions.csv, as given, and say so."""
    with atomic_outputs(folder) as scratch:
        if result is not None:
            save(result, scratch / "result.nc")
            write_report(result, scratch / "report.html")
        if model is not None:
            save(model, scratch / "model.nc")
        if predictions is not None:
            write_csv(predictions, scratch / "predictions.csv")
        names = sorted(file.name for file in scratch.iterdir())
    print("\nWrote", ", ".join(str(folder / name) for name in names))
