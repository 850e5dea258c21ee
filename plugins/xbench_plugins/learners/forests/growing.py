"""Growing the trees of a forest: Algorithm 2 of SwiftXML's supplement."""

import threading
from collections.abc import Callable

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.csr import stack_rows
from xbench_plugins.kernels.jit import kernel
from xbench_plugins.kernels.randomness import Stream, new_stream
from xbench_plugins.kernels.threads import map_threads
from xbench_plugins.learners.forests.alternation import Alternation, alternate
from xbench_plugins.learners.forests.compaction import Workspace, copy_rows, new_workspace
from xbench_plugins.learners.forests.forest import Forest, partition, take_best
from xbench_plugins.learners.forests.sparse_rows import Index, add
from xbench_plugins.learners.forests.splitting import Problem, Separator, ranked_sides, split_once


def grow_forest(
    problem: Problem,
    loop: Alternation | None,
    trees: int,
    seed: int,
    threads: int,
    progress: Callable[[int, int], None],
) -> Forest:
    own = threading.local()

    def grow(tree: int) -> tuple[Ids, Csr, Csr]:
        if not hasattr(own, "space"):
            own.space = new_workspace(problem.x.features, problem.z.features, problem.votes)
        return _grow_tree(problem, loop, own.space, new_stream(seed, tree))

    skips, planes, leaves = zip(*map_threads(grow, range(trees), threads, progress), strict=True)
    roots = np.cumsum([0, *map(len, skips[:-1])])
    return Forest(roots, np.concatenate(skips), stack_rows(planes), stack_rows(leaves))


@kernel
def _grow_tree(problem: Problem, loop: Alternation | None, space: Workspace, stream: Stream) -> tuple[Ids, Csr, Csr]:
    """One tree's `skips`, `planes` and `leaves`, as in a `Forest`. A node is a run of `order`, which splits sort."""
    count, offset = len(problem.x.costs), problem.x.features.columns
    order, spare = np.arange(count, dtype=np.int32), np.empty(count, np.int32)
    skips = np.zeros(2 * count + 1, np.int32)
    planes = _blank(len(skips), offset + problem.z.features.columns)
    leaves = _blank(len(skips), problem.votes.columns)
    sums = np.zeros(problem.votes.columns, np.float32)
    node = np.int64(0)
    pending = [(node, 0, count)]
    while pending:
        parent, start, stop = pending.pop()
        skips[parent] = node - parent  # the negative child comes last, so its distance stays
        planes.starts[node + 1], leaves.starts[node + 1] = planes.starts[node], leaves.starts[node]
        rows, middle = order[start:stop], start
        if len(rows) > problem.leaf_size:
            sides = ranked_sides(problem, rows, space, stream)
            if loop is None:
                on_x, on_z = split_once(problem, rows, sides, space, stream)
            else:
                on_x, on_z = alternate(problem, loop, rows, sides, space, stream)
            middle += partition(rows, _joint_margins(problem, on_x, on_z), spare)
        if start < middle < stop:
            planes = _append(planes, node, on_x.ids, on_x.weights, np.int64(0), problem.x.share)
            planes = _append(planes, node, on_z.ids, on_z.weights, offset, problem.z.share)
            pending.append((node, middle, stop))
            pending.append((node, start, middle))
        else:
            labels, means = _leaf(problem, rows, sums, space)
            leaves = _append(leaves, node, labels, means, np.int64(0), np.float64(1))
        node += 1
    return skips[:node], _first_rows(planes, node), _first_rows(leaves, node)


@kernel
def _joint_margins(problem: Problem, on_x: Separator, on_z: Separator) -> Floats:
    margins = np.empty(len(on_x.margins), np.float32)
    for i in range(len(margins)):
        margins[i] = problem.x.share * on_x.margins[i] + problem.z.share * on_z.margins[i]
    return margins


@kernel
def _leaf(problem: Problem, rows: Ids, sums: Floats, space: Workspace) -> tuple[Ids, Floats]:
    """The largest entries in the mean of the rows' weighted labels. `sums` is zero before and after."""
    for row in rows:
        add(problem.votes, np.int64(row), np.float32(1), sums)
    _, present = copy_rows(problem.votes, rows, space)
    size = min(len(present), problem.leaf_labels)
    labels, means = np.empty(size, np.int32), np.empty(size, np.float32)
    take_best(sums, present, len(rows), labels, means)
    return labels, means


@kernel
def _blank(rows: int, columns: int) -> Csr:
    return Csr(np.zeros(rows + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32), columns)


@kernel
def _append(matrix: Csr, row: Index, ids: Ids, values: Floats, offset: Index, factor: float) -> Csr:
    """Add entries to the last row so far, `offset` columns on and times `factor`. The matrix may move."""
    end = matrix.starts[row + 1]
    if end + len(ids) > len(matrix.ids):
        matrix = _with_room(matrix, end, 2 * (end + len(ids)))
    for at in range(len(ids)):
        matrix.ids[end + at], matrix.values[end + at] = ids[at] + offset, values[at] * factor
    matrix.starts[row + 1] += len(ids)
    return matrix


@kernel
def _first_rows(matrix: Csr, rows: Index) -> Csr:
    size = matrix.starts[rows]
    return _with_room(Csr(matrix.starts[: rows + 1].copy(), matrix.ids, matrix.values, matrix.columns), size, size)


@kernel
def _with_room(matrix: Csr, used: int, room: int) -> Csr:
    moved = Csr(matrix.starts, np.empty(room, np.int32), np.empty(room, np.float32), matrix.columns)
    for at in range(used):
        moved.ids[at], moved.values[at] = matrix.ids[at], matrix.values[at]
    return moved
