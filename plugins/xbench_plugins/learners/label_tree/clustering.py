"""Putting similar labels under one parent, by balanced spherical 2-means (Prabhu and others 2018, Parabel)."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Floats, Ids, Offsets
from xbench_plugins.kernels.jit import fast_kernel, kernel
from xbench_plugins.kernels.randomness import Stream, new_stream, shuffle
from xbench_plugins.kernels.scratch import zeroed_floats
from xbench_plugins.kernels.selection import key_id, make_key, select_best
from xbench_plugins.kernels.threads import map_threads
from xbench_plugins.learners.label_tree.tree import Shape

_BRANCHING = 32
_MAX_ITERATIONS = 8
# An iteration that moves less than this share of the labels is the last.
_SETTLED = 0.02

Split = tuple[int, int, int]
"""Where a range of labels starts, is cut, and stops."""


def grow_shape(vectors: Csr, labels: Ids, leaf_size: int, seed: int, threads: int) -> Shape:
    """A balanced tree over some labels, in which those with similar vectors share a parent.

    Args:
        vectors: A row of unit length for every label, also for those that are not in `labels`.
        labels: The labels of the tree.
        leaf_size: The most labels under one parent.
        seed: Seeds each split.
        threads: The number of threads.
    """
    leaves = max(math.ceil(len(labels) / leaf_size), 1)
    depth = math.ceil(math.log2(leaves) / math.log2(_BRANCHING))
    widths = [1, *(math.ceil(leaves ** (level / depth) - 1e-9) for level in range(1, depth + 1)), len(labels)]
    child_bounds = [np.arange(parents + 1) * children // parents for parents, children in pairwise(widths)]

    order = labels.copy()

    def split(number: int, bounds: Split) -> None:
        start, cut, stop = bounds
        stream = new_stream(seed, number << 32 | start)
        _two_means(vectors, order[start:stop], cut - start, stream, zeroed_floats(2 * vectors.columns))

    for number, splits in enumerate(_rounds_of_splits(child_bounds)):
        map_threads(partial(split, number), splits, threads)
    return Shape(np.cumsum(np.concatenate([[1], *map(np.diff, child_bounds)])), order)


def _rounds_of_splits(child_bounds: list[Offsets]) -> Iterator[list[Split]]:
    """Halve each node's children until they stand alone. The splits of one round do not overlap."""
    for level, bounds in enumerate(child_bounds[:-1]):
        first_label = child_bounds[level + 1]
        for deeper in child_bounds[level + 2 :]:
            first_label = deeper[first_label]
        groups = [(low, high) for low, high in pairwise(bounds.tolist()) if high - low > 1]
        while groups:
            halved = [(low, (low + high) // 2, high) for low, high in groups]
            yield [tuple(first_label[list(children)].tolist()) for children in halved]
            groups = [(low, high) for children in halved for low, high in pairwise(children) if high - low > 1]


@kernel
def _two_means(vectors: Csr, labels: Ids, cut: int, stream: Stream, sums: Floats) -> None:
    """Reorder the labels so that the first `cut` are one cluster. `sums` holds both clusters' sums, interleaved."""
    count = len(labels)
    shuffle(stream, labels)
    sides, products = np.zeros(count, np.int8), np.empty((count, 2), np.float32)
    keys = np.empty(count, np.int64)
    # Start from the labels most like a random one: a random half may mirror the other, and the two would swap for ever.
    _add(vectors, labels[0], 1.0, 0.0, sums)
    for place in range(count):
        keys[place] = make_key(_products(vectors, labels[place], sums)[0], place)
    _add(vectors, labels[0], -1.0, 0.0, sums)
    select_best(keys, cut)
    for rank in range(count):
        place = key_id(keys[rank])
        sides[place] = rank >= cut
        _add(vectors, labels[place], 1.0 - sides[place], 1.0 * sides[place], sums)
    for _ in range(_MAX_ITERATIONS):
        # A sum's squared length is its product with its own members.
        squares = np.full(2, 1e-12)
        for place in range(count):
            products[place, 0], products[place, 1] = _products(vectors, labels[place], sums)
            squares[sides[place]] += products[place, sides[place]]
        first_length, second_length = np.sqrt(abs(squares[0])), np.sqrt(abs(squares[1]))
        for place in range(count):
            # Leave out a label's product with itself, which would hold it on its side.
            products[place, sides[place]] -= 1
            preference = products[place, 0] / first_length - products[place, 1] / second_length
            keys[place] = make_key(np.float32(preference), place)
        select_best(keys, cut)
        moved = 0
        for rank in range(count):
            place, side = key_id(keys[rank]), rank >= cut
            if sides[place] != side:
                sides[place] = side
                _add(vectors, labels[place], 1.0 - 2 * side, 2 * side - 1.0, sums)
                moved += 1
        if moved <= _SETTLED * count:
            break
    before = labels.copy()
    for rank in range(count):
        label = labels[rank] = before[key_id(keys[rank])]
        for at in range(vectors.starts[label], vectors.starts[label + 1]):
            sums[2 * vectors.ids[at]] = sums[2 * vectors.ids[at] + 1] = 0


@fast_kernel
def _add(vectors: Csr, label: int, to_first: float, to_second: float, sums: Floats) -> None:
    for at in range(np.uint64(vectors.starts[label]), np.uint64(vectors.starts[label + 1])):
        sums[np.uint64(2 * vectors.ids[at])] += np.float32(to_first) * vectors.values[at]
        sums[np.uint64(2 * vectors.ids[at] + 1)] += np.float32(to_second) * vectors.values[at]


@kernel
def _products(vectors: Csr, label: int, sums: Floats) -> tuple[np.float32, np.float32]:
    first = second = np.float32(0)
    for at in range(np.uint64(vectors.starts[label]), np.uint64(vectors.starts[label + 1])):
        first += vectors.values[at] * sums[np.uint64(2 * vectors.ids[at])]
        second += vectors.values[at] * sums[np.uint64(2 * vectors.ids[at] + 1)]
    return first, second
