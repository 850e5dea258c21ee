"""Operations on the rows of a sparse matrix. Indices are unsigned, so that numba does not test for negative ones."""

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Floats
from xbench_plugins.kernels.jit import kernel

Index = int | np.int64
"""Callers widen an int32 or a literal, each of which would compile the kernel again."""


@kernel
def entries(matrix: Csr, row: Index) -> range:
    """Where a row lies in `ids` and `values`."""
    return range(np.uint64(matrix.starts[np.uint64(row)]), np.uint64(matrix.starts[np.uint64(row + 1)]))


@kernel
def dot(matrix: Csr, row: Index, dense: Floats) -> np.float32:
    total = np.float32(0)
    for at in entries(matrix, row):
        total += matrix.values[at] * dense[np.uint32(matrix.ids[at])]
    return total


@kernel
def add(matrix: Csr, row: Index, factor: np.float32, dense: Floats) -> None:
    for at in entries(matrix, row):
        dense[np.uint32(matrix.ids[at])] += factor * matrix.values[at]


@kernel
def erase(matrix: Csr, row: Index, dense: Floats) -> None:
    """Zero the vector where the row has entries, which costs less than zeroing all of it."""
    for at in entries(matrix, row):
        dense[np.uint32(matrix.ids[at])] = 0


@kernel
def transposed(matrix: Csr) -> Csr:
    """The transpose, with each row in order."""
    rows = len(matrix.starts) - 1
    ids, values = np.empty(matrix.starts[rows], np.int32), np.empty(matrix.starts[rows], np.float32)
    starts = np.zeros(matrix.columns + 1, np.int64)
    ends = starts[1:]
    for at in range(matrix.starts[rows]):
        ends[np.uint32(matrix.ids[at])] += 1
    # Each new row's end starts at its beginning, and moves on as the row fills.
    before = 0
    for column in range(matrix.columns):
        ends[column], before = before, before + ends[column]
    for row in range(rows):
        for at in entries(matrix, row):
            end = np.uint64(ends[np.uint32(matrix.ids[at])])
            ids[end], values[end] = row, matrix.values[at]
            ends[np.uint32(matrix.ids[at])] = end + np.uint64(1)
    return Csr(starts, ids, values, rows)
