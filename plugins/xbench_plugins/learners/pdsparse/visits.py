"""The visit to a row: an exact step in its block of duals, whose sparse change then updates V."""

from typing import NamedTuple

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Doubles, Floats, Ids, Offsets
from xbench_plugins.kernels.jit import fast_kernel, inline_kernel
from xbench_plugins.kernels.prefetch import prefetch
from xbench_plugins.learners.pdsparse.buckets import ABSENT, find, home, insert
from xbench_plugins.learners.pdsparse.duals import Duals
from xbench_plugins.learners.pdsparse.projection import project
from xbench_plugins.learners.pdsparse.tables import PLAIN, Tables, cells_to_grow, grow
from xbench_plugins.learners.pdsparse.weights import shrunk

# Tables of up to this many cells stay in the processor's cache. In larger ones, most of a visit is waiting for memory.
_CACHED_CELLS = 2**20


class Objective(NamedTuple):
    cost: float
    l1: np.float32
    fixed_support: bool
    """Whether V may hold only the entries that it has."""


@fast_kernel
def visit_rows(
    features: Csr, tables: Tables, duals: Duals, rows: Ids, found: Ids, objective: Objective
) -> tuple[int, int]:
    """Visit the rows in turn, each with its line of `found` made active, while the tables have space.

    Returns how many were visited, and the free cells that the next one needs.
    """
    most, most_cells = 0, 0
    for row in rows:
        size = duals.sizes[row] + found.shape[1]
        most, most_cells = max(most, size), max(most_cells, size * (features.starts[row + 1] - features.starts[row]))
    scores, point, space = np.empty(most, np.float32), np.empty(most), np.empty(most)
    changed, changes, cells = np.empty(most, np.int32), np.empty(most, np.float32), np.empty(most_cells, np.int64)

    for place, row in enumerate(rows):
        span = slice(features.starts[row], features.starts[row + 1])
        ids, values, positives = features.ids[span], features.values[span], duals.positives[row]
        labels, sizes = _activate(duals, row, found[place])
        needed = 0 if objective.fixed_support else _cells_needed(tables, ids, len(labels))
        if tables.free[0] + needed > tables.free[1]:
            return place, needed
        if len(labels) > positives:
            score_labels(tables, ids, values, labels, objective.l1, cells, scores)
            _descend(values, sizes, positives, scores, objective.cost, point)
            project(point[: len(labels)], positives, objective.cost, space)
            count = _move(sizes, positives, point, changed, changes)
            _update(tables, ids, values, labels, cells, changed[:count], changes, objective.fixed_support)
            _keep_support(duals, row, labels, sizes)
    return len(rows), 0


@inline_kernel
def _activate(duals: Duals, row: int, found: Ids) -> tuple[Ids, Floats]:
    """The row's active labels with those found, and the sizes of their duals, laid at the end of the pool."""
    labels, sizes = duals.labels[duals.end[0] :], duals.values[duals.end[0] :]
    start, count = duals.starts[row], np.int64(duals.sizes[row])
    for at in range(count):
        labels[at], sizes[at] = duals.labels[start + at], duals.values[start + at]
    for label in found:
        labels[count], sizes[count] = label, 0
        count += label >= 0
    return labels[:count], sizes[:count]


@inline_kernel
def _cells_needed(tables: Tables, ids: Ids, incoming: int) -> int:
    needed = 0
    for feature in ids:
        if tables.buckets[feature] != PLAIN and tables.room[feature] < incoming:
            needed += cells_to_grow(tables.buckets[feature], incoming)
    return needed


@fast_kernel
def score_labels(
    tables: Tables, ids: Ids, values: Floats, labels: Ids, l1: np.float32, cells: Offsets, scores: Floats
) -> None:
    """Each label's exact score w·x. `cells` notes where each weight was, so that the update need not probe again."""
    keys, sums, count = tables.keys, tables.values, len(labels)
    if tables.free[0] > _CACHED_CELLS:
        _prefetch_cells(tables, ids, labels)
    scores[:count] = 0
    for place, feature in enumerate(ids):
        start, buckets, value = tables.starts[feature], tables.buckets[feature], values[place]
        if buckets == PLAIN:
            for at in range(count):
                scores[at] += value * shrunk(sums[np.uint64(start + labels[at])], l1)
        else:
            for at in range(count):
                cell = find(keys, start, buckets, labels[at])
                cells[np.uint64(place * count + at)] = cell
                scores[at] += value * shrunk(sums[np.uint64(cell)], l1)


@inline_kernel
def _prefetch_cells(tables: Tables, ids: Ids, labels: Ids) -> None:
    for feature in ids:
        start, buckets = tables.starts[feature], tables.buckets[feature]
        for label in labels:
            prefetch(tables.keys, start + (label if buckets == PLAIN else home(label, buckets)))


@inline_kernel
def _descend(values: Floats, sizes: Floats, positives: int, scores: Floats, cost: float, point: Doubles) -> None:
    """A gradient step of 1/|x|², which pushes the positives' scores above the negatives' by one."""
    squared_norm = 0.0
    for value in values:
        squared_norm += np.float64(value) * value
    step = min(1 / squared_norm, 1e6 * cost)  # a longer one would only lose the duals to rounding
    for at in range(len(sizes)):
        point[at] = sizes[at] + (1.0 - scores[at] if at < positives else scores[at]) * step


@inline_kernel
def _move(sizes: Floats, positives: int, point: Doubles, changed: Ids, changes: Floats) -> int:
    """Move the duals to the point, and list those that changed, with the change in A; return how many."""
    count = 0
    for at in range(len(sizes)):
        change = np.float32(point[at]) - sizes[at]
        sizes[at], changed[count], changes[count] = point[at], at, change if at < positives else -change
        count += change != 0
    return count


@fast_kernel
def _update(
    tables: Tables, ids: Ids, values: Floats, labels: Ids, cells: Offsets, changed: Ids, changes: Floats, fixed: bool
) -> None:
    """V += x Δαᵀ."""
    keys, sums, count = tables.keys, tables.values, len(labels)
    for place, feature in enumerate(ids):
        start, value, missing = tables.starts[feature], values[place], 0
        if tables.buckets[feature] == PLAIN:
            for at in range(len(changed)):
                sums[np.uint64(start + labels[np.uint32(changed[at])])] += value * changes[at]
            continue
        for at in range(len(changed)):
            cell = cells[np.uint64(place * count + changed[at])]
            sums[np.uint64(cell)] += value * changes[at]
            missing += cell == ABSENT
        sums[ABSENT] = 0
        if fixed or not missing:
            continue
        if tables.room[feature] < missing:
            grow(tables, feature, missing)
        tables.room[feature] -= missing
        start, buckets = tables.starts[feature], tables.buckets[feature]
        for at in range(len(changed)):
            if cells[np.uint64(place * count + changed[at])] != ABSENT:
                continue
            if buckets == PLAIN:
                sums[start + labels[changed[at]]] = value * changes[at]
            else:
                insert(keys, sums, start, buckets, labels[changed[at]], value * changes[at])


@inline_kernel
def _keep_support(duals: Duals, row: int, labels: Ids, sizes: Floats) -> None:
    """Drop the negatives whose dual is zero, and make the rest the row's active set."""
    count = np.int64(duals.positives[row])
    for at in range(count, len(labels)):
        labels[count], sizes[count] = labels[at], sizes[at]
        count += sizes[at] > 0
    duals.starts[row], duals.sizes[row] = duals.end[0], count
    duals.end[0] += count
