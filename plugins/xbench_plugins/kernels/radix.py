"""Ordering float32 scores without a branch that depends on them: a comparison sort mispredicts half of its own."""

import numpy as np

from xbench_plugins.kernels.arrays import Floats, Ids
from xbench_plugins.kernels.jit import kernel

# Below this, comparing all pairs in SIMD costs less than clearing and summing the radix sort's counters.
_FEW = 96


@kernel
def order_descending(scores: Floats) -> Ids:
    """The positions of the scores from the largest down, the earlier first among equals."""
    bits = scores.view(np.int32)
    keys = np.empty(len(scores), np.uint64)
    for at in range(len(scores)):
        # Flipping the magnitude of the positive floats makes their bits, read unsigned, fall as the floats rise.
        falling = np.uint32(bits[at] ^ (0 if bits[at] < 0 else 0x7FFFFFFF))
        keys[at] = (np.uint64(falling) << np.uint64(32)) | np.uint64(at)
    order = np.empty(len(scores), np.int32)
    if len(keys) <= _FEW:
        for at in range(len(keys)):
            smaller = 0
            for other in range(len(keys)):
                smaller += keys[other] < keys[at]
            order[smaller] = at
    else:
        _sort_by_high_half(keys)
        for at in range(len(keys)):
            order[at] = keys[at] & np.uint64(0xFFFFFFFF)
    return order


@kernel
def _sort_by_high_half(keys: np.ndarray) -> None:
    """A stable radix sort on the keys' top four bytes, the lowest of them first."""
    places = np.zeros((4, 256), np.uint32)
    for at in range(len(keys)):
        for byte in range(4):
            places[byte, np.uint8(keys[at] >> np.uint64(32 + 8 * byte))] += 1
    source, target = keys, np.empty(len(keys), np.uint64)
    for byte in range(4):
        before = np.uint32(0)
        for digit in range(256):
            places[byte, digit], before = before, np.uint32(before + places[byte, digit])
        for at in range(len(keys)):
            bucket = np.uint8(source[at] >> np.uint64(32 + 8 * byte))
            target[places[byte, bucket]] = source[at]
            places[byte, bucket] += 1
        source, target = target, source
