"""The parts of a report, and their rendering as one HTML file that needs no network.

Every string is text: the template escapes it, so a column name can never become markup.
"""

import base64
import io
import json
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal

import jinja2
import pandas as pd

if TYPE_CHECKING:
    import matplotlib.figure

type Tone = Literal["good", "bad", "warn", "neutral"]
type Block = str | Verdict | Table | Figure | Details
"""A string is a paragraph. Figures that follow each other sit side by side where there is room."""

#: Words that are shown as a coloured badge, in a verdict or in a table's "verdict" column.
TONES: dict[str, Tone] = {
    **dict.fromkeys(("agrees", "holds", "passes", "reproduced"), "good"),
    **dict.fromkeys(("disagrees", "refuted", "fails", "not reproduced"), "bad"),
    **dict.fromkeys(("inconclusive", "not testable"), "warn"),
    "approximates": "neutral",
}


@dataclass(frozen=True)
class Verdict:
    """A finding: a word or two, and a sentence. The words of `TONES` need no tone."""

    label: str
    text: str
    tone: Tone | None = None


@dataclass(frozen=True)
class Table:
    """Formatted cells. Build one with `table`."""

    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    caption: str = ""


@dataclass(frozen=True)
class Figure:
    """An embedded picture. Build one with `figure` or `image`."""

    uri: str
    caption: str = ""
    wide: bool = False


@dataclass(frozen=True)
class Details:
    """Blocks folded away under one line."""

    summary: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Section:
    """A heading and what stands under it."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """A report. It opens with its verdicts."""

    title: str
    subtitle: str
    verdicts: Sequence[Verdict]
    sections: Sequence[Section]


def table(
    frame: pd.DataFrame,
    caption: str = "",
    *,
    formats: Mapping[str, str] | None = None,
    index: bool = False,
) -> Table:
    """A data frame as a table. `formats` maps columns to format specifications such as ".1%".

    >>> table(pd.DataFrame({"rows": [1200], "Brier": [0.12345], "AUROC": [float("nan")]})).rows
    [['1,200', '0.123', '–']]
    """
    frame = frame.reset_index() if index else frame
    specs = [(formats or {}).get(name) for name in frame.columns]
    rows = [list(map(_cell, row, specs)) for row in frame.itertuples(index=False)]
    numeric = [dtype.kind in "iuf" for dtype in frame.dtypes]
    return Table([str(name) for name in frame.columns], rows, numeric, caption)


def figure(
    plot: Callable[..., object],
    *args: Any,
    caption: str = "",
    size: tuple[float, float] | None = None,
    raster: bool = False,
    **options: Any,
) -> Figure:
    """Draw `plot(*args, ax=ax, **options)` on new axes, without pyplot, and embed it."""
    import matplotlib.figure

    from pbie_bayes.plots.style import SIZE

    canvas = matplotlib.figure.Figure(figsize=size or SIZE, layout="constrained")
    plot(*args, ax=canvas.add_subplot(), **options)
    return image(canvas, caption, raster=raster)


def image(canvas: "matplotlib.figure.Figure", caption: str = "", *, raster: bool = False) -> Figure:
    """Embed a finished figure: as SVG, or as PNG if `raster`, which suits thousands of marks.

    A figure more than 6.5 inches wide gets a row to itself.
    """
    import matplotlib

    buffer = io.BytesIO()
    # The browser sets an SVG's text, so it can show scripts that matplotlib's font lacks.
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "pbie"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        canvas.savefig(buffer, format="png" if raster else "svg", dpi=160, metadata={"Date": None})
    kind = "png" if raster else "svg+xml"
    uri = f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
    return Figure(uri, caption, wide=bool(canvas.get_figwidth() > 6.5))


def render(page: Page, attrs: Mapping[str, Any] | None = None) -> str:
    """The page as HTML, closing with the record in a result's root attributes."""
    attrs = attrs or {}
    record = json.loads(attrs.get("settings", "{}")) | {
        "seed": json.loads(attrs.get("seed", "null"))
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pbie_bayes.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html").render(
        page=page,
        tones=TONES,
        notes=record.pop("notes", []),
        record={key: json.dumps(value, ensure_ascii=False) for key, value in record.items()},
        versions=json.loads(attrs.get("versions", "{}")),
    )


def _cell(value: Any, spec: str | None) -> str:
    if pd.isna(value) is True:
        return "–"
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    if spec is None:
        ordinary = value == 0 or 1e-3 <= abs(float(value)) < 1e6
        spec = "," if isinstance(value, Integral) else ",.3f" if ordinary else ".2g"
    return format(value, spec).replace("inf", "∞").replace("-", "−")
