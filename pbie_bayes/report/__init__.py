"""A stored result as one HTML file. Each kind of result has a module with its `page`."""

import importlib
from typing import TYPE_CHECKING

from pbie_bayes.inputs.errors import InputError
from pbie_bayes.report.page import render
from pbie_bayes.results.files import PathLike, atomic_write

if TYPE_CHECKING:
    import xarray as xr

__all__ = ["report_html", "write_report"]

_KINDS = ["verification", "crosscheck", "forecast", "intervals", "prediction", "study"]
_KINDS += ["backtest", "update"]


def report_html(result: "xr.DataTree") -> str:
    """The report of a result. Nothing is fitted or sampled again."""
    attrs = getattr(result, "attrs", {})
    if attrs.get("kind") not in _KINDS:
        raise InputError(
            f"A report needs a command's result (result.nc), not a {type(result).__name__}."
        )
    module = importlib.import_module(f"{__name__}.{attrs['kind']}")
    return render(module.page(result), attrs)


def write_report(result: "xr.DataTree", path: PathLike) -> None:
    """Write the report of a result to a file that works offline."""
    html = report_html(result)
    with atomic_write(path) as scratch:
        scratch.write_text(html, encoding="utf-8", errors="replace")
