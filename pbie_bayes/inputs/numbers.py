"""Numbers as people write them: 1,234.5 or 1.234,5, 70%, $12, with a typographic minus."""

from numbers import Number
from typing import Literal

import numpy as np
import pandas as pd

from pbie_bayes.inputs.arrays import Bools, Floats

type Decimal = Literal[".", ","]

#: What people and programs write, in lower case, where a number is missing.
NO_NUMBER = (
    *("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "missing", "\\n"),
    *("-", "--", "–", "—", "?", "."),
)
_CURRENCY = r"^([+-]?)[$€£¥] ?| ?[$€£¥]$"
_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:[{group} '’]\d{{2,3}})*[{group} '’]\d{{3}}(?:[{decimal}]\d*)?"
_PLAIN = r"[+-]?(?:(?:\d+[{decimal}]?\d*|[{decimal}]\d+)(?:e[+-]?\d+)?|inf|infinity)"


def parse_numbers(cells: pd.Series, decimal: Decimal = ".") -> tuple[Floats, Bools]:
    """Each cell's number (NaN if it has none), and a mask of the cells that hold something else.

    >>> numbers, unread = parse_numbers(pd.Series(["1.234,5", "−7 %", "n/a", "high"]), ",")
    >>> numbers.tolist(), unread.tolist()
    ([1234.5, -0.07, nan, nan], [False, False, False, True])
    """
    codes, distinct = pd.factorize(cells)
    numbers, unread = _parse_text(pd.Series(distinct).astype("str"), decimal)
    if distinct.dtype == object:  # a cell that is a number already has no decimal mark to doubt
        native = np.array([isinstance(cell, Number) for cell in distinct], dtype=bool)
        numbers[native], unread[native] = distinct[native].astype(np.float64), False
    return np.append(numbers, np.nan)[codes], np.append(unread, False)[codes]


def _parse_text(text: pd.Series, decimal: Decimal) -> tuple[Floats, Bools]:
    text = text.str.lower().str.replace("[\\s\u00a0\u202f\u2009]+", " ", regex=True).str.strip()
    empty = text.isin(NO_NUMBER).to_numpy()
    text = text.str.replace("−", "-").str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True)
    percent = text.str.endswith("%").to_numpy()
    text = text.str.removesuffix("%").str.rstrip().str.replace(_CURRENCY, r"\1", regex=True)
    group = "," if decimal == "." else "."
    grouped = text.str.fullmatch(_GROUPED.format(group=group, decimal=decimal))
    text = text.mask(grouped, text.str.replace(f"[{group} '’]", "", regex=True))
    read = text.str.fullmatch(_PLAIN.format(decimal=decimal)).to_numpy()

    numbers = np.array(text.where(read).str.replace(",", ".").astype(np.float64))
    # Fifteen digits, so that 7.3% is the very float that 0.073 is.
    numbers[percent] = [float(f"{number / 100:.15g}") for number in numbers[percent]]
    return numbers, ~read & ~empty
