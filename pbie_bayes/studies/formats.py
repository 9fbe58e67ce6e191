"""Tables as Markdown and LaTeX. Every cell stays text."""

import re

import pandas as pd

_LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": "--"},
    **{"[": "{[}", "]": "{]}", "*": "{*}"},  # after \\ these would be read as its arguments
    **{"±": r"$\pm$", "λ": r"$\lambda$", "Δ": r"$\Delta$", "∞": r"$\infty$", "ψ": r"$\psi$"},
}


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
