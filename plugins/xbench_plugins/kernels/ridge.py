"""Ridge regression from sparse features to many dense targets, by conjugate gradients.

The targets are solved in panels of a few columns. A panel is one thread's work from start to end, and is narrow
enough for its weights to stay in the cache while the features stream past.
"""

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Doubles, Floats
from xbench_plugins.kernels.dense import add_scaled
from xbench_plugins.kernels.jit import fast_kernel
from xbench_plugins.kernels.threads import map_ranges

_PANEL = 32
# The share of its first squared residual at which a column counts as solved.
_TOLERANCE = 1e-4


def improve_ridge(
    features: Csr, targets: Floats, weights: Floats, curvatures: Doubles, penalty: float, steps: int, threads: int
) -> None:
    """Move each column w of `weights`, in place, towards the solution of (c XᵀX + λI) w = Xᵀt.

    t is the same column of `targets`, c its curvature (1 in plain ridge regression), and λ the penalty.
    """
    squares = _column_squares(features)

    def improve(start: int, stop: int) -> None:
        panel = _panel(weights, start, stop)
        scales = _panel(curvatures[None], start, stop)[0]
        _conjugate_gradients(features, squares, _panel(targets, start, stop), panel, scales, penalty, steps)
        weights[:, start:stop] = panel[:, : stop - start]

    map_ranges(improve, targets.shape[1], threads, _PANEL)


def _panel(matrix: Floats | Doubles, start: int, stop: int) -> Floats:
    """Padded with zeros, because a whole number of SIMD registers is quicker than fewer columns."""
    panel = np.zeros((len(matrix), _PANEL), np.float32)
    panel[:, : stop - start] = matrix[:, start:stop]
    return panel


@fast_kernel
def _column_squares(features: Csr) -> Floats:
    squares = np.zeros(features.columns, np.float32)
    for at in range(len(features.ids)):
        squares[np.uint32(features.ids[at])] += features.values[at] * features.values[at]
    return squares


@fast_kernel
def _conjugate_gradients(
    features: Csr, squares: Floats, targets: Floats, weights: Floats, curvatures: Floats, penalty: float, steps: int
) -> None:
    """Every column has step sizes of its own. The preconditioner is the system's diagonal."""
    count, width = weights.shape
    ridge, tiny = np.float32(penalty), np.float32(1e-30)
    residual, image = np.empty_like(weights), np.empty_like(weights)
    direction = np.zeros((count, width), np.float32)
    # For each column: the residual's preconditioned square (now, a step ago, and at first), and two scratch rows.
    error, before, first, rate, bend = np.zeros((5, width), np.float32)
    _apply(features, weights, curvatures, ridge, targets, residual)
    for step in range(steps):
        for column in range(width):
            before[column], error[column], bend[column] = error[column], 0, 0
        for row in range(count):
            for column in range(width):
                error[column] += residual[row, column] ** 2 / (curvatures[column] * squares[row] + ridge)
        unsolved = 0
        for column in range(width):
            first[column] = max(first[column], error[column])
            unsolved += error[column] > _TOLERANCE * first[column] + tiny
            rate[column] = error[column] / (before[column] + tiny) if step else 0
        if not unsolved:
            break
        for row in range(count):
            for column in range(width):
                downhill = -residual[row, column] / (curvatures[column] * squares[row] + ridge)
                direction[row, column] = downhill + rate[column] * direction[row, column]
        _apply(features, direction, curvatures, ridge, targets[:0], image)
        for row in range(count):
            for column in range(width):
                bend[column] += direction[row, column] * image[row, column]
        for column in range(width):
            rate[column] = error[column] / (bend[column] + tiny)
        for row in range(count):
            for column in range(width):
                weights[row, column] += rate[column] * direction[row, column]
                residual[row, column] += rate[column] * image[row, column]


@fast_kernel
def _apply(
    features: Csr, panel: Floats, curvatures: Floats, ridge: np.float32, targets: Floats, result: Floats
) -> None:
    """result = Xᵀ(c X panel − targets) + λ panel, in one pass over X. Empty targets count as zeros."""
    starts, ids, values, _ = features
    count, width = panel.shape
    for row in range(count):
        for column in range(width):
            result[row, column] = ridge * panel[row, column]
    fitted = np.empty(width, np.float32)
    for row in range(len(starts) - 1):
        fitted[:] = 0
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            add_scaled(fitted, values[at], panel[np.uint32(ids[at])])
        for column in range(width):
            fitted[column] *= curvatures[column]
        if len(targets):
            add_scaled(fitted, -1, targets[row])
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            add_scaled(result[np.uint32(ids[at])], values[at], fitted)
