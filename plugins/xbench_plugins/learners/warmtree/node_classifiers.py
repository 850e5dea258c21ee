"""The classifiers of one node's children, trained together.

Each is a squared-hinge SVM, solved by dual coordinate descent (Hsieh and others 2008). Siblings share their rows, so
their weights lie side by side, and one visit to a row steps them all in a few SIMD instructions for each feature.
"""

import numpy as np
from numpy.typing import NDArray

from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.jit import fast_kernel
from xbench_plugins.kernels.randomness import Stream, shuffle


@fast_kernel
def fit_siblings(rows: Csr, signs: NDArray[np.int8], cost: float, passes: int, stream: Stream) -> Floats:
    """The weights, features × children. `signs` is rows × children: 1 where the row belongs under the child, or -1."""
    count, children = signs.shape
    weights = np.zeros((rows.columns, children), np.float32)
    duals = np.zeros((count, children), np.float32)
    margins, steps = np.empty(children, np.float32), np.empty(children, np.float32)
    ridge = np.float32(0.5 / cost)
    order: Ids = np.empty(count, np.int32)
    for row in range(count):
        order[row] = row
    for _ in range(passes):
        shuffle(stream, order)
        for row in order:
            start, stop = np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])
            curvature = ridge
            margins[:] = 0
            for at in range(start, stop):
                feature, value = np.uint32(rows.ids[at]), rows.values[at]
                curvature += value * value
                for child in range(children):
                    margins[child] += value * weights[feature, child]
            moved = 0
            for child in range(children):
                sign, old = np.float32(signs[row, child]), duals[row, child]
                new = max(old - (sign * margins[child] - np.float32(1) + ridge * old) / curvature, np.float32(0))
                duals[row, child], steps[child] = new, sign * (new - old)
                moved += new != old
            if moved:
                for at in range(start, stop):
                    feature, value = np.uint32(rows.ids[at]), rows.values[at]
                    for child in range(children):
                        weights[feature, child] += value * steps[child]
    return weights
