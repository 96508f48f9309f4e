"""How work is compiled, cut into blocks and spread over a machine's cores."""

import ctypes
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import xxhash
from threadpoolctl import ThreadpoolController

if TYPE_CHECKING:
    import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])
Block = TypeVar("Block")
Result = TypeVar("Result")
_core_limit: ContextVar[int | None] = ContextVar("core_limit", default=None)
_COMPILED = rb"@\w*kernel|numba"


def kernel(function: Function, **options: Any) -> Function:
    """Compile a hot loop. It releases the GIL, so threads run it in parallel, and is cached on disk."""
    import numba

    # numba files its cache under this name, and would not notice a change to a callee in another file.
    function.__qualname__ += f"_{source_hash(containing=_COMPILED)}"
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the package nor the home folder is writable, so every process compiles
        return cast(Function, numba.njit(**options)(function))


def minimising_kernel(function: Function) -> Function:
    """A kernel that meets no NaN, so that each `min` or `max` is one instruction."""
    return kernel(function, fastmath={"nnan", "nsz"})


def summing_kernel(function: Function) -> Function:
    """A kernel that may reorder its sums, so that they can be vectorised."""
    return kernel(function, fastmath={"reassoc", "contract"})


@cache
def source_hash(pattern: str = "*.py", containing: bytes = b"") -> str:
    """A hash of the package's files whose name matches `pattern`, and whose text matches `containing`."""
    texts = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob(pattern)))
    return xxhash.xxh3_64_hexdigest(b"".join(text for text in texts if re.search(containing, text)))


def available_cores() -> int:
    """The cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _core_limit.get() or cores)


@contextmanager
def at_most_cores(count: int | None) -> Iterator[None]:
    """Hold what this thread starts, BLAS included, to `count` cores unless that is None."""
    token = _core_limit.set(count)
    try:
        with _native_pools(len(sys.modules)).limit(limits=count and available_cores()):
            yield
    finally:
        _core_limit.reset(token)


def blocks(count: int, size: int) -> list[range]:
    """Cut `range(count)` into consecutive ranges of at most `size`."""
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def weighted_blocks(weights: "np.ndarray", weight: int, size: int) -> list[range]:
    """Cut `range(len(weights))` into ranges of at most `size`, each ending once it holds about `weight`."""
    totals = weights.cumsum(dtype=float)
    cuts = totals.searchsorted(range(weight, int(totals[-1]), weight)) + 1
    return [
        range(*ends) for ends in pairwise(sorted({*cuts.tolist(), *range(0, len(totals), size), len(totals)}))
    ]


def one_native_thread() -> AbstractContextManager[Any]:
    """Keep BLAS and OpenMP to one thread: from now on or, in a `with` statement, until its end."""
    return _native_pools(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _native_pools(module_count: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and only an import can bring a new one."""
    return ThreadpoolController()


def release_freed_memory() -> None:
    """glibc keeps what threads have freed, which over a long job adds up to gigabytes."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def map_threads(
    function: Callable[[Block], Result], work: Iterable[Block], workers: int | None = None
) -> list[Result]:
    """Apply `function` to every block, in order, on `workers` threads that each get one BLAS thread."""
    with one_native_thread(), ThreadPoolExecutor(workers or available_cores()) as pool:
        return list(pool.map(function, work))
