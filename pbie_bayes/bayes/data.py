"""What a model is built from: the rows, their decay weights and the prior's settings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from pbie_bayes.forecast.decay import decay_rate, decay_weights
from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.inputs.roles import Rows
from pbie_bayes.inputs.settings import as_real
from pbie_bayes.inputs.values import as_time

MAX_ROWS = 200_000
MAX_FEATURES = 1_000


@dataclass(frozen=True)
class ModelData(Rows):
    """The argument of `build(data)`: `features`, `time` and `expert` as in `Rows`, and these."""

    outcome: Floats
    """1 for the event, else 0."""
    weight: Floats
    """Each row's decay weight."""
    feature_names: Sequence[str]
    l2: float
    """The prior precision of each slope."""
    intercept_sd: float
    """The prior sd of the intercept: infinite for a flat prior, 0 for no intercept."""

    @classmethod
    def from_arrays(
        cls,
        features: Any,
        outcome: Any,
        *,
        time: Any = None,
        expert: Any = None,
        half_life: float | None = None,
        weight: Any = None,
        l2: float = 1.0,
        intercept_sd: float = 10.0,
    ) -> ModelData:
        """Numeric features as they are, and 0/1 outcomes. `half_life` multiplies `weight`.

        >>> ModelData.from_arrays([[1.0], [2.0]], [0, 1], time=[0, 7], half_life=7).weight
        array([0.5, 1. ])
        """
        x, y = np.asarray(features, dtype=float), np.asarray(outcome)
        n = len(y)
        w = np.ones(n) if weight is None else np.asarray(weight, dtype=float)
        t = None if time is None else as_time(time, "time")
        reports = np.empty((n, 0)) if expert is None else np.c_[np.asarray(expert, dtype=float)]
        if x.ndim != 2 or any(
            len(column) != n for column in (x, w, reports, y if t is None else t)
        ):
            raise InputError("features must be a matrix, and every array needs a row per outcome")
        if not (np.isfinite(x).all() and np.isfinite(w).all() and (w >= 0).all()):
            raise InputError("features and weights must be finite, and no weight may be negative")
        if not np.isin(y, (0, 1)).all() or ((reports < 0) | (reports > 1)).any():
            raise InputError("outcomes must be 0 or 1, and experts' reports between 0 and 1")
        if half_life is not None:
            if t is None:
                raise InputError("half_life needs the rows' time")
            w = w * decay_weights(t, decay_rate(as_real(half_life, "half_life", 1e-12)), t.max())
        refuse_oversize(*x.shape)
        labels = getattr(features, "columns", [f"x{j + 1}" for j in range(x.shape[1])])
        names = [str(label) for label in labels]
        return cls(x, t, reports, y.astype(float), w, names, as_real(l2, "l2", 0), intercept_sd)

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, y: Any) -> ModelData:
        """The rows of the model that a fitted forecaster claims to be.

        The design matrix is the forecaster's own. The weights and the penalty follow from its
        settings and the raw times, so a fit that lost either cannot pass the fault on. Only a value
        that it was asked to tune is read from the fit.
        """
        rows, settings = estimator.prepare(X), estimator.get_params(deep=False)
        refuse_oversize(*rows.features.shape)
        weight = np.ones(len(rows.features))
        if rows.time is not None:
            given = settings.get("t_query")
            t_query = rows.time.max() if given is None else as_time([given], "t_query")[0]
            weight = decay_weights(rows.time, _decay_setting(estimator), t_query)
        l2 = settings["l2"] if isinstance(settings.get("l2"), Real) else estimator.l2_
        outcome = (np.ravel(y) == estimator.classes_[1]).astype(float)
        names, intercept_sd = list(estimator.feature_names_), float(estimator.intercept_sd_)
        return cls(
            rows.features, rows.time, rows.expert, outcome, weight, names, float(l2), intercept_sd
        )

    def take(self, rows: Any) -> ModelData:
        """Some of the rows, with the weights that they have now."""
        per_row = ("features", "time", "expert", "outcome", "weight")
        given = {name: getattr(self, name) for name in per_row}
        return replace(self, **{name: v[rows] for name, v in given.items() if v is not None})

    def merged(self) -> ModelData:
        """Rows with equal features and outcome as one row of their summed weight.

        A logistic likelihood is unchanged. Times and reports are dropped.
        """
        keys = np.ascontiguousarray(np.c_[self.features, self.outcome])
        whole_rows = keys.view(f"V{keys.strides[0]}").ravel()
        _, first, group = np.unique(whole_rows, return_index=True, return_inverse=True)
        weight = np.bincount(group, self.weight)
        return replace(self.take(first), time=None, expert=np.empty((len(first), 0)), weight=weight)

    def widened(self, width: int) -> ModelData:
        """With columns of zeros up to `width`, so that a model compiled that wide can be reused."""
        spare = [f"(unused {j})" for j in range(width - len(self.feature_names))]
        features = np.pad(self.features, [(0, 0), (0, len(spare))])
        return replace(self, features=features, feature_names=[*self.feature_names, *spare])


def refuse_oversize(n_rows: int, n_features: int = 0) -> None:
    """Refuse a table too large to sample."""
    for size, limit, unit in ((n_rows, MAX_ROWS, "rows"), (n_features, MAX_FEATURES, "features")):
        if size > limit:
            raise InputError(
                f"sampling takes at most {limit:,} {unit}, and this table has {size:,}: "
                f"use a subset of the {unit}"
            )


def _decay_setting(estimator: Any) -> float:
    settings = estimator.get_params(deep=False)
    if "gamma" in settings:
        return settings["gamma"] * settings["use_decay"]
    half_life = settings["half_life"]
    return estimator.gamma_ if isinstance(half_life, str) else decay_rate(half_life)
