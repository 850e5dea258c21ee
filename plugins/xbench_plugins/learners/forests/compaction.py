"""A node's rows as small matrices of their own, so that no step costs in proportion to all features or labels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.jit import inline_kernel, kernel
from xbench_plugins.kernels.simd import prefetch
from xbench_plugins.learners.forests.sparse_rows import entries

_ROWS_AHEAD = 4
_LEAST_PULL = 1.4


class Workspace(NamedTuple):
    """One thread's memory, used again at each node. A matrix that lives in it is valid until the next is made."""

    counts: NDArray[np.uint32]
    """For each column, a number that is 0 until the node is seen to have it. Zero between uses."""
    pulls: Floats
    """For each column, two sums: see `useful_columns`. Zero between uses."""
    cursors: NDArray[np.uint32]
    """For each column of the node, where its next entry goes."""
    touched: Ids
    ids: Ids
    values: Floats


def new_workspace(*matrices: Csr) -> Workspace:
    # One to spare: in place of a branch, the loops write every item and step past only those that they keep.
    width = max(matrix.columns for matrix in matrices) + 1
    size = max(len(matrix.ids) for matrix in matrices) + 1
    return Workspace(
        counts=np.zeros(width, np.uint32),
        pulls=np.zeros((width, 2), np.float32),
        cursors=np.empty(width, np.uint32),
        touched=np.empty(width, np.int32),
        ids=np.empty(size, np.int32),
        values=np.empty(size, np.float32),
    )


@kernel
def copy_rows(matrix: Csr, rows: Ids, space: Workspace) -> tuple[Csr, Ids]:
    """The rows in only the columns that they use, and which columns those are."""
    starts = np.zeros(len(rows) + 1, np.int64)
    size, count = np.uint64(0), np.uint32(0)
    for i in range(len(rows)):
        _prefetch_row(matrix.starts, matrix.ids, matrix.values, rows, i)
        for at in entries(matrix, np.int64(rows[i])):
            column = np.uint32(matrix.ids[at])
            is_new = np.uint32(space.counts[column] == 0)
            space.touched[count] = column
            count = np.uint32(count + is_new)
            space.counts[column] += is_new * count  # the column's new number, plus 1
            space.ids[size], space.values[size] = space.counts[column] - 1, matrix.values[at]
            size += np.uint64(1)
        starts[i + 1] = size
    for at in range(count):
        space.counts[np.uint32(space.touched[at])] = 0
    return Csr(starts, space.ids, space.values, int(np.int64(count))), space.touched[:count]


@kernel
def useful_columns(matrix: Csr, rows: Ids, signed_costs: Floats, space: Workspace) -> tuple[Csr, Ids]:
    """The transpose of the rows, in only the columns that an L1 logistic regression may use, and which those are.

    An entry pulls its column's weight up or down with a force of cost · |value| · P, where P is the chance that the
    model gives to the row's wrong side. P starts at ½, and fitting lowers it for most rows. So a column is left out
    unless its pulls in one direction overcome the penalty of 1 at P = 0.7. In a small node that drops most columns.
    Cutting at P = ½ is a tenth quicker, but loses 0.2 points on held-out rows.
    """
    count = _sum_pulls(matrix, rows, signed_costs, space)
    starts, kept = np.empty(count + 1, np.int64), 0
    starts[0] = 1  # the entries of dropped columns are all written to place 0
    for at in range(count):
        column = np.uint32(space.touched[at])
        is_useful = max(space.pulls[column, 0], space.pulls[column, 1]) > _LEAST_PULL
        space.cursors[column] = starts[kept] * is_useful
        space.touched[kept], starts[kept + 1] = column, starts[kept] + space.counts[column]
        kept += is_useful
        space.pulls[column, 0] = space.pulls[column, 1] = space.counts[column] = 0
    for i in range(len(rows) if kept else 0):
        for at in entries(matrix, np.int64(rows[i])):
            column = np.uint32(matrix.ids[at])
            cursor = space.cursors[column]
            space.ids[cursor], space.values[cursor] = i, matrix.values[at]
            space.cursors[column] = cursor + np.uint32(cursor != 0)
    return Csr(starts[: kept + 1], space.ids, space.values, len(rows)), space.touched[:kept]


@kernel
def _sum_pulls(matrix: Csr, rows: Ids, signed_costs: Floats, space: Workspace) -> int:
    """Fill `pulls`, `counts` and `touched`; return the number of columns that the rows use."""
    count = np.uint64(0)
    for i in range(len(rows)):
        _prefetch_row(matrix.starts, matrix.ids, matrix.values, rows, i)
        cost = signed_costs[i]
        for at in entries(matrix, np.int64(rows[i])):
            column, pull = np.uint32(matrix.ids[at]), cost * matrix.values[at]
            space.pulls[column, np.uint8(pull < 0)] += abs(pull)
            space.touched[count] = column
            count += np.uint64(space.counts[column] == 0)
            space.counts[column] += 1
    return int(np.int64(count))


@inline_kernel
def _prefetch_row(starts: NDArray[np.int64], ids: Ids, values: Floats, rows: Ids, i: int) -> None:
    """A deep node's rows lie far apart, so each would otherwise wait for memory."""
    prefetch(starts, np.int64(rows[min(i + 2 * _ROWS_AHEAD, len(rows) - 1)]))
    start = starts[np.uint32(rows[min(i + _ROWS_AHEAD, len(rows) - 1)])]
    for line in range(2):
        prefetch(ids, start + 16 * line)
        prefetch(values, start + 16 * line)
