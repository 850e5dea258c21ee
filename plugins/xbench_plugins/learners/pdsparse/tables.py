"""V = XᵀA, in memory that follows its non-zeros: a table of labels for each feature, all in one pool of cells.

A table starts as a hash table, and becomes a plain row of L values once that is at most twice as large. A table that
grows moves to the pool's end, and `with_space` closes the gaps.
"""

from typing import NamedTuple

import numpy as np
import psutil

from xbench_plugins.kernels.arrays import Csr, Floats, Ids, Offsets
from xbench_plugins.kernels.jit import inline_kernel, kernel
from xbench_plugins.kernels.simd import aligned_zeros
from xbench_plugins.learners.pdsparse.buckets import BUCKET, SLOTS, insert

PLAIN = 0
"""The bucket count of a table that is a plain row."""
_LEAST_LOAD, _MOST_LOAD = 0.45, 0.75
# A dual that returns to zero leaves rounding errors in V, of at most about this share of a table's largest value.
_RESIDUE = 1e-6


class Tables(NamedTuple):
    starts: Offsets
    buckets: Ids
    room: Ids
    """How many more labels each hash table takes before it must grow."""
    keys: Ids
    values: Floats
    free: Offsets
    """The first free cell, and the cell up to which tables may be laid."""
    labels: int


def new_tables(features: int, labels: int, expected: int) -> Tables:
    """Empty tables, with addresses set aside for about `expected` values. Only those in use take memory."""
    cells = min(16 * expected, 2 * features * (labels + BUCKET), psutil.virtual_memory().total // 8)
    keys = aligned_zeros(cells + BUCKET, np.int32)
    starts, buckets, room = np.zeros(features, np.int64), np.ones(features, np.int32), np.zeros(features, np.int32)
    return Tables(starts, buckets, room, keys, keys.view(np.float32), np.array([BUCKET, BUCKET]), labels)


def with_space(tables: Tables, cells: int) -> Tables:
    """The same tables, packed together, with at least this many free cells after them."""
    sizes = np.where(tables.buckets == PLAIN, _plain_size(tables.labels), BUCKET * tables.buckets.astype(np.int64))
    order = np.argsort(tables.starts)[np.count_nonzero(tables.starts == 0) :]
    used = BUCKET + int(sizes[order].sum())
    limit = used + max(used // 4, 2**16) + cells
    keys = tables.keys if limit <= len(tables.keys) else aligned_zeros(2 * limit, np.int32)
    _pack(tables.keys, keys, tables.starts, sizes, order)
    return tables._replace(keys=keys, values=keys.view(np.float32), free=np.array([used, limit]))


@kernel
def _pack(source: Ids, target: Ids, starts: Offsets, sizes: Offsets, order: Offsets) -> None:
    end = BUCKET
    for feature in order:
        old, new = source[starts[feature] :], target[end:]
        for cell in range(sizes[feature]):
            new[cell] = old[cell]
        starts[feature] = end
        end += sizes[feature]


@inline_kernel
def _plain_size(labels: int) -> int:
    return (labels + BUCKET - 1) // BUCKET * BUCKET


@inline_kernel
def cells_to_grow(buckets: int, incoming: int) -> int:
    """The most cells that `grow` takes."""
    return 2 * BUCKET * (int((buckets * SLOTS * _MOST_LOAD + incoming) / (SLOTS * _LEAST_LOAD)) + 2)


@kernel
def grow(tables: Tables, feature: int, incoming: int) -> None:
    """Move a hash table to where it has room for `incoming` more labels, and leave its zeros behind."""
    keys, values = tables.keys, tables.values
    first = np.uint64(tables.starts[feature])
    old = range(first, first + np.uint64(BUCKET * tables.buckets[feature]), np.uint64(BUCKET))
    largest, count = np.float32(0), incoming
    for at in old:
        for slot in range(SLOTS):
            largest = max(largest, abs(values[at + np.uint64(SLOTS + slot)]))
    residue = np.float32(_RESIDUE * largest)
    for at in old:
        for slot in range(SLOTS):
            count += abs(values[at + np.uint64(SLOTS + slot)]) > residue

    start, buckets = tables.free[0], int(count / (SLOTS * _LEAST_LOAD)) + 1
    if 2 * BUCKET * buckets >= tables.labels:
        buckets = PLAIN
    tables.free[0] += _plain_size(tables.labels) if buckets == PLAIN else BUCKET * buckets
    keys[start : tables.free[0]] = 0
    for at in old:
        for slot in range(SLOTS):
            label, value = keys[at + np.uint64(slot)] - 1, values[at + np.uint64(SLOTS + slot)]
            if abs(value) > residue and buckets == PLAIN:
                values[start + label] = value
            elif abs(value) > residue:
                insert(keys, values, start, buckets, label, value)
    tables.starts[feature], tables.buckets[feature] = start, buckets
    tables.room[feature] = int(buckets * SLOTS * _MOST_LOAD) - count + incoming


def support_tables(weights: Csr, l1: float) -> Tables:
    """V on the support of W alone, which must store no zeros. All are hash tables, so that the rest stays absent."""
    buckets = (np.diff(weights.starts) / (SLOTS * _LEAST_LOAD)).astype(np.int32) + 1
    ends = BUCKET * (1 + np.cumsum(buckets, dtype=np.int64))
    keys = aligned_zeros(int(ends[-1]), np.int32)
    starts, room = ends - BUCKET * buckets, np.zeros_like(buckets)
    tables = Tables(starts, buckets, room, keys, keys.view(np.float32), ends[[-1, -1]], weights.columns)
    _fill(tables, weights._replace(values=weights.values + np.copysign(np.float32(l1), weights.values)))
    return tables


@kernel
def _fill(tables: Tables, matrix: Csr) -> None:
    for feature, start in enumerate(tables.starts):
        for at in range(matrix.starts[feature], matrix.starts[feature + 1]):
            insert(tables.keys, tables.values, start, tables.buckets[feature], matrix.ids[at], matrix.values[at])
