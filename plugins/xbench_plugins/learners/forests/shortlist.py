"""From each row's scored candidates to a ranking."""

from collections.abc import Callable

import xbench
from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.jit import kernel
from xbench_plugins.kernels.radix import order_descending
from xbench_plugins.kernels.topk import rank_rows

_LARGEST_BLOCK = 2048


def rank_candidates(score: Callable[[xbench.Rows], Csr], queries: xbench.Rows, k: int, threads: int) -> xbench.Ranking:
    """Rank what `score` gives for blocks of the queries, each row with its labels in ascending order.

    A block's rows share the cost of spreading out hyperplanes and centroids, so blocks are as large as the threads
    allow. A row's scores do not depend on its block.
    """

    def fill(start: int, stop: int, labels: Ids, scores: Floats) -> None:
        block = queries if stop - start == len(queries) else queries.take(slice(start, stop))
        _fill(score(block), labels[start:stop], scores[start:stop])

    return rank_rows(fill, len(queries), k, threads, size=min(len(queries) // threads + 1, _LARGEST_BLOCK))


@kernel
def _fill(candidates: Csr, labels: Ids, scores: Floats) -> None:
    """Sorting all of a row costs less than a heap of the best k, as k runs to hundreds in a warm start."""
    for row in range(len(labels)):
        start = candidates.starts[row]
        order = order_descending(candidates.values[start : candidates.starts[row + 1]])
        for rank, at in enumerate(order[: labels.shape[1]]):
            labels[row, rank], scores[row, rank] = candidates.ids[start + at], candidates.values[start + at]
