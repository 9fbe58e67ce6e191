"""Digests that change whenever a cell's value could.

`joblib.hash` and cloudpickle will not do: both give one digest before and after an edit to a
function that the user imports, so a cache would serve stale values.
"""

import hashlib
import pickle
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace

from pbie_bayes.inputs.errors import InputError

_PACKAGE = Path(__file__).parents[1]
_INSTALLED = tuple(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))


@cache
def code_version() -> str:
    """A digest of this package's source, and of the versions of the libraries that it rests on."""
    libraries = [version(name) for name in ("numpy", "scipy", "pandas", "scikit-learn")]
    digest = hashlib.sha256(" ".join(libraries).encode())
    for path in sorted(_PACKAGE.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def fingerprint(value: object) -> str:
    """A digest of a value, the code of any function or class of the user's within it included."""
    digest = hashlib.sha256()
    try:
        _Describer(SimpleNamespace(write=digest.update), protocol=5).dump(value)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"these settings cannot be cached ({error}); run with no cache") from error
    return digest.hexdigest()


class _Describer(pickle.Pickler):
    """Walks a value as pickle does, but only into a hash: nothing is stored or ever loaded.

    Pickle knows code by its name, which an edit does not change. Here a library's code is known by
    name and version, and the user's by its instructions and by all that they refer to.
    """

    def __init__(self, sink: SimpleNamespace, protocol: int) -> None:
        super().__init__(sink, protocol)
        self.seen: dict[object, int] = {}

    def persistent_id(self, obj: object) -> object:
        match obj:
            case str():
                return f"'{obj}"  # a new string, so that equal strings need not be one object
            case set() | frozenset():
                return ["set", *sorted(map(fingerprint, obj))]
            case CodeType():
                arguments = obj.co_argcount, obj.co_kwonlyargcount, obj.co_varnames
                return [obj.co_code, obj.co_consts, obj.co_names, arguments]
            case property():
                return [obj.fget]
            case staticmethod() | classmethod():
                return [obj.__func__]
            case FunctionType() | ModuleType() | type():
                if obj in self.seen:
                    return ["seen", self.seen[obj]]
                self.seen[obj] = len(self.seen)
                return _describe(obj)
        if callable(obj) and isinstance(inner := getattr(obj, "__wrapped__", None), FunctionType):
            return ["wrapped", inner]
        return None


def _describe(obj: FunctionType | ModuleType | type) -> list[object]:
    module = obj.__name__ if isinstance(obj, ModuleType) else obj.__module__
    name = [module, getattr(obj, "__qualname__", "")]
    if isinstance(obj, FunctionType):
        closure = [cell.cell_contents for cell in obj.__closure__ or ()]
        if _is_library(obj.__globals__.get("__name__")):
            made_here = "<locals>" in obj.__code__.co_qualname
            return [name, _version(module), obj.__code__, closure if made_here else None]
        used = {n: obj.__globals__[n] for n in _names(obj.__code__) if n in obj.__globals__}
        return [name, obj.__code__, obj.__defaults__, obj.__kwdefaults__, closure, used]
    if _is_library(module):
        return [name, _version(module)]
    members = {
        key: member
        for key, member in vars(obj).items()
        if isinstance(member, FunctionType) or not key.startswith(("__", "_abc_"))
    }
    return [name, getattr(obj, "__bases__", None), members]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_library(module: str | None) -> bool:
    top = (module or "").partition(".")[0]
    file = getattr(sys.modules.get(top), "__file__", None) or ""
    known = top in sys.stdlib_module_names or top == _PACKAGE.name
    return top != "__main__" and (known or file.startswith(_INSTALLED))


def _version(module: str | None) -> str:
    return str(getattr(sys.modules.get((module or "").partition(".")[0]), "__version__", ""))
