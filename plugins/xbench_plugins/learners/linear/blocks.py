"""Squared-hinge classifiers for a block of labels at once, one in each SIMD lane.

Each lane does dual coordinate descent (Hsieh et al. 2008) on a problem of its own. They share the order of the rows,
so one read of a row, and one cache line for each of its features, serve them all. In the paper's symbols, the
gradient for row i is G = y w·x − 1 + D α, where the diagonal term D is 1/(2C), and a step sets α to
max(α − G / (|x|² + D), 0).
"""

from typing import NamedTuple

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Floats, Ids, Signs
from xbench_plugins.kernels.jit import fast_kernel, inline_kernel
from xbench_plugins.kernels.randomness import Stream, shuffle
from xbench_plugins.kernels.simd import LANES, aligned_zeros, load, plus_scaled, prefetch, store, zeros

# The descent starts on the positives and about this many other rows, which already put most rows beyond the margin.
_INITIAL_NEGATIVES = 1000
# A slow descent is interrupted at least this many times to check all rows, or it might never see most of them.
_MIN_FULL_CHECKS = 20
_ROWS_AHEAD = 4
_ZERO, _ONE = np.float32(0), np.float32(1)


class Problem(NamedTuple):
    """What all blocks share."""

    features: Csr
    squared_norms: Floats
    cost: float
    tolerance: float
    passes: int


def fit_block(problem: Problem, positives: list[Ids], stream: Stream) -> tuple[Floats, bool]:
    """The weights (features × labels) of up to `LANES` labels, given each one's rows, and whether all converged."""
    rows, columns = len(problem.squared_norms), problem.features.columns
    signs = np.full((rows, LANES), -1, np.int8)
    signs[:, len(positives) :] = 0  # an unused lane has no margin to violate, so it never moves
    for lane, members in enumerate(positives):
        signs[members, lane] = 1
    weights = aligned_zeros(columns * LANES, np.float32)
    duals = aligned_zeros(rows * LANES, np.float32)
    negatives = np.arange(0, rows, rows // _INITIAL_NEGATIVES + 1)
    working = np.unique(np.concatenate([*positives, negatives])).astype(np.int32)
    passes, violations = problem.passes, 1
    while passes and violations:
        budget = min(passes, problem.passes // _MIN_FULL_CHECKS + 1)
        passes -= _descend(problem, signs.ravel(), working, budget, stream, weights, duals)
        violations, working = _check_all_rows(problem, signs.ravel(), weights, duals)
    # Recomputed from the duals: one that returned to zero has left rounding errors where the weights should be zero.
    weights[:] = 0
    _weights_from_duals(problem.features, duals, weights)
    return weights.reshape(columns, LANES)[:, : len(positives)], not violations


@fast_kernel
def _descend(
    problem: Problem, signs: Signs, rows: Ids, passes: int, stream: Stream, weights: Floats, duals: Floats
) -> int:
    """Pass over these rows until no projected gradient exceeds the tolerance; return the passes made.

    Shrinking: a row that is outside the margin in every lane is skipped from then on. `duals` hold y α.
    """
    starts, ids, values, _ = problem.features
    diagonal, size = np.float32(0.5 / problem.cost), len(rows)
    gradients, steps = np.empty(LANES, np.float32), np.empty(LANES, np.float32)
    for done in range(passes):
        shuffle(stream, rows[:size])
        kept, violations = 0, 0
        for place in range(size):
            row, upcoming = rows[place], rows[min(place + _ROWS_AHEAD, size - 1)]
            _prefetch_row(ids, values, starts[upcoming], signs, duals, upcoming)
            first, last = np.uint64(starts[row]), np.uint64(starts[row + 1])
            _score_row(ids, values, first, last, weights, gradients)
            violated, near = _scores_to_gradients(gradients, signs, duals, row, diagonal, problem.tolerance)
            if near and _step(gradients, signs, duals, row, problem.squared_norms[row] + diagonal, steps):
                _add_row(ids, values, first, last, load(steps, 0), weights)
            rows[kept] = row
            kept += near > 0
            violations += violated
        if not violations:
            return done + 1
        size = kept
    return passes


@fast_kernel
def _check_all_rows(problem: Problem, signs: Signs, weights: Floats, duals: Floats) -> tuple[int, Ids]:
    """How many projected gradients exceed the tolerance among all rows, and the rows that are near some margin."""
    starts, ids, values, _ = problem.features
    diagonal, gradients = np.float32(0.5 / problem.cost), np.empty(LANES, np.float32)
    rows, kept, violations = np.empty(len(starts) - 1, np.int32), 0, 0
    for row in range(len(rows)):
        _score_row(ids, values, np.uint64(starts[row]), np.uint64(starts[row + 1]), weights, gradients)
        violated, near = _scores_to_gradients(gradients, signs, duals, row, diagonal, problem.tolerance)
        rows[kept] = row
        kept += near > 0
        violations += violated
    return violations, rows[:kept]


@inline_kernel
def _prefetch_row(ids: Ids, values: Floats, first: int, signs: Signs, duals: Floats, row: int) -> None:
    """The rows come in random order, which the processor cannot predict."""
    for at in (first, first + LANES, first + 2 * LANES):
        prefetch(ids, at)
        prefetch(values, at)
    prefetch(signs, LANES * row)
    prefetch(duals, LANES * row)


@inline_kernel
def _score_row(ids: Ids, values: Floats, first: np.uint64, last: np.uint64, weights: Floats, scores: Floats) -> None:
    total = zeros()
    for at in range(first, last):
        total = plus_scaled(total, values[at], load(weights, LANES * ids[at]))
    store(scores, 0, total)


@inline_kernel
def _scores_to_gradients(
    scores: Floats, signs: Signs, duals: Floats, row: int, diagonal: np.float32, tolerance: float
) -> tuple[int, int]:
    """Turn a row's scores into gradients. Counts the lanes that exceed the tolerance, and those near the margin."""
    violated, near, bound = np.int32(0), np.int32(0), np.float32(tolerance)
    for lane in range(len(scores)):
        at = np.uint64(LANES * row + lane)
        sign = np.float32(signs[at])
        dual = sign * duals[at]
        gradient = sign * scores[lane] - _ONE + diagonal * dual
        scores[lane] = gradient
        violated += (sign != 0) & ((gradient < -bound) | ((dual > 0) & (gradient > bound)))
        near += (sign != 0) & ((gradient < 0) | (dual > 0))
    return int(violated), int(near)


@inline_kernel
def _step(gradients: Floats, signs: Signs, duals: Floats, row: int, curvature: np.float32, steps: Floats) -> bool:
    """Move each lane's dual to its best value; return whether any moved."""
    moved = False
    for lane in range(len(steps)):
        at = np.uint64(LANES * row + lane)
        sign = np.float32(signs[at])
        dual = sign * max(sign * duals[at] - gradients[lane] / curvature, _ZERO)
        steps[lane] = dual - duals[at]
        duals[at] = dual
        moved |= steps[lane] != 0
    return moved


@inline_kernel
def _add_row(ids: Ids, values: Floats, first: np.uint64, last: np.uint64, steps: object, weights: Floats) -> None:
    for at in range(first, last):
        store(weights, LANES * ids[at], plus_scaled(load(weights, LANES * ids[at]), values[at], steps))


@fast_kernel
def _weights_from_duals(features: Csr, duals: Floats, weights: Floats) -> None:
    starts, ids, values, _ = features
    for row in range(len(starts) - 1):
        support = False
        for lane in range(LANES):
            support |= duals[LANES * row + lane] != 0
        if support:
            _add_row(ids, values, np.uint64(starts[row]), np.uint64(starts[row + 1]), load(duals, LANES * row), weights)
