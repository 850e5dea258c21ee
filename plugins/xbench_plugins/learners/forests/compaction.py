"""A node's rows as small matrices of their own, so that no step costs in proportion to all features or labels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.jit import kernel
from xbench_plugins.learners.forests.sparse_rows import entries


class Workspace(NamedTuple):
    """One thread's memory, used again at each node. A matrix that lives in it is valid until the next is made."""

    seen: NDArray[np.bool_]
    """For each column, whether the node has it. False between uses."""
    pulls: Floats
    """For each column, two sums: see `useful_columns`. Zero between uses."""
    slots: Ids
    """For each column of the node, its number there, or -1 if it was dropped."""
    touched: Ids
    row_ids: Ids
    row_values: Floats
    column_ids: Ids
    column_values: Floats


def new_workspace(*matrices: Csr) -> Workspace:
    # One to spare: in place of a branch, the loops write every item and step past only those that they keep.
    width = max(matrix.columns for matrix in matrices) + 1
    size = max(len(matrix.ids) for matrix in matrices) + 1
    return Workspace(
        seen=np.zeros(width, np.bool_),
        pulls=np.zeros((width, 2), np.float32),
        slots=np.empty(width, np.int32),
        touched=np.empty(width, np.int32),
        row_ids=np.empty(size, np.int32),
        row_values=np.empty(size, np.float32),
        column_ids=np.empty(size, np.int32),
        column_values=np.empty(size, np.float32),
    )


@kernel
def present_columns(matrix: Csr, rows: Ids, space: Workspace) -> Ids:
    """The columns that the rows use, numbered in `space.slots`."""
    count = np.uint64(0)
    for row in rows:
        for at in entries(matrix, np.int64(row)):
            column = np.uint32(matrix.ids[at])
            space.touched[count] = column
            count += np.uint64(not space.seen[column])
            space.seen[column] = True
    columns = space.touched[:count]
    for slot in range(len(columns)):
        column = np.uint32(columns[slot])
        space.slots[column], space.seen[column] = slot, False
    return columns


@kernel
def useful_columns(matrix: Csr, rows: Ids, signed_costs: Floats, space: Workspace) -> Ids:
    """As `present_columns`, without those whose weight in an L1 logistic regression must be zero.

    An entry pulls its column's weight up or down with a force below cost · |value|. Unless the pulls in one
    direction sum to more than 1, they can never overcome the penalty. In a small node that drops most columns.
    """
    count = np.uint64(0)
    for i in range(len(rows)):
        cost = signed_costs[i]
        for at in entries(matrix, np.int64(rows[i])):
            column, pull = np.uint32(matrix.ids[at]), cost * matrix.values[at]
            space.pulls[column, np.uint8(pull < 0)] += abs(pull)
            space.touched[count] = column
            count += np.uint64(not space.seen[column])
            space.seen[column] = True
    kept = 0
    for at in range(count):
        column = np.uint32(space.touched[at])
        useful = max(space.pulls[column, 0], space.pulls[column, 1]) > 1
        space.pulls[column, 0] = space.pulls[column, 1] = 0
        space.slots[column] = (kept + 1) * useful - 1
        space.seen[column] = False
        space.touched[kept] = column
        kept += useful
    return space.touched[:kept]


@kernel
def copy_rows(matrix: Csr, rows: Ids, columns: Ids, space: Workspace) -> Csr:
    """The rows, in the columns that `present_columns` or `useful_columns` has just chosen."""
    copy = Csr(np.zeros(len(rows) + 1, np.int64), space.row_ids, space.row_values, len(columns))
    size = np.uint64(0)
    for i in range(len(rows)):
        for at in entries(matrix, np.int64(rows[i])):
            slot = space.slots[np.uint32(matrix.ids[at])]
            copy.ids[size], copy.values[size] = slot, matrix.values[at]
            size += np.uint64(slot >= 0)
        copy.starts[i + 1] = size
    return copy
