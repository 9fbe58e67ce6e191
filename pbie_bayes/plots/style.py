"""The look that every plot shares. It is set on the axes, never in matplotlib's global state."""

import unicodedata
from typing import Any

from matplotlib.axes import Axes

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = SERIES = (
    *("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"),
)
INK, GREY, LIGHT = "#1f2933", "#7b8794", "#e4e7eb"
SIZE = (4.8, 3.5)
"""Inches. Two such figures sit side by side in a report, and one is legible on a phone."""


def axes(
    ax: Axes | None = None,
    *,
    title: str = "",
    xlabel: str = "",
    ylabel: str = "",
    size: tuple[float, float] = SIZE,
) -> Axes:
    """The given axes, or new ones, styled and labelled. The labels are taken as plain text."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(figsize=size, layout="constrained").add_subplot()
    ax.set_prop_cycle(color=SERIES)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelcolor=INK, labelsize=9)
    ax.set_title(plain(title), loc="left", color=INK, fontsize=10.5, fontweight="bold")
    ax.set_xlabel(plain(xlabel), color=INK, fontsize=9.5)
    ax.set_ylabel(plain(ylabel), color=INK, fontsize=9.5)
    return ax


def legend(ax: Axes, loc: Any = "best", ncols: int = 1) -> None:
    """A small legend with no frame."""
    ax.legend(loc=loc, ncols=ncols, frameon=False, fontsize=8.5, labelcolor=INK)


def plain(text: object, most: int = 80) -> str:
    r"""A user's text for a label: on one line, cut to length, and never read as mathematics.

    >>> print(plain("$11-$25k"))
    \$11-\$25k
    """
    line = "".join(" " if unicodedata.category(c) in ("Cc", "Cs") else c for c in str(text))
    line = line if len(line) <= most else line[: most - 1] + "…"
    # matplotlib leaves a label that starts with an underscore out of the legend.
    return (" " if line.startswith("_") else "") + line.replace("$", r"\$")
