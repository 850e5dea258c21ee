"""Random numbers with explicit state. Each piece of work seeds its own stream, so threads cannot change a result."""

import numpy as np
from numpy.typing import NDArray

from xbench_plugins.kernels.arrays import Ids
from xbench_plugins.kernels.jit import kernel

Stream = NDArray[np.uint64]


@kernel
def new_stream(seed: int, piece: int) -> Stream:
    """The stream of one piece of work (a tree, a label, a block of rows) under one seed."""
    stream = np.full(1, seed, np.uint64)
    stream[0] = next_bits(stream) ^ np.uint64(piece)
    stream[0] = next_bits(stream)
    return stream


@kernel
def next_bits(stream: Stream) -> np.uint64:
    """64 random bits, by SplitMix64."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    z = stream[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel
def next_below(stream: Stream, bound: int) -> int:
    """A whole number from 0 to `bound` - 1, for a bound below 2^32."""
    return int(np.int64(((next_bits(stream) >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32)))


@kernel
def next_uniform(stream: Stream) -> float:
    """A number in [0, 1)."""
    return float(next_bits(stream) >> np.uint64(11)) * 2.0**-53


@kernel
def shuffle(stream: Stream, ids: Ids) -> None:
    for last in range(len(ids) - 1, 0, -1):
        other = next_below(stream, last + 1)
        ids[last], ids[other] = ids[other], ids[last]
