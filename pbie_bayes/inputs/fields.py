"""One column of a schema: what it held in training, and how its later cells are read."""

from __future__ import annotations

import dataclasses
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from pbie_bayes.inputs.arrays import Bools, Floats, Ints
from pbie_bayes.inputs.columns import label_key
from pbie_bayes.inputs.conventions import Convention, DateOrder, Decimal, Scale
from pbie_bayes.inputs.dates import as_days, date_order, parse_dates
from pbie_bayes.inputs.durations import looks_like_durations, parse_durations
from pbie_bayes.inputs.errors import InputError, quote, refuse_cells
from pbie_bayes.inputs.labels import UNSEEN, distinct_labels, meanings, spell
from pbie_bayes.inputs.missing import MISSING
from pbie_bayes.inputs.numbers import Numerals
from pbie_bayes.inputs.reports import evident_scale, probabilities
from pbie_bayes.inputs.values import as_floats, as_series, is_dates

type Cells = pd.Series | np.ndarray
type Kind = Literal["number", "date", "duration", "label", "report", "any"]
"""A column of kind "any" holds numbers, dates or durations: format 1 did not record which."""

_YEAR_1000, _YEAR_3000 = -354_285, 376_200
_FAR = "is outside the years 1000 to 2999; if it stands for no date, leave the cell empty"
_BARE = "lacks the % sign that the column had in training"


@dataclass(frozen=True)
class Field:
    """A column's name, its position among the training columns, and how it was written."""

    name: str
    position: int
    kind: Kind = "number"
    unit: str = ""
    """"days" for dates and durations; "%" or a currency sign if the numbers bore one."""
    labels: tuple[str, ...] = ()
    """Labels with case and spacing set aside. An empty cell is the label ""."""
    spellings: tuple[str, ...] = ()
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    scale: Scale = "probability"
    fractions: bool = True
    """Whether a number lay between 0 and 1. If none did, a later 70% or 0.7 may mean 70."""
    ceiling: float = np.inf
    """In a column of percentages, a larger number with no % sign has lost it."""
    examples: tuple[object, ...] = dataclasses.field(default=(), compare=False, repr=False)
    """Training's distinct labels as given, for a user's own model. Like it, they are not stored."""

    @classmethod
    def learn(
        cls, cells: Cells, name: str, position: int, written: Convention, kind: Kind | None = None
    ) -> Field:
        """From the training cells. The kind is the evident one, unless a role decides it."""
        kind = kind or kind_of(cells)
        decimal, order = written.get("decimal"), written.get("date_order")
        field = cls(name, position, kind, decimal=decimal, date_order=order)
        if kind == "label":
            with suppress(TypeError):  # cells that are lists
                field = replace(field, examples=tuple(pd.factorize(cells)[1].tolist()))
            return field.extended(cells)
        if kind == "duration":
            return replace(field, unit="days")
        if kind == "date":
            order = order or date_order(as_series(cells), name)
            return replace(field, unit="days", date_order=order)

        field = replace(field, unit=written.get("unit", ""))
        if not holds_numbers(cells):
            read = Numerals.of(as_series(cells))
            decimal = decimal or ("," if read.proves == {","} else ".")
            field = replace(field, decimal=decimal, unit=field.unit or read.unit)
        figures, signed = field._figures(cells, written)
        bare = figures[~signed] if kind == "report" else figures
        field = replace(field, fractions=bool(((bare > 0) & (bare < 1)).any()))
        if field.unit == "%" and kind == "number":
            sure = figures if holds_numbers(cells) else figures[signed]
            field = replace(field, ceiling=float(np.nanmax(5 * np.abs(sure), initial=0.999)))
        if kind == "report":
            field = replace(field, scale=written.get("scale") or evident_scale(bare, name))
        return field

    def numbers(self, cells: Cells, written: Convention) -> Floats:
        """The cells as numbers in this column's unit, with NaN for an empty one."""
        kind = self.kind
        if kind == "any":
            kind = quantity_of(cells)
        if kind == "date":
            is_typed = isinstance(cells.dtype, np.dtypes.DateTime64DType)
            days = as_days(cells if is_typed else self.dates(as_series(cells)))
            if self.kind == "date":
                refuse_cells((days < _YEAR_1000) | (days >= _YEAR_3000), cells, self.name, _FAR)
            return days
        if kind == "duration":
            return parse_durations(as_series(cells), self.name)
        figures, signed = self._figures(cells, written)
        if kind != "report":
            return figures
        if self.scale == "percent" and not self.fractions:
            fault = "is below 1, and the column held percentages in training: write 70 or 70%"
            refuse_cells(~signed & (figures > 0) & (figures < 1), cells, self.name, fault)
        return probabilities(figures, signed, self.scale, cells, self.name)

    def is_plain(self, written: Convention) -> bool:
        """Whether cells of a numeric type are this column's numbers, with nothing to check."""
        doubtful = self.unit == "%" or "unit" in written or written.get("assumed")
        return self.kind in ("number", "any") and not doubtful

    def dates(self, cells: pd.Series) -> pd.Series:
        """The cells as dates. A number is a date only if it spells one, as 20250131 does."""
        text = cells if cells.dtype.kind == "M" else cells.astype("str")
        if cells.dtype.kind != "M":
            text = text.str.replace(r"^([12]\d{3})(\d\d)(\d\d)(\.0)?$", r"\1-\2-\3", regex=True)
            fault = "is a number, and the column held dates in training: write it as 2025-01-31"
            refuse_cells(text.str.fullmatch(r"-?\d+([.,]\d*)?").to_numpy(), cells, self.name, fault)
        return parse_dates(text, self.name, self.date_order)

    def codes(self, cells: Cells) -> tuple[Ints, list[str]]:
        """Each cell's index into `labels` or `UNSEEN`, and the unseen labels as written."""
        rows, texts = spell(cells)
        known, blank = self._code_of_label, self._code_of_label.get("", UNSEEN)
        codes = [known.get(label_key(t), blank if t in MISSING else UNSEEN) for t in texts]
        for mark in (self.decimal, "." if self.decimal == "," else ","):  # 1.000 may be label 1000
            retyped = [i for i, t in enumerate(texts) if codes[i] < 0 and re.search(r"\d", t)]
            if retyped and self._code_of_meaning:
                meant = meanings([texts[i] for i in retyped], mark, self.date_order)
                for i, meaning in zip(retyped, meant, strict=True):
                    codes[i] = self._code_of_meaning.get(meaning, UNSEEN)
        unseen = [text for text, code in zip(texts, codes, strict=True) if code == UNSEEN]
        return np.array(codes, dtype=np.intp)[rows], unseen

    def respelled(self, cells: pd.Series) -> pd.Series:
        """The cells, with any new spelling of a known label replaced by a cell of training."""
        if not self.examples or not (is_new := ~cells.isin(self.examples) & cells.notna()).any():
            return cells
        examples = pd.Series(self.examples, dtype=object)
        of_code = dict(zip(self.codes(examples)[0], examples, strict=True))
        usual = np.array([of_code.get(code) for code in self.codes(cells)[0]], dtype=object)
        spelled = cells.astype(object).mask(is_new & pd.notna(usual), usual)
        spelled = spelled.infer_objects()
        return spelled.astype("category") if cells.dtype == "category" else spelled

    def extended(self, cells: Cells) -> Field:
        """With the unseen labels of these cells after the known ones."""
        new = distinct_labels(self.codes(cells)[1] if self.labels else spell(cells)[1])
        return replace(
            self, labels=(*self.labels, *new), spellings=(*self.spellings, *new.values())
        )

    @cached_property
    def _code_of_label(self) -> dict[str, int]:
        return {label: code for code, label in enumerate(self.labels)}

    @cached_property
    def _code_of_meaning(self) -> dict[object, int]:
        codes: dict[object, int] = {}
        for code, meaning in enumerate(meanings(self.spellings, self.decimal, self.date_order)):
            if meaning is not None:
                codes[meaning] = UNSEEN if meaning in codes else code  # 1.1 or 1.10?
        return codes

    def _figures(self, cells: Cells, written: Convention) -> tuple[Floats, Bools]:
        """The numbers in the cells, and which of them bore a per cent sign."""
        if holds_numbers(cells):
            self._check(written)
            figures = as_floats(cells)
            if "unit" not in written:
                refuse_cells(np.abs(figures) > self.ceiling, cells, self.name, _BARE)
            return figures, (figures <= 1) & (written.get("unit") == "%")
        read = Numerals.of(as_series(cells), truth=True)
        if read.stray.any():
            hint = ", and this column must hold numbers, not dates" if is_dates(cells) else ""
            refuse_cells(read.stray, cells, self.name, f"is not a number{hint}")
        decimal = self.decimal or "."
        if read.proves - {decimal}:
            fault = (
                "is unclear: other cells have a decimal mark that training did not. "
                "Pass --decimal point or --decimal comma (in Python, decimal= of read_table)"
            )
            refuse_cells(read.twofold, cells, self.name, fault)
        for unit in set(read.units.tolist()):
            if not self._takes(unit):
                refuse_cells(read.units == unit, cells, self.name, self._other_unit)
        figures = read.values(decimal)
        refuse_cells((read.units == "") & (np.abs(figures) > self.ceiling), cells, self.name, _BARE)
        return figures, read.units == "%"

    def _check(self, written: Convention) -> None:
        """Refuse a column of numbers that a file's reader took otherwise than training's."""
        if written.get("assumed") and self.decimal == ",":
            raise InputError(
                f"Column {quote(self.name)} was read with a decimal point, and training had a "
                "decimal comma: read the file with read_table(path, like=model)."
            )
        if not self._takes(unit := written.get("unit", "")):
            raise InputError(f"Column {quote(self.name)}, in {unit}, {self._other_unit}.")

    def _takes(self, unit: str) -> bool:
        """A bare number may be in any currency; and in a workbook, 5% is a bare 0.05."""
        if unit in ("", self.unit) or (unit == "%" and self.kind == "report"):
            return True
        return not self.unit and (unit != "%" or self.fractions)

    @property
    def _other_unit(self) -> str:
        return f"has another unit than in training ({self.unit or 'none'})"


def holds_numbers(cells: Cells) -> bool:
    """Whether the column's type is numeric, so that nothing needs parsing."""
    return cells.dtype.kind in "biuf"


def quantity_of(cells: Cells) -> Kind:
    """Whether a column that is not one of labels holds dates, durations or numbers."""
    if holds_numbers(cells):
        return "number"
    if is_dates(cells):
        return "date"
    timed = cells.dtype.kind == "m" or looks_like_durations(as_series(cells))
    return "duration" if timed else "number"


def kind_of(cells: Cells) -> Kind:
    """What a feature holds. Mostly numbers means numbers, so that a stray word is an error."""
    if isinstance(cells.dtype, pd.CategoricalDtype) or pd.isna(cells).all():
        return "label"  # an empty column may hold anything later
    if holds_numbers(cells) or pd.api.types.infer_dtype(cells) == "boolean":
        return "number"
    rows, texts = spell(cells)
    if not re.search(r"\d", "".join(texts)):
        return "label"
    if (kind := quantity_of(cells)) != "number":
        return kind
    return "number" if Numerals.of(pd.Series(np.array(texts, object)[rows])).are_most else "label"
