"""Hold BLAS and OpenMP to one thread, since their sums depend on how the work is divided."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache

from threadpoolctl import ThreadpoolController


def one_thread() -> AbstractContextManager[object]:
    """Set the limit now. Used in `with`, it restores the former limits afterwards."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _thread_pools(_modules_loaded: int) -> ThreadpoolController:
    # Finding the pools takes milliseconds, and only an import can bring a new one.
    return ThreadpoolController()
