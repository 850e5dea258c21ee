"""The k best of many scored ids, for a k in the hundreds, where a heap mispredicts a branch at every step.

A score and its id are joined in one int64 key, so that a larger key is a higher score or, among equals, a lower id.
"""

import numpy as np
from numpy.typing import NDArray

from xbench_plugins.kernels.arrays import Floats, Ids
from xbench_plugins.kernels.jit import kernel

Keys = NDArray[np.int64]
_LOW_BITS = 0x7FFFFFFF


@kernel
def make_key(score: np.float32, id: int | np.int64) -> int:
    bits = np.int64(np.float32(score).view(np.int32))
    # Flipping the magnitude of a negative float makes its bits rise with its value.
    return int((bits ^ ((bits >> 31) & _LOW_BITS)) << 32 | (_LOW_BITS - id))


@kernel
def key_id(key: int) -> int:
    return _LOW_BITS - (key & _LOW_BITS)


@kernel
def key_score(key: int) -> np.float32:
    return np.int32((key >> 32) ^ ((key >> 63) & _LOW_BITS)).view(np.float32)


@kernel
def select_best(keys: Keys, k: int) -> Keys:
    """Move the k largest keys to the front, in no order, and return them. This is quickselect with no branches."""
    low, high = 0, len(keys)
    while low < k < high:
        # The largest of a few samples is a pivot that about twice the wanted number of keys exceed.
        samples = max((high - low) // (2 * (k - low)), 1)
        step = (high - low) // samples
        chosen = low + step // 2
        for at in range(chosen, high, step):
            chosen = at if keys[at] > keys[chosen] else chosen
        pivot, keys[chosen] = keys[chosen], keys[high - 1]
        above = np.uint64(low)
        for place in range(np.uint64(low), np.uint64(high - 1)):
            key = keys[place]
            keys[place], keys[above] = keys[above], key
            above += np.uint64(key > pivot)
        keys[high - 1], keys[above] = keys[above], pivot
        if np.int64(above) >= k:
            high = int(np.int64(above))
        else:
            low = int(np.int64(above)) + 1
    return keys[:k]


@kernel
def write_best(keys: Keys, ids: Ids, scores: Floats) -> None:
    """Fill the front of a row of a ranking with the best of these keys, which must all differ. Reorders `keys`."""
    best = select_best(keys, len(ids))
    for key in best:
        rank = 0
        for other in range(len(best)):
            rank += best[other] > key
        ids[rank], scores[rank] = key_id(key), key_score(key)
