"""W, the soft threshold of V, as each feature's list of labels with their weights beside them."""

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.jit import fast_kernel, inline_kernel
from xbench_plugins.learners.pdsparse.buckets import BUCKET, SLOTS
from xbench_plugins.learners.pdsparse.tables import PLAIN, Tables


@inline_kernel
def shrunk(value: np.float32, l1: np.float32) -> np.float32:
    return value - min(max(value, -l1), l1)


@fast_kernel
def list_weights(tables: Tables, l1: np.float32, expected: int) -> Csr:
    """The lists, each in no order. `expected` guesses their total length.

    A list that would hold over a quarter of the labels holds them all, zeros too and in order, to be added by SIMD.
    """
    starts = np.zeros(len(tables.starts) + 1, np.int64)
    ids, weights = np.empty(expected, np.int32), np.empty(expected, np.float32)
    keys, values, labels = tables.keys, tables.values, tables.labels
    for feature, first in enumerate(tables.starts):
        end, cells = starts[feature], BUCKET * tables.buckets[feature]
        if end + labels >= len(ids):
            ids = np.concatenate((ids, np.empty(end + labels + 1, np.int32)))
            weights = np.concatenate((weights, np.empty(end + labels + 1, np.float32)))
        if tables.buckets[feature] == PLAIN:
            count = _list_plain(values[first : first + labels], l1, ids[end:], weights[end:])
        else:
            count = _list_hashed(keys[first : first + cells], values[first:], l1, ids[end:], weights[end:])
        if 4 * count > labels:
            count = _spread(ids[end : end + labels], weights[end : end + labels], count)
        starts[feature + 1] = end + count
    return Csr(starts, ids[: starts[-1]], weights[: starts[-1]], labels)


@inline_kernel
def _list_plain(row: Floats, l1: np.float32, ids: Ids, weights: Floats) -> int:
    count = 0
    for label, value in enumerate(row):
        ids[np.uint64(count)], weights[np.uint64(count)] = label, shrunk(value, l1)
        count += abs(value) > l1
    return count


@inline_kernel
def _list_hashed(keys: Ids, values: Floats, l1: np.float32, ids: Ids, weights: Floats) -> int:
    count = 0
    for at in range(0, len(keys), BUCKET):
        for slot in range(SLOTS):
            value = values[np.uint64(at + SLOTS + slot)]
            ids[np.uint64(count)], weights[np.uint64(count)] = keys[np.uint64(at + slot)] - 1, shrunk(value, l1)
            count += abs(value) > l1
    return count


@inline_kernel
def _spread(ids: Ids, weights: Floats, count: int) -> int:
    """Turn a list of `count` labels into one of all labels."""
    row = np.zeros_like(weights)
    for at in range(count):
        row[ids[at]] = weights[at]
    for label, weight in enumerate(row):
        ids[label], weights[label] = label, weight
    return len(row)
