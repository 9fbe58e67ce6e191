"""The schema and the encoder of a model that was stored in format 1.

Format 1 kept the roles of the columns and the design apart, and no conventions. It did not record
whether a numeric feature held dates, nor any label without an indicator.
"""

import numpy as np

from pbie_bayes.inputs.arrays import State


def schema_state(roles: State, design: State | None = None, axis_dates: bool = False) -> State:
    """The state of a `Schema`. With no design, every feature is a number, or a date."""
    columns, features, time = roles["columns"], _features(roles), roles["time"]

    def field(position: int, kind: str, labels: tuple[str, ...] = ()) -> State:
        unit = "days" if kind == "date" else ""
        named = {"name": columns[position], "position": position, "kind": kind, "unit": unit}
        return named | {"labels": list(labels), "spellings": list(labels)}

    if design is None:
        numeric, labelled = [field(j, "date" if axis_dates else "any") for j in features], []
    else:
        numeric = [field(features[k], "any") for k in design["numeric"]]
        labelled = [
            field(features[k], "label", labels)
            for k, labels in zip(design["text"], design["levels"], strict=True)
        ]
    return {
        "columns": columns,
        "named": roles["named"],
        "numeric": numeric,
        "labelled": labelled,
        "experts": [field(j, "report") for j in roles["experts"]],
        "time": None if time is None else field(time, "date" if roles["dates"] else "any"),
        "group": None,
        "strata": None,
    }


def encoder_state(roles: State, design: State) -> State:
    """The state of the `Encoder` that goes with `schema_state(roles, design)`."""
    features, numeric = _features(roles), design["numeric"]
    parts = [(k, "") for k in numeric] + [(numeric[j], " is missing") for j in design["gapped"]]
    for k, labels in zip(design["text"], design["levels"], strict=True):
        parts += [(k, f" = {label}" if label else " is missing") for label in labels]
    return {
        "names": [design["columns"][k] + suffix for k, suffix in parts],
        "source": np.array([features[k] for k, _ in parts], dtype=np.intp),
        "gapped": design["gapped"],
        "levels": [np.arange(len(labels)) for labels in design["levels"]],
        "mean": design["mean"],
        "sd": design["sd"],
        "fills_gaps": design.get("fills_gaps", True),
    }


def _features(roles: State) -> list[int]:
    taken = {roles["time"], *roles["experts"]}
    return [j for j in range(len(roles["columns"])) if j not in taken]
