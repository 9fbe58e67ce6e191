"""The design matrix: a table of numbers, text and gaps as standardised numeric features."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from pbie_bayes.inputs.arrays import Bools, Floats, Ints
from pbie_bayes.inputs.columns import label_key
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.inputs.numbers import parse_numbers
from pbie_bayes.inputs.values import as_numbers, as_time, is_dates
from pbie_bayes.results.storable import storable

type Table = pd.DataFrame | np.ndarray

MAX_LEVELS = 50
"""Categories of one text column that get a feature: the commonest, if seen at least twice."""

LARGEST = 1e100
"""Sums of squares of numbers up to this size do not overflow."""

MAX_FEATURES = 2_000
"""Encoded features. A fit holds a square matrix of this order."""


@storable("design")
@dataclass(frozen=True)
class Design:
    """How the columns of a table become features with mean 0 and standard deviation 1.

    A numeric column gives one feature, with its gaps filled by the mean, and a second that marks
    the gaps if it had any. A text column gives one feature per category, whatever its case or
    surrounding spaces; a blank cell is a category too. An unseen category, or one too rare for a
    feature, is none of the known ones. A column that never varies gives zeros, now and later.

    >>> table = pd.DataFrame({"age": [30, None, 50, 40], "sex": ["f", "m", "M ", "f"]})
    >>> Design.learn(table).names
    ['age', 'age is missing', 'sex = f', 'sex = m']
    """

    columns: list[str]
    numeric: Ints
    """Positions of the numeric columns, whose features come first."""
    gapped: Ints
    """Positions, among the numeric columns, of those with a feature that marks their gaps."""
    text: Ints
    levels: list[list[str]]
    mean: Floats
    sd: Floats
    fills_gaps: bool = True

    @classmethod
    def learn(cls, table: Table) -> Design:
        """Learn the encoding from training rows."""
        return cls.learn_and_transform(table)[0]

    @classmethod
    def learn_and_transform(
        cls, table: Table, even_indicators: bool = False
    ) -> tuple[Design, Floats]:
        """Learn the encoding and apply it, reading the table once.

        With `even_indicators`, a two-valued feature is scaled as if its values were equally
        common, so that one prior on all slopes does not expect huge effects of rare categories.
        """
        frame = as_frame(table)
        columns = column_names(frame)
        is_text = frame.count().to_numpy() == 0  # an empty column may hold anything later
        for j in np.flatnonzero(~_has_number_type(frame)):
            is_text[j] = _is_text(frame.iloc[:, j])
        numeric, text = np.flatnonzero(~is_text), np.flatnonzero(is_text)
        numbers = _numbers(frame, numeric)
        gaps = np.isnan(numbers)
        gapped = np.flatnonzero(gaps.any(axis=0))
        words = [_words(frame.iloc[:, j]) for j in text]
        levels = [_common_levels(column) for column in words]
        _check_width(len(numeric) + len(gapped) + sum(map(len, levels)))
        raw = _join(numbers, gaps[:, gapped], words, levels)
        mean, sd = _moments(raw, gapped)
        if even_indicators:
            sd = _even(raw, sd, len(numeric))
        design = cls(columns, numeric, gapped, text, levels, mean, sd)
        return design, design._standardise(raw)

    @classmethod
    def as_given(cls, table: Table, centre: bool) -> tuple[Design, Floats]:
        """The design that takes numbers as they are, or only centres them, and refuses gaps."""
        frame = as_frame(table)
        _check_width(frame.shape[1])
        every, none = np.arange(frame.shape[1]), np.arange(0)
        numbers = _numbers(frame, every)
        mean = numbers.mean(axis=0) if centre else np.zeros(len(every))
        columns = column_names(frame)
        design = cls(columns, every, none, none, [], mean, np.ones(len(every)), fills_gaps=False)
        return design, design._standardise(numbers)

    def transform(self, table: Table) -> Floats:
        """Encode rows whose columns are in the order of the training table."""
        frame = as_frame(table)
        numbers = _numbers(frame, self.numeric)
        words = [_words(frame.iloc[:, j]) for j in self.text]
        gaps = np.isnan(numbers[:, self.gapped])
        return self._standardise(_join(numbers, gaps, words, self.levels))

    @property
    def names(self) -> list[str]:
        """One name per feature."""
        numeric = [self.columns[j] for j in self.numeric]
        return [
            *numeric,
            *(f"{numeric[j]} is missing" for j in self.gapped),
            *(
                f"{self.columns[j]} = {level}" if level else f"{self.columns[j]} is missing"
                for j, levels in zip(self.text, self.levels, strict=True)
                for level in levels
            ),
        ]

    @property
    def source(self) -> Ints:
        """For each feature, the position of the column that it comes from."""
        counts = [len(levels) for levels in self.levels]
        return np.r_[self.numeric, self.numeric[self.gapped], np.repeat(self.text, counts)]

    def _standardise(self, raw: Floats) -> Floats:
        features = raw - self.mean
        features *= np.divide(1, self.sd, out=np.zeros_like(self.sd), where=self.sd > 0)
        if (gaps := np.isnan(features)).any():
            if not self.fills_gaps:
                name = self.columns[gaps.any(axis=0).argmax()]
                raise InputError(f"column {name!r} contains NaN: fill its missing cells first")
            features[gaps] = 0
        return features


def as_frame(table: Table) -> pd.DataFrame:
    """A data frame as it is; an array with its columns named x0, x1 and so on."""
    if isinstance(table, pd.DataFrame):
        return table
    frame = pd.DataFrame(table, columns=_array_names(table.shape[1]), copy=False)
    if table.dtype != object:
        return frame
    if not all(map(pd.api.types.is_scalar, table.flat)):
        raise TypeError("every cell of the argument must be a string, a date or a number")
    return frame.infer_objects()


def column_names(frame: pd.DataFrame) -> list[str]:
    """The column labels as text."""
    return [str(label) for label in frame.columns.tolist()]


@lru_cache(maxsize=8)
def _array_names(width: int) -> pd.Index:
    return pd.Index([f"x{j}" for j in range(width)], dtype=object)


def _check_width(width: int) -> None:
    if width > MAX_FEATURES:
        raise InputError(
            f"the table encodes to {width:,} features and the limit is {MAX_FEATURES:,}: "
            "leave some columns out"
        )


def _has_number_type(frame: pd.DataFrame) -> Bools:
    return np.array([dtype.kind in "biuf" for dtype in frame.dtypes], dtype=bool)


def _is_text(column: pd.Series) -> bool:
    """Whether a column holds categories. Mostly numbers means numbers, and a stray word errs."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    sample = column.iloc[:: 1 + len(column) // 2_000]
    if not re.search(r"\d", "".join(map(str, sample.unique()))):
        return True
    if is_dates(column):
        return False
    numbers, unread = parse_numbers(sample)
    return bool(unread.sum() >= np.count_nonzero(~np.isnan(numbers)))


def _numbers(frame: pd.DataFrame, positions: Ints) -> Floats:
    part = frame if len(positions) == frame.shape[1] else frame.iloc[:, positions]
    if _has_number_type(part).all():
        numbers = part.to_numpy(dtype=float, na_value=np.nan)
    else:
        numbers = np.column_stack([_parse(column) for _, column in part.items()])
    if (huge := (np.abs(numbers) > LARGEST).any(axis=0)).any():
        name = str(part.columns[huge.argmax()])
        raise InputError(f"column {name!r} holds infinity, or a number beyond ±{LARGEST:g}")
    return numbers


def _parse(column: pd.Series) -> Floats:
    if not is_dates(column):
        return as_numbers(column, str(column.name))
    days, known = np.full(len(column), np.nan), column.notna().to_numpy()
    days[known] = as_time(column[known], str(column.name))
    return days


def _words(column: pd.Series) -> tuple[Ints, np.ndarray]:
    """Each row's index into the column's distinct spellings, and those spellings made plain."""
    codes, distinct = pd.factorize(column)
    plain = [label_key(f"{cell:.15g}" if isinstance(cell, float) else cell) for cell in distinct]
    return codes, np.array([*plain, ""], dtype=object)  # a gap has code -1


def _common_levels(words: tuple[Ints, np.ndarray]) -> list[str]:
    codes, spellings = words
    counts = pd.Series(np.bincount(codes % len(spellings), minlength=len(spellings)))
    counts = counts.groupby(spellings).sum()
    return sorted(counts[counts >= 2].nlargest(MAX_LEVELS).index)


def _join(
    numbers: Floats, gaps: Bools, words: list[tuple[Ints, np.ndarray]], levels: list[list[str]]
) -> Floats:
    marks = [
        (spellings[:, None] == np.array(known, dtype=object))[codes]
        for (codes, spellings), known in zip(words, levels, strict=True)
    ]
    return np.hstack([numbers, gaps, *marks]) if gaps.size or marks else numbers


def _moments(raw: Floats, gapped: Ints) -> tuple[Floats, Floats]:
    """Column means and standard deviations over the cells present; sd 0 for a constant."""
    mean, sd = raw.mean(axis=0), raw.std(axis=0)
    for j in gapped:
        present = raw[~np.isnan(raw[:, j]), j]
        mean[j], sd[j] = (present.mean(), present.std()) if len(present) else (0, 0)
    sd[sd <= 1e-13 * np.abs(mean)] = 0  # rounding error in a constant is not variation
    return mean, sd


def _even(raw: Floats, sd: Floats, n_numeric: int) -> Floats:
    """Scales at which moving between two values, or two categories, is a distance of 2."""
    sd = sd.copy()
    sd[n_numeric:][sd[n_numeric:] > 0] = np.sqrt(0.5)
    head = np.sort(raw[:50, :n_numeric], axis=0)
    few_values = np.count_nonzero(np.diff(head, axis=0) > 0, axis=0) < 2
    for j in np.flatnonzero(few_values & (sd[:n_numeric] > 0)):
        low, high = np.nanmin(raw[:, j]), np.nanmax(raw[:, j])
        if not ((raw[:, j] > low) & (raw[:, j] < high)).any():
            sd[j] = (high - low) / 2
    return sd
