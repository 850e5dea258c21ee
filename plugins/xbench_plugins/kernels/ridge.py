"""Ridge regression from sparse features to many dense targets, by conjugate gradients.

The targets are solved in panels of a few columns. A panel is one thread's work from start to end, and is narrow
target_error for a row's fitted values to stay in registers while its features stream past.
"""

from typing import NamedTuple

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Doubles, Floats
from xbench_plugins.kernels.dense import add_scaled
from xbench_plugins.kernels.jit import fast_kernel
from xbench_plugins.kernels.simd import LANES, aligned_zeros, load, plus_scaled, store, zeros
from xbench_plugins.kernels.threads import map_ranges

_PANEL = 2 * LANES
# The share of its first squared residual at which a column counts as solved.
_TOLERANCE = 1e-4
_TINY = np.float32(1e-30)


class _System(NamedTuple):
    """c XᵀX + λI, with a c for each column of a panel."""

    features: Csr
    squares: Floats
    """The diagonal of XᵀX."""
    curvatures: Floats
    penalty: np.float32


def improve_ridge(
    features: Csr, targets: Floats, weights: Floats, curvatures: Doubles, penalty: float, steps: int, threads: int
) -> None:
    """Move each column w of `weights`, in place, towards the solution of (c XᵀX + λI) w = Xᵀt.

    t is the same column of `targets`, c its curvature (1 in plain ridge regression), and λ the penalty.
    """
    squares = _column_squares(features)

    def improve(start: int, stop: int) -> None:
        system = _System(features, squares, _panel(curvatures[None, start:stop])[0], np.float32(penalty))
        panel = _panel(weights[:, start:stop])
        _conjugate_gradients(system, _panel(targets[:, start:stop]), panel, steps)
        weights[:, start:stop] = panel[:, : stop - start]

    map_ranges(improve, targets.shape[1], threads, _PANEL)


def _panel(columns: Floats | Doubles) -> Floats:
    """The columns, padded with zeros to the full width."""
    panel = aligned_zeros(len(columns) * _PANEL, np.float32).reshape(-1, _PANEL)
    panel[:, : columns.shape[1]] = columns
    return panel


def _conjugate_gradients(system: _System, targets: Floats, weights: Floats, steps: int) -> None:
    """Every column has step sizes of its own. The preconditioner is the system's diagonal."""
    gradient, direction, image = (_panel(weights[:, :0]) for _ in range(3))
    _apply(system, weights, targets, gradient)
    error = _descend(system, weights, gradient, direction, image, np.zeros(_PANEL, np.float32))
    target_error = _TOLERANCE * error + _TINY
    previous_error = error
    for _ in range(steps):
        if (error <= target_error).all():
            break
        _update_direction(system, gradient, direction, error / (previous_error + _TINY))
        rates = error / (_apply(system, direction, targets[:0], image) + _TINY)
        previous_error = error
        error = _descend(system, weights, gradient, direction, image, rates)


@fast_kernel
def _column_squares(features: Csr) -> Floats:
    squares = np.zeros(features.columns, np.float32)
    for at in range(len(features.ids)):
        squares[np.uint32(features.ids[at])] += features.values[at] * features.values[at]
    return squares


@fast_kernel
def _update_direction(system: _System, gradient: Floats, direction: Floats, beta: Floats) -> None:
    """The next direction: the preconditioned negative gradient, plus a multiple of the last direction."""
    _, squares, curvatures, penalty = system
    for row in range(len(gradient)):
        square = squares[row]
        for column in range(len(beta)):
            descent = -gradient[row, column] / (curvatures[column] * square + penalty)
            direction[row, column] = descent + beta[column] * direction[row, column]


@fast_kernel
def _descend(
    system: _System, weights: Floats, gradient: Floats, direction: Floats, image: Floats, rates: Floats
) -> Floats:
    """Step along the direction. Returns each column's preconditioned squared gradient."""
    _, squares, curvatures, penalty = system
    error = np.zeros(len(rates), np.float32)
    for row in range(len(gradient)):
        square = squares[row]
        for column in range(len(rates)):
            weights[row, column] += rates[column] * direction[row, column]
        for column in range(len(rates)):
            slope = gradient[row, column] + rates[column] * image[row, column]
            gradient[row, column] = slope
            error[column] += slope * slope / (curvatures[column] * square + penalty)
    return error


@fast_kernel
def _apply(system: _System, panel: Floats, targets: Floats, result: Floats) -> Floats:
    """result = Xᵀ(c X panel − targets) + λ panel, in one pass over X. Empty targets count as zeros.

    Returns, for each column p of the panel, pᵀ(c XᵀX + λI) p.
    """
    (starts, ids, values, _), _, curvatures, penalty = system
    fitted, quadratic_forms = np.empty(_PANEL, np.float32), np.zeros(_PANEL, np.float32)
    for row in range(len(panel)):
        for column in range(len(curvatures)):
            result[row, column] = penalty * panel[row, column]
            quadratic_forms[column] += penalty * panel[row, column] ** 2
    for row in range(len(starts) - 1):
        entries = range(np.uint64(starts[row]), np.uint64(starts[row + 1]))
        low, high = zeros(), zeros()
        for at in entries:
            low = plus_scaled(low, values[at], load(panel, ids[at] * _PANEL))
            high = plus_scaled(high, values[at], load(panel, ids[at] * _PANEL + LANES))
        store(fitted, 0, low)
        store(fitted, LANES, high)
        for column in range(len(curvatures)):
            quadratic_forms[column] += curvatures[column] * fitted[column] ** 2
            fitted[column] *= curvatures[column]
        if len(targets):
            add_scaled(fitted, -1, targets[row])
        low, high = load(fitted, 0), load(fitted, LANES)
        for at in entries:
            place, value = ids[at] * _PANEL, values[at]
            store(result, place, plus_scaled(load(result, place), value, low))
            store(result, place + LANES, plus_scaled(load(result, place + LANES), value, high))
    return quadratic_forms
