"""Call one function on many settings, skipping those that an earlier run finished."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from os import PathLike
from typing import Any

from pbie_bayes.inputs.errors import InputError
from pbie_bayes.runner.threads import one_thread

type Cell = Mapping[str, Any]
type Progress = bool | Callable[[int, int], object]
"""True for a bar on standard error, or a function to call with (cells finished, all cells)."""


def run_cells[T](
    function: Callable[..., T],
    cells: Sequence[Cell],
    *,
    n_jobs: int | None = 1,
    scheduler: str | None = None,
    cache: str | PathLike[str] | None = None,
    progress: Progress = False,
) -> list[T]:
    """`[function(**cell) for cell in cells]`, the same for any number of workers.

    `n_jobs` local processes share the cells (-1 for one per core), unless `scheduler` gives the
    address of a Dask scheduler. Each cell runs on one BLAS and OpenMP thread, and must take its
    seed from its settings.

    `cache` is a folder that keeps each cell as it finishes, so that a killed run resumes. A cell
    is reused only for the same settings, function, code and library versions. Its value must be
    plain data or Datasets, since nothing is pickled to disk.

    >>> run_cells(pow, [{"base": 2, "exp": 3}, {"base": 3, "exp": 2}])
    [8, 9]
    """
    if n_jobs == 0:
        raise InputError("n_jobs must be a number of processes, or -1 for one per core; not 0")
    values: dict[int, T] = {}
    store = None
    if cache is not None:
        from pbie_bayes.runner.cache import CellStore

        store = CellStore(cache, function, cells)
        values = store.finished()
    waiting = {i: cell for i, cell in enumerate(cells) if i not in values}
    with (
        _reporter(progress, len(values), len(cells)) as report,
        closing(_finish(function, waiting, n_jobs, scheduler)) as finishing,
    ):
        for i, value in finishing:
            values[i] = value
            if store is not None:
                store.keep(i, value)
            report(len(values), len(cells))
    return [values[i] for i in range(len(cells))]


def _finish[T](
    function: Callable[..., T], cells: Mapping[int, Cell], n_jobs: int | None, scheduler: str | None
) -> Generator[tuple[int, T]]:
    """(position, value) of each cell, as it finishes."""
    if cells and scheduler is not None:
        from pbie_bayes.runner.cluster import finish_on_cluster

        yield from finish_on_cluster(function, cells, scheduler)
    elif n_jobs == 1 or len(cells) < 2:
        yield from (_run(function, i, cell) for i, cell in cells.items())
    else:
        from joblib import Parallel, delayed, parallel_config

        with parallel_config("loky", inner_max_num_threads=1):
            pool = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
        yield from pool(delayed(_run)(function, i, cell) for i, cell in cells.items())


def _run[T](function: Callable[..., T], position: int, cell: Cell) -> tuple[int, T]:
    with one_thread():
        return position, function(**cell)


@contextmanager
def _reporter(progress: Progress, done: int, total: int) -> Iterator[Callable[[int, int], object]]:
    if callable(progress):
        progress(done, total)
        yield progress
    elif progress:
        from tqdm import tqdm

        with tqdm(total=total, initial=done, unit="cell", mininterval=1, smoothing=0) as bar:
            yield lambda *_: bar.update()
    else:
        yield lambda *_: None
