"""Run cells on a Dask cluster."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pbie_bayes.inputs.errors import InputError
from pbie_bayes.runner.fingerprint import code_version
from pbie_bayes.runner.threads import one_thread


def finish_on_cluster[T](
    function: Callable[..., T], cells: Mapping[int, Mapping[str, Any]], scheduler: str
) -> Iterator[tuple[int, T]]:
    """(position, value) of each cell, as it finishes. Dask reruns the cells of a lost worker."""
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise InputError("a scheduler needs Dask: install pbie-bayes[dask]") from error
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}") from error
    with client:
        # The settings travel as one closure, lest Dask take their tuples for tasks of its own.
        futures = [
            client.submit(_task(function, i, cell, code_version()), pure=False)
            for i, cell in cells.items()
        ]
        for future in as_completed(futures, loop=client.loop):
            yield future.result()


def _task[T](
    function: Callable[..., T], position: int, cell: Mapping[str, Any], version: str
) -> Callable[[], tuple[int, T]]:
    def run_cell() -> tuple[int, T]:
        if code_version() != version:
            raise InputError(
                "a Dask worker has another version of pbie-bayes, NumPy, SciPy, pandas or "
                "scikit-learn; install the same ones everywhere and restart the workers"
            )
        one_thread()  # never restored: the worker's other threads may be in cells of their own
        return position, function(**cell)

    return run_cell
