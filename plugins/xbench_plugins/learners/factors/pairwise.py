"""Stochastic gradient ascent on Σ ln σ(x·y_i − x·y_j), for a row x that has label i and lacks label j.

The last factor of every row is held at 1, so the last factor of a label is its bias.
"""

from typing import NamedTuple

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.dense import dot
from xbench_plugins.kernels.jit import fast_kernel
from xbench_plugins.kernels.randomness import Stream
from xbench_plugins.learners.factors.sampling import draw_negative, query_stream, sigmoid


class Steps(NamedTuple):
    """A gradient step's size and weight decay, and the negatives drawn for each positive."""

    rate: float
    penalty: float
    negatives: int


@fast_kernel
def train_block(
    ones: Csr,
    rows: Ids,
    groups: Ids,
    urn: Ids,
    row_vectors: Floats,
    label_vectors: Floats,
    steps: Steps,
    stream: Stream,
) -> tuple[int, int]:
    """Train some rows on the labels of one group, which the urn holds. Returns the pairs in order, and all pairs."""
    starts, ids, _, _ = ones
    group, decay = groups[urn[0]], np.float32(1 - steps.rate * steps.penalty)
    in_order = pairs = 0
    for row in rows:
        x, own = row_vectors[row], ids[starts[row] : starts[row + 1]]
        for label in own:
            for _ in range(steps.negatives if groups[label] == group else 0):
                negative = draw_negative(stream, urn, own)
                if negative < 0:
                    continue
                better, worse = label_vectors[label], label_vectors[negative]
                margin = dot(x, better) - dot(x, worse)
                push = np.float32(steps.rate) * sigmoid(-margin)
                for at in range(len(x)):
                    own_value, better_value, worse_value = x[at], better[at], worse[at]
                    x[at] = decay * own_value + push * (better_value - worse_value)
                    better[at] = decay * better_value + push * own_value
                    worse[at] = decay * worse_value - push * own_value
                x[-1] = 1
                in_order += int(margin > 0)
                pairs += 1
    return in_order, pairs


@fast_kernel
def fold_in_rows(
    revealed: Csr, first: int, block: Floats, urn: Ids, label_vectors: Floats, steps: Steps, passes: int, seed: int
) -> None:
    """The same steps for the queries from `first` on, with the labels' vectors held."""
    for row in range(len(block)):
        x, own = block[row], revealed.ids[revealed.starts[first + row] : revealed.starts[first + row + 1]]
        stream = query_stream(seed, own)
        x[-1] = 1
        for turn in range(passes * steps.negatives):
            # Shrinking steps average the sampling noise away.
            rate = steps.rate * (1 - turn / (passes * steps.negatives))
            for label in own:
                negative = draw_negative(stream, urn, own)
                if negative < 0:
                    continue
                better, worse = label_vectors[label], label_vectors[negative]
                push = np.float32(rate) * sigmoid(dot(x, worse) - dot(x, better))
                decay = np.float32(1 - rate * steps.penalty)
                for at in range(len(x)):
                    x[at] = decay * x[at] + push * (better[at] - worse[at])
                x[-1] = 1
