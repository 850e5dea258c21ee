"""Running kernels on several threads. Kernels release the GIL, so plain threads run them side by side.

Work is cut by its size alone and never by the thread count, so the thread count cannot change a result.
"""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")


def map_threads(
    work: Callable[[T], R], items: Sequence[T], threads: int, progress: Callable[[int, int], None] | None = None
) -> list[R]:
    """`work(item)` for each item, in order."""
    results: dict[int, R] = {}
    pending = iter(range(len(items)))

    def drain() -> None:
        try:
            for at in pending:
                results[at] = work(items[at])
                if progress:
                    progress(len(results), len(items))
        finally:
            deque(pending, maxlen=0)  # after an error or Ctrl-C, leave the other threads nothing to begin

    # The caller works too: a thread that only handed out work would wake for each item, and fight for the GIL.
    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        others = [pool.submit(drain) for _ in range(min(threads, len(items)) - 1)]
        drain()
        for other in others:
            other.result()
    return [results[at] for at in range(len(items))]


def map_ranges(
    work: Callable[[int, int], R],
    count: int,
    threads: int,
    size: int = 256,
    progress: Callable[[int, int], None] | None = None,
) -> list[R]:
    """`work(start, stop)` for each run of `size` among `count` rows, in order."""
    return map_threads(lambda start: work(start, min(start + size, count)), range(0, count, size), threads, progress)


def one_blas_thread() -> AbstractContextManager[Any]:
    """BLAS's own threads would fight ours for the cores, spin on small matrices, and change the rounding."""
    return _native_pools().limit(limits=1, user_api="blas")


@cache
def _native_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # kernels call SciPy's BLAS, which must be loaded to be limited

    return ThreadpoolController()
