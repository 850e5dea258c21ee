"""The projection onto a row's feasible duals: two simplices that share one sum."""

import numpy as np

from xbench_plugins.kernels.arrays import Doubles
from xbench_plugins.kernels.jit import kernel


@kernel
def project(point: Doubles, positives: int, cost: float, space: Doubles) -> None:
    """Move to the nearest point ≥ 0 whose first `positives` entries have the same sum as the rest, at most `cost`.

    Each side is lowered by a level of its own, and cut at zero. As the sum grows from 0 the levels fall, and entries
    join in descending order. The best sum is where the two levels add up to zero. `space` is as long as `point`.
    """
    left, right = space[:positives], space[positives : len(point)]
    _sort_descending(point[:positives], left)
    _sort_descending(point[positives:], right)
    in_left, in_right, left_sum, right_sum = 1, 1, left[0], right[0]
    while True:
        total = min(max((left_sum * in_right + right_sum * in_left) / (in_left + in_right), 0.0), cost)
        left_joins = left_sum - in_left * left[in_left] if in_left < len(left) else np.inf
        right_joins = right_sum - in_right * right[in_right] if in_right < len(right) else np.inf
        if not min(left_joins, right_joins) < total:
            break
        if left_joins <= right_joins:
            left_sum, in_left = left_sum + left[in_left], in_left + 1
        else:
            right_sum, in_right = right_sum + right[in_right], in_right + 1
    left_level, right_level = (left_sum - total) / in_left, (right_sum - total) / in_right
    for at in range(len(point)):
        point[at] = max(point[at] - (left_level if at < positives else right_level), 0.0)


@kernel
def _sort_descending(values: Doubles, ordered: Doubles) -> None:
    """By insertion, without a branch on the values: they are few, and a wrong guess costs more than extra steps."""
    for count, value in enumerate(values):
        for at in range(count):
            ordered[at], value = max(ordered[at], value), min(ordered[at], value)
        ordered[count] = value
