"""A pair: a model, its closed form and a source of data, as functions or as a file."""

from __future__ import annotations

import runpy
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from os import PathLike
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pbie_bayes.bayes.contract import describe_failure
from pbie_bayes.inputs.errors import InputError, quote

REQUIRED = ("model", "closed_form", "simulate")
OPTIONAL = ("claim", "tolerance", "grid", "generate")


@dataclass(frozen=True)
class Pair:
    """The user's functions. `call` turns a failure in one of them into a line that locates it."""

    model: Callable[[Any], Any]
    closed_form: Callable[[Any], Any]
    simulate: Callable[..., Any]
    generate: Callable[..., tuple[Mapping[str, Any], Any]] | None = None

    def __post_init__(self) -> None:
        for name in REQUIRED:
            if not callable(given := getattr(self, name)):
                takes = "rng, **settings" if name == "simulate" else "data"
                raise InputError(
                    f"{name} must be a function {name}({takes}), not a {type(given).__name__}"
                )

    def call(self, name: str, argument: object, /, **settings: object) -> Any:
        try:
            return getattr(self, name)(argument, **settings)
        except Exception as error:
            raise InputError(f"{name}() failed: {describe_failure(error)}") from error


def load_pair(path: str | PathLike[str]) -> dict[str, Any]:
    """Run a pair's file, and give what it defines as keywords for `verify_over`."""
    path = Path(path)
    if path.suffix != ".py" or not path.is_file():
        raise InputError(f"{quote(path)} is not a .py file")
    sys.path.append(str(path.resolve().parent))  # so that it can import the files beside it
    try:
        names = runpy.run_path(str(path), run_name="pbie_pair")
    except Exception as error:
        raise InputError(f"{path.name} could not be run: {describe_failure(error)}") from error
    finally:
        sys.path.remove(str(path.resolve().parent))
    if missing := [name for name in REQUIRED if name not in names]:
        raise InputError(
            f"{path.name} has no {missing[0]}: a pair defines model(data), closed_form(data) and "
            "simulate(rng, **settings)"
        )
    return {name: names[name] for name in REQUIRED + OPTIONAL if name in names}


def arrays_in(data: object, name: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """The numbers in a data set, by name: it may nest dicts, lists, records and frames."""
    if (parts := _parts(data)) is not None:
        for key, part in parts.items():
            yield from arrays_in(part, f"{name}.{key}" if name else str(key))
    elif (array := np.asarray(data)).dtype.kind in "biuf":
        yield name or "data", array


def with_arrays(data: Any, new: Mapping[str, np.ndarray], name: str = "") -> Any:
    """A copy of a data set, with other values under some of the names that `arrays_in` gives."""
    if (parts := _parts(data)) is None:
        return _like(data, new[name or "data"]) if (name or "data") in new else data
    parts = {k: with_arrays(v, new, f"{name}.{k}" if name else str(k)) for k, v in parts.items()}
    if is_dataclass(data) and not isinstance(data, type):
        return replace(data, **parts)
    if isinstance(data, tuple | list):
        return getattr(data, "_make", type(data))(parts.values())
    if isinstance(data, SimpleNamespace):
        return SimpleNamespace(**parts)
    return (
        parts
        if isinstance(data, Mapping) and not isinstance(data, xr.Dataset)
        else type(data)(parts)
    )


def _like(old: Any, values: np.ndarray) -> Any:
    """New values in the old ones' container."""
    if np.asarray(old).dtype == bool:
        values = values.astype(bool) if np.isin(values, (0, 1)).all() else values
    if isinstance(old, pd.Series):
        return pd.Series(values, old.index, name=old.name)
    if isinstance(old, xr.DataArray):
        return old.copy(data=values)
    return values.tolist() if isinstance(old, list) else values[()]


def _parts(data: Any) -> dict[Any, Any] | None:
    if isinstance(data, Mapping | pd.DataFrame):
        return dict(data.items())
    if hasattr(data, "get_columns"):  # a polars frame
        return {column.name: column for column in data.get_columns()}
    if isinstance(data, SimpleNamespace):
        return vars(data)
    if isinstance(data, tuple) or (isinstance(data, list) and not all(map(np.isscalar, data))):
        return dict(zip(getattr(data, "_fields", range(len(data))), data, strict=True))
    if is_dataclass(data):
        return {field.name: getattr(data, field.name) for field in fields(data)}
    return None
