"""Compile each model structure once, and swap the data in afterwards.

Building a PyMC model takes milliseconds and compiling it takes seconds. So every fit builds its
model afresh, and is matched to an earlier compilation by its graph. Whatever is not `pm.Data` is
part of that graph: a model with its data baked in is compiled again, never reused wrongly.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.traversal import graph_inputs, toposort

from pbie_bayes.bayes import graphs
from pbie_bayes.bayes.blocks import ROW_DIMS

KEPT = 32
"""Compiled structures held in memory; the least recently used goes first."""

_compiled: OrderedDict[Hashable, tuple[Any, list[SharedVariable]]] = OrderedDict()
_lock = threading.RLock()


@contextmanager
def compiled_for(model: pm.Model, before_compiling: Callable[[], None]) -> Iterator[Any]:
    """A nutpie model with this model's density and data, for use inside the `with` block."""
    traced = _traced(model)
    starts = [v for v in model.rvs_to_initial_values.values() if isinstance(v, Variable)]
    outputs = [model.logp(), *model.replace_rvs_by_values(traced), *starts]
    sizes = [rv.shape for rv in model.free_RVs]
    shared = _shared_inputs([*outputs, *sizes])
    for i, variable in enumerate(shared):
        variable.name = variable.name or f"unnamed_{i}"  # nutpie swaps data by name
    key = (_structure(outputs), _layout(model, traced), _structure(shared))
    with _lock:
        if key not in _compiled:
            before_compiling()
            names = [var.name for var in traced]
            _compiled[key] = nutpie.compile_pymc_model(model, var_names=names), shared
            if len(_compiled) > KEPT:
                _compiled.popitem(last=False)
        _compiled.move_to_end(key)
        compiled, slots = _compiled[key]
        # Starting points are drawn from the first model's own containers, so fill those too.
        before = [slot.get_value(borrow=True) for slot in slots]
        values = [variable.get_value(borrow=True) for variable in shared]
        try:
            _fill(slots, values)
            used = {slot.name: slot.get_value(borrow=True) for slot in compiled.shared_var_keys}
            yield compiled.with_data(**used)
        finally:
            _fill(slots, before)


def _traced(model: pm.Model) -> list[Variable]:
    """The free variables, and the Deterministics that do not grow with the rows."""
    per_row = [*ROW_DIMS, "outcome"]
    return model.free_RVs + [
        var
        for var in model.deterministics
        if "obs" not in model.named_vars_to_dims.get(var.name, ())
        and not graphs.depends_on(var, model, per_row)
    ]


def _layout(model: pm.Model, traced: list[Any]) -> Hashable:
    """The name, shape, dimensions and fixed starting value of each traced variable."""
    shapes = pytensor.function([], [var.shape for var in traced], mode=graphs.NUMPY)()
    starts = [model.rvs_to_initial_values.get(var) for var in traced]
    return tuple(
        (var.name, tuple(shape), model.named_vars_to_dims.get(var.name), _content(start))
        for var, shape, start in zip(traced, shapes, starts, strict=True)
    )


def _structure(outputs: Sequence[Variable]) -> Hashable:
    """A value that is equal for two graphs exactly when they do the same sums on their inputs."""
    place: dict[Variable, int] = {}
    steps: list[Hashable] = []
    for leaf in graph_inputs(outputs):
        place[leaf] = len(place)
        steps.append((leaf.type, _content(leaf.data) if isinstance(leaf, Constant) else leaf.name))
    for node in toposort(outputs):
        steps.append((node.op, *(place[variable] for variable in node.inputs)))
        place |= {variable: len(place) + i for i, variable in enumerate(node.outputs)}
    return (*steps, *(place[variable] for variable in outputs))


def _content(value: Any) -> Hashable:
    if isinstance(value, np.ndarray | list):
        return np.shape(value), np.asarray(value).tobytes()
    return "graph" if isinstance(value, Variable) else repr(value)


def _shared_inputs(outputs: Sequence[Variable]) -> list[SharedVariable]:
    leaves = graph_inputs(outputs)
    return [leaf for leaf in leaves if isinstance(leaf, SharedVariable) and hasattr(leaf, "ndim")]


def _fill(slots: Sequence[SharedVariable], values: Sequence[Any]) -> None:
    for slot, value in zip(slots, values, strict=True):
        slot.set_value(value, borrow=True)
