"""L1 logistic regression by newGLMNET (Yuan, Ho and Lin 2012): Newton steps, each solved by coordinate descent.

It minimises |w|₁ + Σ cost · log(1 + exp(−side · w·x)). A row's margin is w·x, and its signed cost is side · cost.
The limits on steps and sweeps and the tolerance are those of the tree programs. In place of newGLMNET's shrinking,
each step sweeps only the columns that are free at its start.
"""

from typing import NamedTuple

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.fast_math import exp_minus, log_one_plus
from xbench_plugins.kernels.jit import fast_kernel, kernel
from xbench_plugins.kernels.randomness import Stream, shuffle
from xbench_plugins.learners.forests.sparse_rows import add, entries

NEWTON_STEPS = 10
SWEEPS = 10
TOLERANCE = 0.01
"""The fit stops at this share of the first violation of optimality."""
_SWEEP_TOLERANCE = 0.5
"""A step's sweeps stop at this share of the violation before the step."""
_HALVINGS = 20
_SUFFICIENT_DECREASE = 0.01


class Point(NamedTuple):
    """The weights, and for each row its margin and the loss's first two derivatives by that margin."""

    weights: Floats
    margins: Floats
    slopes: Floats
    curvatures: Floats


@kernel
def fit_logistic(by_row: Csr, by_column: Csr, signed_costs: Floats, stream: Stream) -> Floats:
    """A weight for each column of a matrix, which is given both as it is and transposed."""
    rows, columns = len(signed_costs), by_row.columns
    point = Point(
        np.zeros(columns, np.float32),
        np.zeros(rows, np.float32),
        np.zeros(rows, np.float32),
        np.zeros(rows, np.float32),
    )
    objective = _loss(point, point.margins, 0.0, signed_costs)
    goal = 0.0
    for step in range(NEWTON_STEPS):
        free, violation = _free_columns(by_row, point)
        if step == 0:
            goal = TOLERANCE * violation
        if not violation > goal:
            break
        shuffle(stream, free)
        moves, shifts = _newton_direction(by_column, free, point, _SWEEP_TOLERANCE * violation)
        before, objective = objective, _line_search(point, free, moves, shifts, signed_costs, objective)
        if not objective < before:
            break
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
def _free_columns(by_row: Csr, point: Point) -> tuple[Ids, float]:
    """The columns whose weight is not zero or wants to leave it, and the total violation. Only these are swept."""
    gradient = np.zeros(by_row.columns, np.float32)
    for i in range(len(point.slopes)):
        add(by_row, i, point.slopes[i], gradient)
    free = np.empty(by_row.columns, np.int32)
    count, violation = 0, 0.0
    for column in range(by_row.columns):
        violation += float(_violation(point.weights[column], gradient[column]))
        free[count] = column
        count += (point.weights[column] != 0) | (abs(gradient[column]) > 1)
    return free[:count], violation


@kernel
def _newton_direction(by_column: Csr, free: Ids, point: Point, goal: float) -> tuple[Floats, Floats]:
    """Minimise the penalty plus the loss's quadratic model. Returns the free weights' moves and the margins'."""
    moves = np.zeros(len(free), np.float32)
    shifts, one = np.zeros(len(point.margins), np.float32), np.float32(1)
    for _ in range(SWEEPS):
        violation = 0.0
        for j in range(len(free)):
            column = np.int64(free[j])
            gradient, curvature = np.float32(0), np.float32(1e-12)
            for at in entries(by_column, column):
                i, value = np.uint32(by_column.ids[at]), by_column.values[at]
                gradient += value * (point.slopes[i] + point.curvatures[i] * shifts[i])
                curvature += value * value * point.curvatures[i]
            weight = point.weights[column] + moves[j]
            violation += float(_violation(weight, gradient))
            # Soft thresholding, written as a clip so that a weight that returns to zero does so exactly.
            move = min(max(-weight, -(gradient + one) / curvature), -(gradient - one) / curvature)
            if move != 0:
                moves[j] = (weight + move) - point.weights[column]
                add(by_column, column, move, shifts)
        if not violation > goal:
            break
    return moves, shifts


@fast_kernel
def _line_search(point: Point, free: Ids, moves: Floats, shifts: Floats, signed_costs: Floats, before: float) -> float:
    """Move the point by the longest of 1, ½, ¼… of the direction that lowers the objective enough; return that."""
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
