"""Running kernels on several threads. Kernels release the GIL, so plain threads run them side by side.

Work is split by its size alone and never by the thread count, so the thread count cannot change a result.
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

    def work_through_items() -> None:
        try:
            for at in pending:
                results[at] = work(items[at])
                if progress:
                    progress(len(results), len(items))
        finally:
            deque(pending, maxlen=0)  # after an error or Ctrl-C, the other threads must not start new items

    # The caller works too: a thread that only handed out work would wake for each item, and fight for the GIL.
    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        others = [pool.submit(work_through_items) for _ in range(min(threads, len(items)) - 1)]
        work_through_items()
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
    """Call `work(start, stop)` for consecutive ranges of rows, on several threads, with BLAS limited to one.

    Args:
        work: Handles rows `start` to `stop` - 1. It gains from threads while it is inside a kernel or NumPy.
        count: The number of rows.
        threads: The number of threads, the caller's included.
        size: The number of rows in a range. The ranges do not depend on `threads`.
        progress: Called as `progress(done, total)` after each range; `task.progress` fits.

    Returns:
        What each call returned, in the order of the ranges. An error in `work` stops the rest and is raised here.
    """
    return map_threads(lambda start: work(start, min(start + size, count)), range(0, count, size), threads, progress)


def one_blas_thread() -> AbstractContextManager[Any]:
    """BLAS's own threads would fight ours for the cores, spin on small matrices, and change the rounding."""
    return _native_pools().limit(limits=1, user_api="blas")


@cache
def _native_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # kernels call SciPy's BLAS, which must be loaded to be limited

    return ThreadpoolController()
