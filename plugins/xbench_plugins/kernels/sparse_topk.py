"""The k largest entries in each row of a sparse product, without ever holding the product."""

import numpy as np

import xbench
from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.jit import kernel
from xbench_plugins.kernels.topk import offer, rank_rows, sort_best_first


def top_products(left: Csr, right: Csr, k: int, threads: int) -> xbench.Ranking:
    """Rank the columns of `left @ right` for each row, without forming the product.

    Args:
        left: Rows × inner, such as the queries' features.
        right: Inner × columns, such as a linear model's weights.
        k: The number of columns to keep for each row.
        threads: The number of threads. It does not change the result.

    Returns:
        Each row's k largest entries, with ties going to the lower column. A column that shares no inner index with
        a row is not ranked.

    Raises:
        ValueError: If the shapes do not match, or k is below 1.
    """
    if left.columns != len(right.starts) - 1:
        raise ValueError(f"the left matrix has {left.columns} columns, but the right has {len(right.starts) - 1} rows")

    def fill(start: int, stop: int, labels: Ids, scores: Floats) -> None:
        _fill_top_products(left, right, start, stop, labels, scores)

    return rank_rows(fill, len(left.starts) - 1, k, threads)


@kernel
def _fill_top_products(left: Csr, right: Csr, start: int, stop: int, labels: Ids, scores: Floats) -> None:
    sums = np.zeros(right.columns, np.float32)
    seen = np.zeros(right.columns, np.bool_)
    touched = np.empty(right.columns + 1, np.int32)
    for row in range(start, stop):
        count = 0
        for at in range(left.starts[row], left.starts[row + 1]):
            inner, weight = left.ids[at], left.values[at]
            # Unsigned indices spare numba its test for a negative one.
            for entry in range(np.uint64(right.starts[inner]), np.uint64(right.starts[inner + 1])):
                column = np.uint32(right.ids[entry])
                touched[count] = column
                count += not seen[column]
                seen[column] = True
                sums[column] += weight * right.values[entry]
        best_labels, best_scores = labels[row], scores[row]
        for label in touched[:count]:
            offer(best_labels, best_scores, label, sums[label])
            sums[label], seen[label] = 0, False
        sort_best_first(best_labels, best_scores)
