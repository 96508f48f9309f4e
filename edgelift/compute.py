"""How work is compiled, cut into blocks and spread over a machine's cores."""

import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any, TypeVar, cast

from threadpoolctl import ThreadpoolController

Function = TypeVar("Function", bound=Callable[..., Any])
Block = TypeVar("Block")
Result = TypeVar("Result")


def kernel(function: Function) -> Function:
    """Compile a hot loop. It releases the GIL, so threads run it in parallel, and is cached on disk."""
    import numba

    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def available_cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def blocks(count: int, size: int) -> list[range]:
    """Cut `range(count)` into consecutive ranges of at most `size`."""
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def one_native_thread() -> AbstractContextManager[Any]:
    """Keep BLAS and OpenMP to one thread: from now on or, in a `with` statement, until its end."""
    return _native_pools(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _native_pools(module_count: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and only an import can bring a new one."""
    return ThreadpoolController()


def map_threads(
    function: Callable[[Block], Result], work: Iterable[Block], workers: int | None = None
) -> list[Result]:
    """Apply `function` to every block, in order, on `workers` threads that each get one BLAS thread."""
    with one_native_thread(), ThreadPoolExecutor(workers or available_cores()) as pool:
        return list(pool.map(function, work))
