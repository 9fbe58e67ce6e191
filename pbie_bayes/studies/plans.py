"""An experiment as its cells and a way to put their values together."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import Any, TypedDict, Unpack

import xarray as xr

from pbie_bayes.inputs.errors import InputError
from pbie_bayes.inputs.settings import as_count
from pbie_bayes.results.files import PathLike
from pbie_bayes.runner.cells import Progress, run_cells

type Seeds = int | Iterable[int]
"""A number of seeds, counted from 0, or the seeds themselves."""


class RunOptions(TypedDict, total=False):
    """The options of `runner.run_cells`. A study uses every core and shows a bar by default."""

    n_jobs: int | None
    scheduler: str | None
    cache: PathLike | None
    progress: Progress


@dataclass(frozen=True)
class Plan:
    """`assemble([function(**cell) for cell in cells])`, not yet run. Every cell has a `seed`."""

    function: Callable[..., Any]
    cells: list[dict[str, Any]]
    assemble: Callable[[list[Any]], xr.Dataset]

    def then(self, reshape: Callable[[xr.Dataset], xr.Dataset]) -> "Plan":
        """The same cells, with one more step after they are put together."""
        return Plan(self.function, self.cells, lambda values: reshape(self.assemble(values)))

    def run(self, **options: Unpack[RunOptions]) -> xr.Dataset:
        """Run this plan alone."""
        return run_plans({"": self}, **options)[""]


def run_plans(plans: Mapping[str, Plan], **options: Unpack[RunOptions]) -> dict[str, xr.Dataset]:
    """Run the cells of all plans as one queue, so that no core waits between experiments."""
    cells = [{"run": plan.function, **cell} for plan in plans.values() for cell in plan.cells]
    defaults: RunOptions = {"n_jobs": -1, "progress": True}
    # Seed by seed, cheap and costly cells alternate, so the bar's estimate of time left is sound.
    order = sorted(range(len(cells)), key=lambda i: cells[i]["seed"])
    queued = run_cells(_call, [cells[i] for i in order], **(defaults | options))
    finished = dict(zip(order, queued, strict=True))
    values = (finished[i] for i in range(len(cells)))
    return {
        name: plan.assemble(list(islice(values, len(plan.cells)))) for name, plan in plans.items()
    }


def _call(run: Callable[..., Any], **cell: Any) -> Any:
    return run(**cell)


def as_seeds(seeds: Seeds) -> list[int]:
    """Distinct seeds. A repeated one would pass for new evidence."""
    if isinstance(seeds, Integral) or not isinstance(seeds, Iterable):
        return list(range(as_count(seeds, "seeds")))
    listed = [as_count(seed, "each seed", 0) for seed in seeds]
    if not listed or len(set(listed)) < len(listed):
        raise InputError("seeds must hold at least one seed, and none twice")
    return listed
