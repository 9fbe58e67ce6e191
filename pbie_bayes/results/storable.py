"""The allow-list of classes that a model file may hold."""

import importlib
from collections.abc import Callable, Iterator
from pathlib import Path

from pbie_bayes.inputs.errors import InputError, quote

#: The only packages that loading a model may import.
_HOMES = ("inputs", "forecast", "binning")
_CLASSES: dict[str, type] = {}
_NAMES: dict[type, str] = {}


def storable[T: type](name: str) -> Callable[[T], T]:
    """Let `save` and `load` handle a dataclass, named tuple or estimator of this package.

    Files know the class by `name`, which must therefore never change. Its fields may hold arrays,
    scalars, dates, None, strings, lists, tuples, dicts, Datasets and other storable objects.
    """

    def register(cls: T) -> T:
        rival = _CLASSES.get(name, cls)
        if (rival.__module__, rival.__qualname__) != (cls.__module__, cls.__qualname__):
            raise ValueError(f"The stored name {name!r} already belongs to {rival.__qualname__}.")
        _CLASSES[name], _NAMES[cls] = cls, name
        return cls

    return register


def stored_name(cls: type) -> str | None:
    """The name of a storable class. A subclass is not storable by inheritance."""
    return _NAMES.get(cls)


def stored_class(name: str, module: str) -> type:
    """The class of that name. `module`, its home when the file was written, is tried first."""
    if name not in _CLASSES:
        for candidate in sorted(_modules(), key=lambda candidate: candidate != module):
            importlib.import_module(candidate)
            if name in _CLASSES:
                break
        else:
            raise InputError(f"it holds a {quote(name)}, which this version cannot load")
    return _CLASSES[name]


def _modules() -> Iterator[str]:
    root = Path(__file__).parents[2]
    for home in _HOMES:
        for path in sorted((root / "pbie_bayes" / home).rglob("[a-z]*.py")):
            yield ".".join(path.relative_to(root).with_suffix("").parts)
