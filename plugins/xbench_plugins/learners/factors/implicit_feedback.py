"""SVD++'s gradient steps, on the logistic loss of a row's labels against sampled negatives.

A row with the labels N scores label i by q_i · (p + Σ y_j / √|N|), summed over N: p is the row's own vector, and
y_j what having label j says of a row. The last factor of that bracket is held at 1, so the last of q_i is a bias.
"""

from typing import NamedTuple

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.dense import add_scaled, dot
from xbench_plugins.kernels.jit import fast_kernel
from xbench_plugins.kernels.randomness import Stream
from xbench_plugins.learners.factors.sampling import Noise, draw_negative, query_stream, sigmoid


class Steps(NamedTuple):
    rate: float
    penalty: float
    row_penalty: float
    negatives: int


class LabelVectors(NamedTuple):
    scored: Floats
    """q."""
    implied: Floats
    """y."""


@fast_kernel
def train_rows(
    ones: Csr, rows: Ids, row_vectors: Floats, labels: LabelVectors, noise: Noise, steps: Steps, stream: Stream
) -> float:
    """One pass over the rows. Returns the mean size of the errors in probability."""
    errors = 0.0
    scratch = np.empty((4, row_vectors.shape[1]), np.float32)
    for row in rows:
        own = ones.ids[ones.starts[row] : ones.starts[row + 1]]
        errors += _visit(own, row_vectors[row], labels, noise, steps, stream, scratch, np.bool_(True))
    return errors / max(len(ones.ids) * (1 + steps.negatives), 1)


@fast_kernel
def fold_in_rows(
    revealed: Csr, first: int, block: Floats, labels: LabelVectors, noise: Noise, steps: Steps, passes: int, seed: int
) -> None:
    """Fit p for the queries from `first` on, with q and y held, and leave each one's whole bracket in `block`."""
    scratch = np.empty((4, block.shape[1]), np.float32)
    for row in range(len(block)):
        vector, own = block[row], revealed.ids[revealed.starts[first + row] : revealed.starts[first + row + 1]]
        stream = query_stream(seed, own)
        for _ in range(passes):
            _visit(own, vector, labels, noise, steps, stream, scratch, np.bool_(False))
        for label in own:
            add_scaled(vector, 1 / np.sqrt(len(own)), labels.implied[label])
        vector[-1] = 1


@fast_kernel
def _visit(
    own: Ids,
    p: Floats,
    labels: LabelVectors,
    noise: Noise,
    steps: Steps,
    stream: Stream,
    scratch: Floats,
    learn: np.bool_,
) -> float:
    """Predict each of a row's labels from the others. Moves p, and if `learn` then q and y too."""
    (scored, implied), (urn, offsets) = labels, noise
    total, bracket, uphill, all_uphill = scratch[0], scratch[1], scratch[2], scratch[3]
    rate, decay = np.float32(steps.rate), np.float32(1 - steps.rate * steps.penalty)
    weight = np.float32(1 / np.sqrt(len(own) - 1) if len(own) > 1 else 0)
    total[:], all_uphill[:] = 0, 0
    for label in own:
        add_scaled(total, 1, implied[label])
    errors = 0.0
    for label in own:
        y = implied[label]
        for at in range(len(p)):
            bracket[at], uphill[at] = p[at] + weight * (total[at] - y[at]), 0
        bracket[-1] = 1
        for draw in range(1 + steps.negatives):
            target = draw_negative(stream, urn, own) if draw else label
            if target < 0:
                continue
            q = scored[target]
            error = np.float32(draw == 0) - sigmoid(dot(bracket, q) - offsets[target])
            errors += abs(float(error))
            add_scaled(uphill, error, q)
            if learn:
                for at in range(len(p) - 1):
                    q[at] = decay * q[at] + rate * error * bracket[at]
                q[-1] += rate * error
        for at in range(len(p)):
            p[at] = np.float32(1 - steps.rate * steps.row_penalty) * p[at] + rate * uphill[at]
        if learn:
            # Every y but this label's is owed the step. All get it after the loop, so this one gives it back.
            add_scaled(all_uphill, rate * weight, uphill)
            add_scaled(y, -rate * weight, uphill)
    if learn:
        for label in own:
            y = implied[label]
            for at in range(len(p)):
                y[at] = decay * y[at] + all_uphill[at]
    return errors
