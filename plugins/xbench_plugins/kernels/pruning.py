"""Sparse matrices cut to a few entries a row, so that their size follows the rows and not rows × columns."""

import numpy as np
from scipy import sparse

import xbench
from xbench_plugins.kernels.arrays import Csr, Floats, Ids, Offsets, to_kernel, to_scipy
from xbench_plugins.kernels.jit import kernel
from xbench_plugins.kernels.sparse_topk import top_products
from xbench_plugins.kernels.topk import offer

_BLOCK_ROWS = 8192


def largest_entries(matrix: sparse.sparray, k: int) -> sparse.csr_array:
    """The k entries of each row that are largest in magnitude. Ties go to the lower column."""
    whole = to_kernel(matrix)
    kept = np.diff(whole.starts).clip(max=k)
    starts = np.concatenate([[0], np.cumsum(kept)])
    chosen = _mark_largest(whole.starts, whole.values, k)
    return to_scipy(Csr(starts, whole.ids[chosen], whole.values[chosen], whole.columns))


def pruned_product(left: sparse.sparray, right: sparse.sparray, k: int, threads: int) -> sparse.csr_array:
    """The k largest entries in each row of `left @ right`."""
    left, factor = sparse.csr_array(left), to_kernel(right)
    blocks = (to_kernel(left[start : start + _BLOCK_ROWS]) for start in range(0, left.shape[0] or 1, _BLOCK_ROWS))
    k = max(1, min(k, factor.columns))
    parts = [as_matrix(top_products(block, factor, k, threads), factor.columns) for block in blocks]
    return sparse.vstack(parts, format="csr")


def as_matrix(ranking: xbench.Ranking, columns: int) -> sparse.csr_array:
    """Each ranked label's score, in the label's column."""
    ranked = ranking.labels >= 0
    starts = np.concatenate([[0], np.cumsum(ranked.sum(axis=1))])
    matrix = to_scipy(Csr(starts, ranking.labels[ranked], ranking.scores[ranked], columns))
    matrix.sort_indices()
    return matrix


@kernel
def _mark_largest(starts: Offsets, values: Floats, k: int) -> np.ndarray:
    chosen = np.ones(len(values), np.bool_)
    positions: Ids = np.empty(k, np.int32)
    magnitudes: Floats = np.empty(k, np.float32)
    for row in range(len(starts) - 1):
        start, stop = starts[row], starts[row + 1]
        if stop - start > k:
            positions[:], magnitudes[:] = -1, -np.inf
            for at in range(start, stop):
                offer(positions, magnitudes, at - start, abs(values[at]))
                chosen[at] = False
            for position in positions:
                chosen[start + position] = True
    return chosen
