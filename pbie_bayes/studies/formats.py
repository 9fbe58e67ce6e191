"""Tables as text, Markdown and LaTeX. Every cell stays text."""

import re

import numpy as np
import pandas as pd

_LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": "--"},
    **{"[": "{[}", "]": "{]}", "*": "{*}"},  # after \\ these would be read as its arguments
    **{"±": r"$\pm$", "λ": r"$\lambda$", "Δ": r"$\Delta$", "∞": r"$\infty$", "ψ": r"$\psi$"},
}


def readable(numbers: pd.DataFrame) -> pd.DataFrame:
    """Numbers as text. "x" takes in the column "x sd", or "x lower" and "x upper".

    >>> readable(pd.DataFrame({"Brier": [0.1923], "Brier sd": [0.0111]})).to_dict("list")
    {'Brier': ['0.192 ± 0.011']}
    """
    text: dict[str, object] = {}
    for name, column in numbers.items():
        stem, _, part = str(name).rpartition(" ")
        if part in ("sd", "lower", "upper") and stem in numbers:
            continue
        if f"{name} sd" in numbers:
            text[str(name)] = list(map(_mean_and_sd, column, numbers[f"{name} sd"]))
        elif f"{name} lower" in numbers:
            ends = numbers[f"{name} lower"], numbers[f"{name} upper"]
            text[f"{name} [95% interval]"] = list(map(estimate, column, *ends))
        else:
            text[str(name)] = column.map(rounded) if column.dtype.kind == "f" else column.fillna("")
    return pd.DataFrame(text, numbers.index)


def rounded(value: float) -> str:
    """Three decimals; one for a large number, and two significant digits for a small one.

    >>> [rounded(x) for x in (0.1923, 0.00123, -2e-5, 0, float("nan"))]
    ['0.192', '0.0012', '-0.000020', '0', '–']
    """
    if not np.isfinite(value):
        return "–" if np.isnan(value) else str(value).replace("inf", "∞")
    return "0" if abs(value) < 5e-10 else f"{value:.{_places(abs(value))}f}"


def estimate(value: float, lower: float, upper: float) -> str:
    """A value, and its interval if it has one."""
    return rounded(value) + (f" [{rounded(lower)}, {rounded(upper)}]" if lower < upper else "")


def markdown(frame: pd.DataFrame) -> str:
    r"""A pipe table.

    >>> print(markdown(pd.DataFrame({"model": ["a|b"]})), end="")
    | model |
    |---|
    | a\|b |
    """
    marks = r"[\\|*`<>&$~]|(?<!\w)_|_(?!\w)|(?<=\])\("
    head, *body = (
        "| " + " | ".join(re.sub(marks, r"\\\g<0>", cell) for cell in row) + " |\n"
        for row in _rows(frame)
    )
    return head + "|---" * frame.shape[1] + "|\n" + "".join(body)


def latex(frame: pd.DataFrame) -> str:
    """A `tabular` for the booktabs package."""
    escapes = str.maketrans(_LATEX)
    head, *body = (" & ".join(c.translate(escapes) for c in row) + r" \\" for row in _rows(frame))
    begin = r"\begin{tabular}{" + "l" * frame.shape[1] + "}"
    lines = [begin, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""]
    return "\n".join(lines)


def _rows(frame: pd.DataFrame) -> list[list[str]]:
    rows = [frame.columns, *frame.itertuples(index=False)]
    return [[" ".join(str(cell).split()) for cell in row] for row in rows]


def _places(size: float) -> int:
    return 1 if size >= 10 else max(3, 1 - int(np.floor(np.log10(max(size, 1e-9)))))


def _mean_and_sd(mean: float, sd: float) -> str:
    if not np.isfinite(mean + sd) or max(abs(mean), sd) < 5e-10:
        return rounded(mean)
    places = _places(max(abs(mean), sd))
    return f"{mean:z.{places}f} ± {sd:.{places}f}"
