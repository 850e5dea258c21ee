"""Training a tree's classifiers: for each node, its children's on the rows that have a label under the node.

Each is a squared-hinge SVM, solved by dual coordinate descent (Hsieh and others 2008). Siblings share their rows, so
they are trained 32 at a time, one in each SIMD lane, on one compacted copy of those rows.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from xbench_plugins.kernels.arrays import Csr, Floats, Ids, Offsets
from xbench_plugins.kernels.jit import fast_kernel, kernel
from xbench_plugins.kernels.randomness import Stream, new_stream, shuffle
from xbench_plugins.kernels.scratch import zeroed_ids
from xbench_plugins.kernels.simd import (
    LANES,
    aligned_zeros,
    broadcast,
    load,
    plus_scaled,
    prefetch,
    store,
    vector_address,
    zeros,
)
from xbench_plugins.kernels.threads import map_threads
from xbench_plugins.learners.label_tree.tree import NodeTable, Shape, Tree, Weights, assemble, node_table

_PANEL = 2 * LANES
# Most rows are negatives, so a classifier starts near their margin of -1, and its bias is penalised for leaving that.
# With a small bias feature, which is all that the rows have in common, the descent then converges in a few passes.
_PRIOR_MARGIN, _BIAS = -0.8, 0.1
_ZERO, _ONE = np.float32(0), np.float32(1)
# The bias of a child with no rows, which may be in the tree only for the sake of a later stage.
_NEVER = -100
_NO_WEIGHTS = Weights(np.empty(0, np.int32), np.empty(0, np.uint8), np.empty(0, np.float32), np.empty(0, np.float32))

Masks = NDArray[np.uint32]


class Solver(NamedTuple):
    cost: float
    passes: int
    threshold: float
    """Weights smaller than this are dropped."""
    tolerance: float = 0.0
    """A step smaller than this is not taken."""


class _NodeRows(NamedTuple):
    """A node's rows, with their features numbered from 1. Feature 0 is the bias.

    A feature that only one of the rows has, as about half do in text, acts on that row alone. Its weight is always its
    value times the row's dual, so it stays out of the descent.
    """

    ids: Ids
    values: Floats
    starts: Offsets
    shared_stops: Offsets
    """A row's shared features end here. Its own follow, with their original ids."""
    features: Ids
    """The original id of each shared feature."""


def fit_tree(
    shape: Shape,
    rows: Csr,
    label_rows: Csr,
    solver: Solver,
    seed: int,
    threads: int,
    progress: Callable[[int, int], None] | None = None,
) -> Tree:
    """Train every node. `label_rows` is labels × rows, with an entry where the row has the label."""
    return fit_stages(shape, rows, label_rows, None, solver, seed, threads, progress)[0]


def fit_stages(
    shape: Shape,
    rows: Csr,
    label_rows: Csr,
    is_late: NDArray[np.bool_] | None,
    solver: Solver,
    seed: int,
    threads: int,
    progress: Callable[[int, int], None] | None = None,
) -> list[Tree]:
    """As `fit_tree`. With `is_late`, there are two trees: one without those rows, and one that goes on with all."""

    def fit_node(node: int) -> list[NodeTable]:
        scratch = zeroed_ids(max(rows.columns, label_rows.columns))
        members, positives = _rows_under(shape, node, label_rows, scratch)
        children = int(shape.first_child[node + 1] - shape.first_child[node])
        late = None if is_late is None else is_late[members]
        own, stream = _compact(rows, members, scratch), new_stream(seed, node)
        stages = fit_siblings(own, positives, children, late, solver, stream)
        return [node_table(weights, rows.columns) for weights in stages]

    nodes = map_threads(fit_node, range(len(shape.first_child) - 1), threads, progress)
    return [assemble(shape, list(stage)) for stage in zip(*nodes, strict=True)]


@kernel
def _rows_under(shape: Shape, node: int, label_rows: Csr, places: Ids) -> tuple[Ids, Masks]:
    """The rows that reach a node, and panels × rows: a bit for each child that the row belongs under."""
    first_child, labels = shape
    inner, children = len(first_child) - 1, first_child[node + 1] - first_child[node]
    bounds = np.empty(children + 1, np.int64)
    for child in range(children + 1):
        bounds[child] = first_child[node] + child
    while bounds[0] < inner:
        for child in range(children + 1):
            bounds[child] = first_child[bounds[child]]
    capacity = 0
    for label in labels[bounds[0] - inner : bounds[-1] - inner]:
        capacity += label_rows.starts[label + 1] - label_rows.starts[label]
    capacity = min(capacity, label_rows.columns)
    members, positives = np.empty(capacity, np.int32), np.zeros((-(-children // _PANEL), capacity), np.uint32)
    count = 0
    for child in range(children):
        for label in labels[bounds[child] - inner : bounds[child + 1] - inner]:
            for row in label_rows.ids[label_rows.starts[label] : label_rows.starts[label + 1]]:
                if not places[row]:
                    members[count] = row
                    count += 1
                    places[row] = count
                positives[child // _PANEL, places[row] - 1] |= 1 << child % _PANEL
    for row in members[:count]:
        places[row] = 0
    return members[:count], positives


@kernel
def _compact(rows: Csr, members: Ids, numbers: Ids) -> _NodeRows:
    """Copy the rows, with the features that they share renumbered."""
    starts = np.zeros(len(members) + 1, np.int64)
    for place, row in enumerate(members):
        starts[place + 1] = starts[place] + 1 + rows.starts[row + 1] - rows.starts[row]
    # A feature's number is 0 until it is seen, then -1, and from its second row on its new id.
    features, shared = np.empty(min(starts[-1], rows.columns) + 2, np.int32), 1
    for place, row in enumerate(members):
        coming = rows.starts[members[min(place + 2, len(members) - 1)]]
        for line in range(4):
            prefetch(rows.ids, coming + LANES * line)
            prefetch(rows.values, coming + LANES * line)
        for at in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
            feature = np.uint32(rows.ids[at])
            number = numbers[feature]
            features[np.uint64(shared)] = feature
            numbers[feature] = number - (number == 0) + (number < 0) * (shared + 1)
            shared += number < 0
    ids, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    shared_stops = np.empty(len(members), np.int64)
    for place, row in enumerate(members):
        ids[starts[place]], values[starts[place]] = 0, _BIAS
        front, back = starts[place] + 1, starts[place + 1] - 1
        for at in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
            feature = np.uint32(rows.ids[at])
            number = numbers[feature]
            own = number >> 31  # all ones for a feature of this row alone, which spares a branch
            target = np.uint64(front + (own & (back - front)))
            ids[target], values[target] = (number & ~own) | (feature & own), rows.values[at]
            numbers[feature] = number & ~own
            front, back = front + 1 + own, back + own
        shared_stops[place] = front
    for feature in features[1:shared]:
        numbers[feature] = 0
    return _NodeRows(ids, values, starts, shared_stops, features[:shared])


def fit_siblings(
    rows: _NodeRows, positives: Masks, children: int, is_late: NDArray[np.bool_] | None, solver: Solver, stream: Stream
) -> list[Weights]:
    """The classifiers of a node's children after each stage, trained one panel after another."""
    every_row = np.arange(len(rows.shared_stops), dtype=np.int32)
    stages = [[every_row] * solver.passes]
    if is_late is not None:
        # The other rows' duals are nearly right already, so one pass lets them answer to the late rows.
        stages = [[every_row[~is_late]] * solver.passes, [every_row[is_late], every_row]]
    steps = _step_sizes(rows, solver.cost)
    panels: list[list[Weights]] = [[] for _ in stages]
    for first, masks in zip(range(0, children, _PANEL), positives, strict=True):
        lanes = min(children - first, _PANEL)
        weights, duals = (aligned_zeros(len(each) * _PANEL, np.float32) for each in (rows.features, every_row))
        weights[:_PANEL] = _PRIOR_MARGIN / _BIAS
        for passes, found in zip(stages, panels, strict=True):
            for order in passes:
                _descend(rows, order, masks, lanes, steps, weights, duals, np.float32(solver.tolerance), stream)
            found.append(_large_weights(rows, weights, duals, first, lanes, solver.threshold))
            has_rows = np.bitwise_or.reduce(masks[passes[-1]]) >> np.arange(lanes) & 1
            found[-1].biases[has_rows == 0] = _NEVER
    return [Weights(*map(np.concatenate, zip(_NO_WEIGHTS, *found, strict=True))) for found in panels]


@fast_kernel
def _step_sizes(rows: _NodeRows, cost: float) -> Floats:
    """For each row, the curvature that its loss and its own features add, and the inverse of its whole curvature."""
    _, values, starts, shared_stops, _ = rows
    steps = np.empty((len(shared_stops), 2), np.float32)
    for row in range(len(steps)):
        steps[row, 0] = 0.5 / cost + _squared_length(values[shared_stops[row] : starts[row + 1]])
        steps[row, 1] = 1 / (steps[row, 0] + _squared_length(values[starts[row] : shared_stops[row]]))
    return steps


@fast_kernel
def _descend(
    rows: _NodeRows,
    order: Ids,
    positives: Masks,
    lanes: int,
    steps: Floats,
    weights: Floats,
    duals: Floats,
    tolerance: np.float32,
    stream: Stream,
) -> None:
    """One pass over some rows, in a random order, for up to 32 classifiers. The duals carry their rows' signs."""
    ids, values, starts, shared_stops, _ = rows
    margins = np.empty(_PANEL, np.float32)
    shuffle(stream, order)
    for place, row in enumerate(order):
        coming = order[min(place + 2, len(order) - 1)]
        for line in range(3):
            prefetch(ids, starts[coming] + LANES * line)
            prefetch(values, starts[coming] + LANES * line)
            prefetch(duals, coming * _PANEL + LANES * line)
        entries = range(np.uint64(starts[row]), np.uint64(shared_stops[row]))
        low, high = zeros(), zeros()
        for at in entries:
            low = plus_scaled(low, values[at], load(weights, ids[at] * _PANEL))
            high = plus_scaled(high, values[at], load(weights, ids[at] * _PANEL + LANES))
        store(margins, 0, low)
        store(margins, LANES, high)
        mask, ridge, rate, moved = positives[row], steps[row, 0], steps[row, 1], False
        for lane in range(len(margins)):
            cell = np.uint64(row * _PANEL + lane)
            sign = _ONE if mask >> lane & 1 else -_ONE if lane < lanes else _ZERO
            gradient = margins[lane] - sign + ridge * duals[cell]
            change = sign * max(sign * (duals[cell] - rate * gradient), _ZERO) - duals[cell]
            margins[lane] = change if abs(change) > tolerance else _ZERO
            duals[cell] += margins[lane]
            moved |= margins[lane] != 0
        if moved:
            low, high = load(margins, 0), load(margins, LANES)
            for at in entries:
                target, value = ids[at] * _PANEL, values[at]
                store(weights, target, plus_scaled(load(weights, target), value, low))
                store(weights, target + LANES, plus_scaled(load(weights, target + LANES), value, high))


@kernel
def _large_weights(rows: _NodeRows, weights: Floats, duals: Floats, first: int, children: int, bound: float) -> Weights:
    ids, values, starts, shared_stops, features = rows
    # Pages that are never written cost nothing.
    capacity = children * len(features)
    for row in range(len(shared_stops)):
        capacity += children * (starts[row + 1] - shared_stops[row])
    kept = Weights(np.empty(capacity, np.int32), np.empty(capacity, np.uint8), np.empty(capacity, np.float32), weights)
    count = 0
    for shared in range(1, len(features)):
        lanes = _lanes_above(weights, shared * _PANEL, np.float32(bound))
        while lanes:
            lane = trailing_zeros(lanes)
            kept.features[count], kept.children[count] = features[shared], first + lane
            kept.values[count] = weights[shared * _PANEL + lane]
            count, lanes = count + 1, lanes & (lanes - 1)
    for row in range(len(shared_stops)):
        for at in range(shared_stops[row], starts[row + 1]):
            lanes = _lanes_above(duals, row * _PANEL, np.float32(bound) / abs(values[at]))
            while lanes:
                lane = trailing_zeros(lanes)
                kept.features[count], kept.children[count] = ids[at], first + lane
                kept.values[count] = values[at] * duals[row * _PANEL + lane]
                count, lanes = count + 1, lanes & (lanes - 1)
    biases = np.empty(children, np.float32)
    for lane in range(children):
        biases[lane] = weights[lane] * _BIAS
    return Weights(kept.features[:count], kept.children[:count], kept.values[:count], biases)


@fast_kernel
def _squared_length(values: Floats) -> np.float32:
    total = _ZERO
    for at in range(len(values)):
        total += values[at] * values[at]
    return total


@intrinsic
def _lanes_above(_: Any, array: Any, at: Any, bound: Any) -> Any:
    """`_lanes_above(array, at, bound)` has a bit set for each of the 32 entries from `at` of larger magnitude."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), _PANEL)
        entries = builder.load(vector_address(context, builder, array, arguments[0], arguments[1], vector), align=4)
        bounds = broadcast(builder, arguments[2], _PANEL)
        above = builder.fcmp_ordered(">", entries, bounds)
        below = builder.fcmp_ordered(">", builder.fneg(entries), bounds)
        return builder.zext(builder.bitcast(builder.or_(above, below), ir.IntType(_PANEL)), ir.IntType(64))

    return types.int64(array, types.int64, types.float32), generate
