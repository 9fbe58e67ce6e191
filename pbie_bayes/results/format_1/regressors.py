"""The states of the regressors that were stored in format 1."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from pbie_bayes.inputs.arrays import State
from pbie_bayes.results.format_1.schema import encoder_state, schema_state


def _one_partition(old: State) -> State:
    state = _shared(old)
    if state["settings"]["max_bins"] == 20:  # the default, at which the search widened
        state["settings"]["max_bins"] = "auto"
    if "schema" not in state:
        return state
    parts = {key: _fields(old[f"{key}_"]) for key in ("axis", "partition", "calibration", "filled")}
    return state | parts | {"n_neighbors": old["n_neighbors_"]}


def _bagged(old: State) -> State:
    """Its tables held their own extrapolation and limits, so nothing moves or rounds them."""
    state = _shared(old)
    if "schema" not in state:
        return state
    ensemble, n_folds = old["ensemble_"], old["n_folds_"]
    axes: list[State | None] = [_blend(axis) for axis in old["axes_"]] or [None] * n_folds
    unmoved = {"spread": {}, "ends": np.zeros((2, 2)), "ranges": np.empty((0, 3))}
    members = [
        {"axis": axis, "knots": ensemble["knots"][a:b], "table": ensemble["quantiles"][a:b]}
        | unmoved
        for axis, (a, b) in zip(axes, pairwise(ensemble["tables"]), strict=True)
    ]
    calibration = {
        "depths": ensemble["depths"],
        "densities": ensemble["rarities"],
        "folds": ensemble["folds"],
        "own": 1.0,
        "units": old["n_rows_"],
        "per_unit": 1.0,
        "balanced": old["n_rows_"] % n_folds == 0,
    }
    return state | {
        "logarithms": {},
        "members": members,
        "calibrations": [calibration],
        "support": {},
        "n_distinct": old["n_rows_"],
        "drift": None,
        "half_life": None,
        "n_folds": n_folds,
        "n_partitions": old["n_partitions_"],
    }


def _shared(old: State) -> State:
    """The settings and, of a fitted model, its columns. Their ranges were not recorded."""
    settings = {k: v for k, v in _fields(old).items() if not k.endswith("_") and k[0] != "_"}
    if "n_rows_" not in old:
        return {"settings": settings}
    roles, design = old["features_"]["roles"], old["features_"]["design"]
    schema = schema_state(roles, design, old["features_"]["dates"])
    unbounded = np.full(len(schema["numeric"]), np.inf)
    features = {
        "encoder": design and encoder_state(roles, design),
        "low": -unbounded,
        "high": unbounded,
    }
    return {"settings": settings, "schema": schema, "features": features, "n_rows": old["n_rows_"]}


def _blend(old: State) -> State:
    forest = {key: old[key] for key in ("roots", "feature", "value", "right")}
    return {"linear": _fields(old["linear"]), "forest": forest, "process": None, "share": 0.0}


def _fields(old: State) -> State:
    return old and {key: value for key, value in old.items() if key != "class"}


MIGRATIONS: dict[str, Callable[[State], State]] = {
    "binning-regressor": _one_partition,
    "bagged-binning-regressor": _bagged,
}
