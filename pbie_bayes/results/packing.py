"""A fitted model as plain data: one JSON tree, and one flat array for each numeric type.

None, booleans, numbers, strings and lists are themselves in the tree. Anything else is an object
whose "type" says how to read it. Pooling the arrays keeps a file of a hundred partitions down to
a few netCDF variables, and those are what saving and loading spend their time on.
"""

import dataclasses
import datetime
import math
import sys
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pbie_bayes.inputs.errors import InputError, quote
from pbie_bayes.results.storable import stored_class, stored_name

type Pools = Mapping[str, np.ndarray]

_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}


def pack(model: object) -> tuple[Any, Pools]:
    """The JSON tree and the arrays of a storable object."""
    packer = _Packer()
    tree = packer.pack(model, type(model).__name__)
    return tree, {name: np.concatenate(parts) for name, parts in packer.parts.items()}


def unpack(node: Any, pools: Pools, plain: bool = True) -> Any:
    """The inverse of `pack`. It builds only plain data and allow-listed classes."""
    if isinstance(node, list):
        return [unpack(item, pools, plain) for item in node]
    if not isinstance(node, dict):
        return node
    match node["type"]:
        case "array":
            dtype, start, shape = np.dtype(node["dtype"]), node["start"], node["shape"]
            flat = pools[_pool_type(dtype).name][start : start + math.prod(shape)]
            return flat.astype(dtype).reshape(shape, order=node["order"])
        case "labels":
            items = np.fromiter(unpack(node["items"], pools, plain), dtype=object)
            return items.astype(str if node["text"] else object).reshape(node["shape"])
        case "scalar":
            return unpack(node["value"], pools, plain)[()]
        case "tuple" | "set" | "frozenset" as kind:
            return _COLLECTIONS[kind](unpack(node["items"], pools, plain))
        case "dict":
            return dict(unpack(node["items"], pools, plain))
        case "timestamp":
            return pd.Timestamp(node["value"])
        case "timedelta":
            return pd.Timedelta(node["value"])
        case "dataset":
            import xarray as xr

            return xr.Dataset.from_dict(unpack(node["value"], pools, plain))
        case "object":
            fields = {name: unpack(value, pools, plain) for name, value in node["fields"].items()}
            if plain:
                return {"class": node["class"], **fields}
            return _restore(stored_class(node["class"], node["module"]), fields)
    raise InputError(f"it holds a {quote(node['type'])}, which this version cannot load")


class _Packer:
    def __init__(self) -> None:
        self.parts: dict[str, list[np.ndarray]] = defaultdict(list)
        self.sizes: dict[str, int] = defaultdict(int)

    def pack(self, value: Any, where: str) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, float, str):
            return value
        if kind is np.ndarray:
            return self.array(value, where)
        if isinstance(value, np.generic):
            return {"type": "scalar", "value": self.array(np.asarray(value), where)}
        if kind is list:
            return [self.pack(item, where) for item in value]
        if kind in _COLLECTIONS.values():
            return {"type": kind.__name__, "items": self.pack(list(value), where)}
        if kind is dict:
            return {"type": "dict", "items": self.pack([*map(list, value.items())], where)}
        if name := stored_name(kind):
            fields = {key: self.pack(x, f"{where}.{key}") for key, x in _fields(value).items()}
            return {"type": "object", "class": name, "module": kind.__module__, "fields": fields}
        if isinstance(value, datetime.date):
            return {"type": "timestamp", "value": value.isoformat()}
        if isinstance(value, datetime.timedelta):
            return {"type": "timedelta", "value": pd.Timedelta(value).isoformat()}
        if kind is getattr(sys.modules.get("xarray"), "Dataset", None):
            return {"type": "dataset", "value": self.pack(value.to_dict(data="array"), where)}
        raise _needs_pickle(where, kind)

    def array(self, array: np.ndarray, where: str) -> dict[str, Any]:
        if array.dtype.kind in "OU":
            items, text = self.pack(array.ravel().tolist(), where), array.dtype.kind == "U"
            return {"type": "labels", "text": text, "shape": array.shape, "items": items}
        if array.dtype.kind not in "biufmM":
            raise _needs_pickle(where, array.dtype.type)
        # The memory order is kept because it decides the order of sums, and so the last digit.
        order: Any = "F" if np.isfortran(array) else "C"
        pool = _pool_type(array.dtype)
        start = self.sizes[pool.name]
        self.parts[pool.name].append(array.ravel(order).astype(pool, copy=False))
        self.sizes[pool.name] += array.size
        layout = {"dtype": array.dtype.name, "shape": array.shape, "order": order}
        return {"type": "array", "start": start, **layout}


def _pool_type(dtype: np.dtype) -> np.dtype:
    """netCDF has no booleans or dates, so they are kept as integers."""
    if dtype.kind not in "biufmM":
        raise ValueError(f"{dtype} is not a numeric type")
    return np.dtype({"b": "uint8", "m": "int64", "M": "int64"}.get(dtype.kind, dtype.name))


def _fields(value: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value._asdict() if hasattr(value, "_asdict") else vars(value)


def _restore(cls: type, fields: dict[str, Any]) -> Any:
    """Built through the constructor, so a setting newer than the file takes its default."""
    if dataclasses.is_dataclass(cls) or issubclass(cls, tuple):
        return cls(**fields)
    instance = cls()
    vars(instance).update(fields)
    return instance


def _needs_pickle(where: str, kind: type) -> InputError:
    return InputError(
        f"Cannot save {where}: a {kind.__name__} cannot be stored without pickle, which runs code "
        "when loaded. Use built-in settings and an integer seed, or joblib.dump for a file that "
        "only you will load."
    )
