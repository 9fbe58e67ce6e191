"""The seven phases of the published PBIE Pro, as a diagram."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import FancyBboxPatch

from pbie_bayes.plots.style import BLUE, GREEN, GREY, INK, axes

SIZE = (9.6, 2.9)
_WIDTH, _HEIGHT = 0.8, 0.76

#: Each box's column, row, colour, heading and text.
_BOXES = {
    "data": (0, 0, GREY, "Input", "History D, t"),
    "expert": (0, 1, GREY, "Input", "Expert's signal δ_int"),
    "scenarios": (0, 2, GREY, "Input", "Three scenarios"),
    "base": (1, 0, BLUE, "Phases 1 and 2", "Time-decay logistic\nψ_base"),
    "adjusted": (2, 0, BLUE, "Phase 3", "Less its uncertainty\nψ_adj"),
    "intuition": (1, 1, BLUE, "Phase 4", "Beta-Binomial\nψ_post"),
    "weights": (1, 2, BLUE, "Phase 5", "Log-score weights\nψ_scen"),
    "synthesis": (2, 1.5, GREEN, "Phase 6", "Weighted average\nP_final"),
    "trials": (3, 1.5, BLUE, "Phase 7, optional", "Monte Carlo trials\n95% range"),
}
_ARROWS = (
    *(("data", "base"), ("base", "adjusted"), ("expert", "intuition"), ("scenarios", "weights")),
    *(("data", "intuition"), ("intuition", "synthesis"), ("weights", "synthesis")),
    ("synthesis", "trials"),
)


def plot_pipeline(ax: Axes | None = None) -> Axes:
    """Figure 1, drawn from the equations: so no arrow leaves ψ_adj, which P_final never reads."""
    ax = axes(ax, size=SIZE)
    for x, y, colour, heading, text in _BOXES.values():
        corner = x - _WIDTH / 2, y - _HEIGHT / 2
        look: Any = {"facecolor": to_rgba(colour, 0.1), "edgecolor": colour, "mutation_aspect": 2.5}
        ax.add_patch(
            FancyBboxPatch(corner, _WIDTH, _HEIGHT, "round,pad=0,rounding_size=0.03", **look)
        )
        ax.text(x, y - 0.22, heading, ha="center", va="center", size=8, color=colour, weight="bold")
        ax.text(x, y + 0.11, text, ha="center", va="center", size=9, color=INK)
    for start, end in _ARROWS:
        (x0, y0), (x1, y1) = _BOXES[start][:2], _BOXES[end][:2]
        shift = 0.3 * (y1 - y0)  # so that two arrows into one box do not meet
        tail, head = (x0 + _WIDTH / 2, y0 + shift), (x1 - _WIDTH / 2, y1 - shift)
        ax.annotate("", head, tail, arrowprops={"arrowstyle": "-|>", "color": GREY})
    ax.text(2.45, 0, "No later phase reads ψ_adj.", va="center", size=9, color=GREY, style="italic")
    ax.set(xlim=(-0.42, 3.42), ylim=(2.42, -0.42))
    ax.set_axis_off()
    return ax
