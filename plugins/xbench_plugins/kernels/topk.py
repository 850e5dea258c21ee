"""Building a ranking on threads, with the heap that keeps each row's k best labels."""

from collections.abc import Callable

import numpy as np

import xbench
from xbench.util.topk import offer, sort_best_first
from xbench_plugins.kernels.arrays import Floats, Ids
from xbench_plugins.kernels.threads import map_ranges

__all__ = ["offer", "padded", "rank_rows", "sort_best_first"]


def rank_rows(
    fill: Callable[[int, int, Ids, Floats], None], rows: int, k: int, threads: int, size: int = 128
) -> xbench.Ranking:
    """Build a ranking on several threads, a range of rows at a time.

    Args:
        fill: Called as `fill(start, stop, labels, scores)`, it writes rows `start` to `stop` - 1 of the two arrays,
            which are `rows` × `k` and start as padding.
        rows: The number of rows to rank.
        k: The number of labels to keep for each row.
        threads: The number of threads.
        size: The number of rows in a range.

    Returns:
        The ranking that `fill` wrote.

    Raises:
        ValueError: If k is below 1.
    """
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}")
    labels, scores = padded(rows, k)
    map_ranges(lambda start, stop: fill(start, stop, labels, scores), rows, threads, size)
    return xbench.Ranking(labels, scores)


def padded(rows: int, k: int) -> tuple[Ids, Floats]:
    return np.full((rows, k), -1, np.int32), np.full((rows, k), -np.inf, np.float32)
