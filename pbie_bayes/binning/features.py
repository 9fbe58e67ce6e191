"""Read X and y for the two regressors."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.inputs.design import LARGEST, Design
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.inputs.roles import Roles, as_table
from pbie_bayes.inputs.values import as_numbers, as_time, check_dates_as_trained, is_dates
from pbie_bayes.results.storable import storable


@storable("binning-features")
@dataclass(frozen=True)
class Features:
    """How a table becomes numbers.

    One column of numbers or dates is itself the axis that is binned, and may have no gaps. Any
    other table is encoded by `design`, gaps and text included, for a model to reduce to an axis.
    """

    roles: Roles
    is_axis: bool
    dates: bool = False
    design: Design | None = None

    @classmethod
    def learn(cls, X: Any, encode: bool = True) -> Self:
        """From a training table. Without `encode`, only its columns are recorded."""
        if _is_plain_column(X):
            return cls(Roles(["x0"], False, None, [], False), encode)
        X = X.to_frame() if isinstance(X, pd.Series) else X
        table, roles = _table(X), Roles.learn(X)
        if table.shape[1] == 0:
            raise InputError("X has no columns")
        if not encode or (table.shape[1] == 1 and table.dtypes.iloc[0].kind in "biufm"):
            return cls(roles, encode)
        if table.shape[1] == 1 and is_dates(table.iloc[:, 0]):
            return cls(roles, True, dates=True)
        design = Design.learn(table)
        if table.shape[1] == 1 and len(design.numeric):
            return cls(roles, True)
        return cls(roles, False, design=design)

    def table(self, X: Any, owner: str) -> pd.DataFrame:
        """The training columns of X, matched by name where both tables have names."""
        if len(self.roles.columns) == 1 and np.ndim(X) == 1:
            X = pd.Series(X).to_frame(0)
        _table(X)
        return self.roles.split(X, owner)[0]

    def numbers(self, X: Any, owner: str) -> Floats:
        """The matrix of features. A table that is not encoded gives just its numeric cells."""
        if self.design is not None:
            return self.design.transform(self.table(X, owner))
        if not self.is_axis:
            cells = self.table(X, owner).select_dtypes(["number", "bool"], exclude="timedelta")
            return np.nan_to_num(cells.to_numpy(float, na_value=0), posinf=0, neginf=0)
        name = self.roles.columns[0]
        if _is_plain_column(X) and not self.dates:
            return finite(X[:, 0], name)[:, None]
        column = self.table(X, owner).iloc[:, 0]
        check_dates_as_trained(column, self.dates, name)
        timed = self.dates or column.dtype.kind == "m"
        return finite(as_time(column, name) if timed else column, name)[:, None]


def responses(y: Any, n_rows: int) -> Floats:
    """A copy of y as finite numbers, one for each row."""
    if y is None:
        raise InputError("a regressor requires y to be passed, but the target y is None")
    if not (isinstance(y, np.ndarray | pd.Series) and y.ndim == 1):
        try:
            y = column_or_1d(y, warn=True)
        except ValueError as error:
            raise InputError(_first_line(error)) from None
    if len(y) != n_rows:
        raise InputError(f"X has {n_rows} rows and y has {len(y)}: inconsistent numbers of samples")
    return finite(y, getattr(y, "name", None) or "y")


def finite(values: Any, name: object) -> Floats:
    """A copy of one column as numbers, none of them missing or huge."""
    numbers = np.array(as_numbers(values, name))
    if not np.abs(numbers).max() <= LARGEST:
        row = int(np.argmin(np.abs(numbers) <= LARGEST))
        if np.isnan(numbers[row]):
            raise InputError(
                f"{name!r} is missing (NaN) in row {row + 1}: drop or fill such rows first"
            )
        raise InputError(f"{name!r} is beyond ±{LARGEST:g} in row {row + 1}: rescale it")
    return numbers


def _is_plain_column(X: Any) -> bool:
    plain = type(X) is np.ndarray and X.dtype.kind in "biuf"
    return plain and X.ndim == 2 and X.shape[1] == 1 and len(X) > 0


def _table(X: Any) -> pd.DataFrame:
    try:
        return as_table(X)
    except ValueError as error:
        if np.ndim(np.asarray(X, dtype=object)) == 1:
            raise InputError(
                "X must be a table with a row per sample. Reshape your data: for one feature, "
                "pass x.reshape(-1, 1)"
            ) from None
        raise InputError(_first_line(error)) from None


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
