"""The frame that every result shares: a DataTree whose root says what made it."""

import json
import platform
import sys
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from numbers import Integral
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import xarray as xr

FORMAT = "pbie-bayes"
FORMAT_VERSION = 2
_LIBRARIES = ("numpy", "scipy", "pandas", "xarray", "sklearn", "numba", "pymc", "nutpie", "arviz")


def new_result(
    kind: str,
    groups: Mapping[str, Any],
    settings: Mapping[str, Any] | None = None,
    seed: object = None,
) -> "xr.DataTree":
    """A result of the given kind. `groups` maps paths to Datasets or DataTrees.

    >>> import xarray as xr
    >>> result = new_result("study", {"scores": xr.Dataset()}, {"half_life": None}, seed=7)
    >>> settings_of(result), result.attrs["seed"]
    ({'half_life': None}, '7')
    """
    import xarray as xr

    result = xr.DataTree.from_dict(dict(groups))
    result.attrs = {
        **result.attrs,
        **header(kind),
        "settings": to_json(dict(settings or {})),
        "seed": to_json(seed if isinstance(seed, Integral) else None),
    }
    return result


def settings_of(result: "xr.DataTree") -> dict[str, Any]:
    """The settings that a result was made with."""
    return json.loads(result.attrs.get("settings", "{}"))


def header(kind: str) -> dict[str, Any]:
    """The root attributes of any stored file, with the versions of the libraries in use."""
    versions = {"pbie-bayes": _own_version(), "python": platform.python_version()}
    versions |= {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "versions": json.dumps(versions),
    }


def to_json(value: object) -> str:
    """JSON for the record: arrays become lists, and other objects their description."""
    return json.dumps(value, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x))


@cache
def _own_version() -> str:
    return version("pbie-bayes")
