"""The ranking step of a split: each side ranks the labels, and each row joins the side that ranks its own better.

A side is +1 or -1. A row's gain on a side is the sum of its weighted labels, each times 1/log2(rank + 1) there.
"""

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Doubles, Floats, Ids
from xbench_plugins.kernels.jit import kernel
from xbench_plugins.learners.forests.sparse_rows import entries

_LEAST_IMPROVEMENT = 1e-6
_FEWEST_BUCKETS = 128
_SETTLED_SHARE = 0.01
"""The sides have settled once no more than this share of the rows moves. The hyperplane then moves more than that."""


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
        if moved <= _SETTLED_SHARE * len(sides) or not gain - before >= _LEAST_IMPROVEMENT * len(sides):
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

    A counting sort on the weights' leading bits gives the ranks. It treats weights that differ by a few percent or
    less as tied, and costs a fraction of an exact sort. Ties go to the lower label, and absent labels come last.
    """
    count = sums.shape[1]
    preferences, gain = np.zeros(count, np.float32), 0.0
    buckets, next_ranks = np.empty(count, np.int32), np.empty(max(count, _FEWEST_BUCKETS) + 2, np.int32)
    for side in range(2):
        used = _bucket_by_weight(sums[side], len(next_ranks) - 2, buckets)
        next_ranks[: used + 1] = 0
        for label in range(count):
            next_ranks[np.uint32(buckets[label] + 1)] += 1
        for bucket in range(used):
            next_ranks[bucket + 1] += next_ranks[bucket]
        sign = np.float32(2 * side - 1)
        for label in range(count):
            own = np.uint32(buckets[label])
            discount = discounts[np.uint32(next_ranks[own])]
            next_ranks[own] += 1
            preferences[label] += sign * discount
            gain += sums[side, label] * discount
    return preferences, gain


@kernel
def _bucket_by_weight(weights: Doubles, most: int, buckets: Ids) -> int:
    """Number the buckets from the heaviest, with one more for weights of 0; return how many there are.

    The bits of a positive float, read as an integer, rise with its logarithm.
    """
    bits = buckets.view(np.float32)
    for label in range(len(weights)):
        bits[label] = weights[label]
    highest, lowest = np.int32(0), np.int32(2**31 - 1)
    for label in range(len(weights)):
        highest = max(highest, buckets[label])
        lowest = min(lowest, buckets[label] if buckets[label] > 0 else np.int32(2**31 - 1))
    span, shift = min(max(int(highest - lowest), 0), 24 << 23), 0  # below 2^-24 of the highest is rounding error
    while span >> shift >= most:
        shift += 1
    last = (span >> shift) + 1
    for label in range(len(weights)):
        buckets[label] = min((highest - buckets[label]) >> shift, last) if buckets[label] > 0 else last
    return last + 1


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
