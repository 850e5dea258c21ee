"""The ranking step of a split: each side ranks the labels, and each row joins the side that ranks its own better.

A side is +1 or -1. A row's gain on a side is the sum of its weighted labels, each times 1/log2(rank + 1) there.
"""

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Doubles, Floats
from xbench_plugins.kernels.jit import kernel
from xbench_plugins.kernels.radix import order_descending
from xbench_plugins.learners.forests.sparse_rows import entries

_LEAST_IMPROVEMENT = 1e-6


def rank_discounts(labels: int) -> Floats:
    return (1 / np.log2(np.arange(labels) + 2)).astype(np.float32)


@kernel
def settle_sides(labels: Csr, discounts: Floats, sides: Floats) -> None:
    """Rank the labels and move the rows in turn, until the mean gain stops rising."""
    sums = side_sums(labels, sides)
    before = -np.inf
    while True:
        preferences, gain = rank_labels(sums, discounts)
        moved = _move_rows(labels, preferences, sides, sums)
        if moved == 0 or not gain - before >= _LEAST_IMPROVEMENT * len(sides):
            return
        before = gain


@kernel
def side_sums(labels: Csr, sides: Floats) -> Doubles:
    """Each label's weight on the negative side and on the positive: 2 × labels."""
    sums = np.zeros((2, labels.columns), np.float64)
    for i in range(len(sides)):
        for at in entries(labels, i):
            sums[np.uint8(sides[i] > 0), np.uint32(labels.ids[at])] += labels.values[at]
    return sums


@kernel
def rank_labels(sums: Doubles, discounts: Floats) -> tuple[Floats, float]:
    """Each label's discount on the positive side less that on the negative, and the total gain of all rows.

    The labels that a side lacks come last there, and need no sorting.
    """
    count = sums.shape[1]
    preferences, gain = np.zeros(count, np.float32), 0.0
    ids, weights = np.empty(count, np.int32), np.empty(count, np.float32)
    absent = np.empty(count, np.int32)
    for side in range(2):
        sign, present = np.float32(2 * side - 1), 0
        for label in range(count):
            ids[present], weights[present], absent[label - present] = label, sums[side, label], label
            present += sums[side, label] > 0
        order = order_descending(weights[:present])
        for rank in range(present):
            at = np.uint32(order[rank])
            preferences[np.uint32(ids[at])] += sign * discounts[rank]
            gain += np.float64(weights[at]) * discounts[rank]
        for rank in range(present, count):
            preferences[np.uint32(absent[rank - present])] += sign * discounts[rank]
    return preferences, gain


@kernel
def row_gain_gaps(labels: Csr, preferences: Floats) -> Doubles:
    """How much more each row gains on the positive side than on the negative.

    These are differences of one running sum. A loop for each row, over its few labels, would mispredict its end.
    """
    gain_gaps = np.empty(len(labels.starts) - 1, np.float64)
    running, total = np.empty(labels.starts[-1] + 1, np.float64), 0.0
    running[0] = 0
    for at in range(len(running) - 1):
        total += labels.values[at] * preferences[np.uint32(labels.ids[at])]
        running[at + 1] = total
    for i in range(len(gain_gaps)):
        gain_gaps[i] = running[np.uint64(labels.starts[i + 1])] - running[np.uint64(labels.starts[i])]
    return gain_gaps


@kernel
def _move_rows(labels: Csr, preferences: Floats, sides: Floats, sums: Doubles) -> int:
    """Send each row, and its share of the sums, to the side where it gains more; return how many moved.

    A tie stays where it is, or two equal rankings would swap their rows for ever.
    """
    gain_gaps, moved = row_gain_gaps(labels, preferences), 0
    for i in range(len(sides)):
        if gain_gaps[i] * sides[i] < 0:
            sides[i] = -sides[i]
            moved += 1
            for at in entries(labels, i):
                label, weight = np.uint32(labels.ids[at]), sides[i] * labels.values[at]
                sums[0, label] -= weight
                sums[1, label] += weight
    return moved
