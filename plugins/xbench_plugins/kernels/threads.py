"""Running kernels on several threads. Kernels release the GIL, so plain threads run them side by side.

Work is cut by its size alone and never by the thread count, so the thread count cannot change a result.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")


def map_threads(
    work: Callable[[T], R], items: Sequence[T], threads: int, progress: Callable[[int, int], None] | None = None
) -> list[R]:
    """`work(item)` for each item, in order."""
    results = []
    pool = ThreadPoolExecutor(threads)
    try:
        # BLAS threads inside our threads would fight them for the same cores.
        with _native_pools().limit(limits=1, user_api="blas"):
            for result in pool.map(work, items) if threads > 1 and len(items) > 1 else map(work, items):
                results.append(result)
                if progress:
                    progress(len(results), len(items))
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def map_ranges(
    work: Callable[[int, int], R],
    count: int,
    threads: int,
    size: int = 256,
    progress: Callable[[int, int], None] | None = None,
) -> list[R]:
    """`work(start, stop)` for each run of `size` among `count` rows, in order."""
    return map_threads(lambda start: work(start, min(start + size, count)), range(0, count, size), threads, progress)


@cache
def _native_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # kernels call SciPy's BLAS, which must be loaded to be limited

    return ThreadpoolController()
