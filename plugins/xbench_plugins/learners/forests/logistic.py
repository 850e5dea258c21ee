"""L1 logistic regression by newGLMNET (Yuan, Ho and Lin 2012): Newton steps, each solved by coordinate descent.

It minimises |w|₁ + Σ cost · log(1 + exp(−side · w·x)). A row's margin is w·x, and its signed cost is side · cost.
The limits on steps and sweeps are those of the tree programs. The tolerance is looser than theirs, as only the signs
of the margins are used: on held-out rows of three data sets, that cost no accuracy.
"""

from typing import NamedTuple

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.fast_math import exp_minus, log_one_plus
from xbench_plugins.kernels.jit import fast_kernel, kernel
from xbench_plugins.kernels.randomness import Stream, shuffle
from xbench_plugins.learners.forests.sparse_rows import entries

NEWTON_STEPS = 10
SWEEPS = 10
TOLERANCE = 0.25
"""The fit stops after a step that began at this share of the first violation of optimality."""
_SWEEP_TOLERANCE = 0.5
"""A step's sweeps stop at this share of the violation that the first of them met."""
_SHRINK_BELOW = 0.7
_HALVINGS = 20
_SUFFICIENT_DECREASE = 0.01


class Point(NamedTuple):
    """Each column's weight and last gradient, and each row's margin and the loss's first two derivatives by it."""

    weights: Floats
    gradients: Floats
    margins: Floats
    slopes: Floats
    curvatures: Floats


class Direction(NamedTuple):
    """A Newton step: the columns that move and by how much, and how that shifts each row's margin."""

    columns: Ids
    moves: Floats
    shifts: Floats
    violation: float
    """How far the point was from optimal, as the step's first sweep found it."""


@kernel
def fit_logistic(by_column: Csr, signed_costs: Floats, stream: Stream) -> Floats:
    """The weight of each column of a matrix, which is given transposed."""
    rows, columns = len(signed_costs), len(by_column.starts) - 1
    point = Point(
        np.zeros(columns, np.float32),
        np.zeros(columns, np.float32),
        np.zeros(rows, np.float32),
        np.zeros(rows, np.float32),
        np.zeros(rows, np.float32),
    )
    active = np.arange(columns, dtype=np.int32)
    shuffle(stream, active)
    objective = _loss(point, point.margins, 0.0, signed_costs)
    goal = 0.0
    for step in range(NEWTON_STEPS):
        direction = _newton_direction(by_column, active, point)
        if not direction.violation > 0:
            break
        if step == 0:
            goal = TOLERANCE * direction.violation
        before, objective = objective, _line_search(point, direction, signed_costs, objective)
        if not (direction.violation > goal and objective < before):
            break
        if step > 0:  # not sooner, as the bias starts with a gradient of 0 when the sides are balanced
            active = _shrink(active, point)
    return point.weights


@fast_kernel
def _loss(point: Point, shifts: Floats, length: float, signed_costs: Floats) -> float:
    """The loss at `margins + length · shifts`. Its derivatives there are left in the point."""
    total, one = 0.0, np.float32(1)
    for i in range(len(signed_costs)):
        margin, cost = point.margins[i] + np.float32(length) * shifts[i], abs(signed_costs[i])
        odds = exp_minus(abs(margin))
        likelier = one / (one + odds)
        wrong = margin * signed_costs[i] < 0
        total += cost * (log_one_plus(odds) + (abs(margin) if wrong else np.float32(0)))
        point.slopes[i] = -signed_costs[i] * likelier * (one if wrong else odds)
        point.curvatures[i] = cost * odds * likelier * likelier
    return total


@kernel
def _violation(weight: np.float32, gradient: np.float32) -> np.float32:
    """How far a weight is from optimal: the least magnitude of a subgradient."""
    one = np.float32(1)
    return max(abs(gradient) - one, np.float32(0)) if weight == 0 else abs(gradient + np.copysign(one, weight))


@kernel
def _newton_direction(by_column: Csr, columns: Ids, point: Point) -> Direction:
    """Minimise the penalty plus the loss's quadratic model, by sweeps of coordinate descent."""
    free, moves = columns.copy(), np.zeros(len(columns), np.float32)
    shifts, one = np.zeros(len(point.margins), np.float32), np.float32(1)
    count, first_violation = len(columns), 0.0
    for sweep in range(SWEEPS):
        violation, kept = 0.0, 0
        for j in range(count):
            column, moved = np.uint32(free[j]), moves[j]
            gradient, curvature = np.float32(0), np.float32(1e-12)
            for at in entries(by_column, np.int64(column)):
                i, value = np.uint32(by_column.ids[at]), by_column.values[at]
                gradient += value * (point.slopes[i] + point.curvatures[i] * shifts[i])
                curvature += value * value * point.curvatures[i]
            weight = point.weights[column] + moved
            point.gradients[column] = gradient
            if (weight == 0) & (moved == 0) & (abs(gradient) <= one):
                continue
            violation += float(_violation(weight, gradient))
            # Soft thresholding, written as a clip so that a weight that returns to zero does so exactly.
            move = min(max(-weight, -(gradient + one) / curvature), -(gradient - one) / curvature)
            for at in entries(by_column, np.int64(column)):
                shifts[np.uint32(by_column.ids[at])] += move * by_column.values[at]
            free[kept], moves[kept] = column, (weight + move) - point.weights[column]
            kept += 1
        count = kept
        if sweep == 0:
            first_violation = violation
        if not violation > _SWEEP_TOLERANCE * first_violation:
            break
    return Direction(free[:count], moves[:count], shifts, first_violation)


@kernel
def _shrink(columns: Ids, point: Point) -> Ids:
    """Drop the columns whose weight is zero and whose gradient is far from overcoming the penalty."""
    kept = 0
    for column in columns:
        columns[kept] = column
        kept += (point.weights[column] != 0) | (abs(point.gradients[column]) > _SHRINK_BELOW)
    return columns[:kept]


@fast_kernel
def _line_search(point: Point, direction: Direction, signed_costs: Floats, before: float) -> float:
    """Move the point by the longest of 1, ½, ¼… of the direction that lowers the objective enough; return that."""
    free, moves, shifts, _ = direction
    promised, length = 0.0, 1.0
    for i in range(len(shifts)):
        promised += point.slopes[i] * shifts[i]
    for j in range(len(free)):
        promised += abs(point.weights[free[j]] + moves[j]) - abs(point.weights[free[j]])
    for _ in range(_HALVINGS):
        after = _loss(point, shifts, length, signed_costs)
        for j in range(len(free)):
            after += abs(point.weights[free[j]] + np.float32(length) * moves[j])
        if after <= before + _SUFFICIENT_DECREASE * length * promised:
            for j in range(len(free)):
                point.weights[free[j]] += np.float32(length) * moves[j]
            for i in range(len(shifts)):
                point.margins[i] += np.float32(length) * shifts[i]
            return after
        length /= 2
    return before
