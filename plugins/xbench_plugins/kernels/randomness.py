"""Random numbers with explicit state. Each piece of work seeds its own stream, so threads cannot change a result."""

import numpy as np
from numpy.typing import NDArray

from xbench_plugins.kernels.arrays import Ids
from xbench_plugins.kernels.jit import kernel

Stream = NDArray[np.uint64]


@kernel
def new_stream(seed: int, piece: int) -> Stream:
    """Start the random numbers of one piece of work, such as a tree, a label or a block of rows.

    Args:
        seed: The learner's `random_state`.
        piece: The number of the piece. Different pieces get independent streams.

    Returns:
        The state that `next_below` and `next_uniform` advance. Only one thread may use it at a time.
    """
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
    """Draw an integer.

    Args:
        stream: A state from `new_stream`, which is advanced.
        bound: The number of possible values, from 1 to 2^32 - 1.

    Returns:
        A uniform integer from 0 to `bound` - 1.
    """
    return int(np.int64(((next_bits(stream) >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32)))


@kernel
def next_uniform(stream: Stream) -> float:
    """Draw a real number.

    Args:
        stream: A state from `new_stream`, which is advanced.

    Returns:
        A uniform number in [0, 1).
    """
    return float(next_bits(stream) >> np.uint64(11)) * 2.0**-53


@kernel
def shuffle(stream: Stream, ids: Ids) -> None:
    for last in range(len(ids) - 1, 0, -1):
        other = next_below(stream, last + 1)
        ids[last], ids[other] = ids[other], ids[last]
