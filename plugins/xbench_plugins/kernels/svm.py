"""One binary linear classifier with the squared hinge loss, by dual coordinate descent (Hsieh et al. 2008).

It minimises ½|w|² + C Σ max(0, 1 − y w·x)² over some rows x with signs y. Each row has a dual α ≥ 0, and w = Σ α y x.
For an intercept, give the matrix a bias column.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.jit import fast_kernel, kernel
from xbench_plugins.kernels.randomness import Stream, shuffle

Signs = NDArray[np.int8]


class SvmSpace(NamedTuple):
    """One thread's working space, with an entry for each place in `rows`."""

    duals: Floats
    squared_norms: Floats
    active: Ids


@kernel
def new_svm_space(most_rows: int) -> SvmSpace:
    return SvmSpace(np.zeros(most_rows, np.float32), np.zeros(most_rows, np.float32), np.zeros(most_rows, np.int32))


@fast_kernel
def fit_svm(
    matrix: Csr,
    rows: Ids,
    signs: Signs,
    cost: float,
    tolerance: float,
    passes: int,
    stream: Stream,
    weights: Floats,
    space: SvmSpace,
) -> int:
    """Fit `weights`, which must be zero in the rows' columns, to `signs[i]` = ±1 for `rows[i]`; return the passes made.

    It stops once the projected gradients span at most `tolerance`. Only the columns of rows whose dual was ever above
    zero are written. A row that lies far beyond the margin is left out until the others have converged.
    """
    starts, ids, values = matrix.starts, matrix.ids, matrix.values
    duals, squared_norms, active = space
    for place, row in enumerate(rows):
        squares = np.float32(0)
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            squares += values[at] * values[at]
        duals[place], squared_norms[place], active[place] = 0, squares, place
    ridge = np.float32(0.5 / cost)
    size, far = len(rows), np.inf
    for done in range(passes):
        shuffle(stream, active[:size])
        kept, highest, lowest = 0, 0.0, 0.0
        for place in active[:size]:
            first, last = np.uint64(starts[rows[place]]), np.uint64(starts[rows[place] + 1])
            score = np.float32(0)
            for at in range(first, last):
                score += weights[np.uint32(ids[at])] * values[at]
            dual, sign = duals[place], np.float32(signs[place])
            gradient = sign * score - np.float32(1) + ridge * dual
            if dual == 0 and gradient > far:
                continue
            active[kept] = place
            kept += 1
            if dual > 0 or gradient < 0:
                highest, lowest = max(highest, gradient), min(lowest, gradient)
                duals[place] = max(dual - gradient / (squared_norms[place] + ridge), np.float32(0))
                step = sign * (duals[place] - dual)
                for at in range(first, last):
                    weights[np.uint32(ids[at])] += step * values[at]
        if highest - lowest > tolerance:
            size, far = kept, highest if highest > 0 else np.inf
        elif size == len(rows):
            return done + 1
        else:
            size, far = len(rows), np.inf
            for place in range(size):
                active[place] = place
    return passes
