"""How this package's loops are compiled, and how they are spread over the cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any

import joblib
import numba


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile on first use, release the GIL while running, and keep the machine code on disk.

    numba keeps it beside the source or, failing that, in the user's cache folder. Where neither
    can be written, each process compiles for itself.
    """
    compiled: Any = numba.njit(function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


def thread_map[T, R](function: Callable[[T], R], items: Sequence[T], threaded: bool) -> list[R]:
    """`[function(item) for item in items]`, on every core if the work is worth starting threads.

    The pool lives for one call, so it is safe in a forked process or inside another pool.
    """
    workers = min(_cores(), len(items)) if threaded else 1
    if workers < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(function, items))


@cache
def _cores() -> int:
    # joblib sets NUMBA_NUM_THREADS in its workers, so nested pools do not oversubscribe.
    return min(joblib.cpu_count(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
