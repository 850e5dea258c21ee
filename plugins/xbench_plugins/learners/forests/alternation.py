"""Splitting one node by alternating minimisation: Algorithm 3 and section 3.1 of SwiftXML's supplement.

The objective is |w_x|₁ + |w_z|₁ + Σ [C_x · loss(side · w_x·x) + C_z · loss(side · w_z·z) − C_r · gain], with the
logistic loss. Each step minimises it over the rankings, the sides or one separator, so none can raise it.
"""

from typing import NamedTuple

import numpy as np

from xbench_plugins.kernels.arrays import Doubles, Floats, Ids
from xbench_plugins.kernels.jit import kernel
from xbench_plugins.kernels.randomness import Stream
from xbench_plugins.learners.forests.compaction import Workspace
from xbench_plugins.learners.forests.label_ranking import rank_labels, row_gain_gaps, side_sums
from xbench_plugins.learners.forests.splitting import (
    Problem,
    Separator,
    View,
    fit_separator,
    node_labels,
    zero_separator,
)


class Alternation(NamedTuple):
    rounds: int
    ranking_cost: float
    """C_r."""


@kernel
def alternate(
    problem: Problem, loop: Alternation, rows: Ids, sides: Floats, space: Workspace, stream: Stream
) -> tuple[Separator, ...]:
    """Update the sides in place until a round moves no row. Returns the separators on x and on z."""
    on_x = on_z = zero_separator(len(rows))
    for _ in range(loop.rounds):
        gain_gaps = _gain_gaps(problem, loop, rows, sides, space)
        moved = _update_sides(problem, rows, gain_gaps, on_x, on_z, sides)
        on_x = _refit(problem.x, on_x, rows, sides, space, stream)
        moved += _update_sides(problem, rows, gain_gaps, on_x, on_z, sides)
        on_z = _refit(problem.z, on_z, rows, sides, space, stream)
        moved += _update_sides(problem, rows, gain_gaps, on_x, on_z, sides)
        if not moved:
            break
    return on_x, on_z


@kernel
def _gain_gaps(problem: Problem, loop: Alternation, rows: Ids, sides: Floats, space: Workspace) -> Doubles:
    """Rank the labels on each side; return C_r times how much more each row gains on the positive one."""
    labels = node_labels(problem.gains, rows, space)
    preferences, _ = rank_labels(side_sums(labels, sides), problem.discounts)
    return loop.ranking_cost * row_gain_gaps(labels, preferences)


@kernel
def _update_sides(problem: Problem, rows: Ids, gain_gaps: Doubles, x: Separator, z: Separator, sides: Floats) -> int:
    """side = sign(C_x · w_x·x + C_z · w_z·z + the gap in gain), and a tie stays. Returns how many moved."""
    moved = 0
    for i, row in enumerate(rows):
        if (problem.x.costs[row] * x.margins[i] + problem.z.costs[row] * z.margins[i] + gain_gaps[i]) * sides[i] < 0:
            sides[i] = -sides[i]
            moved += 1
    return moved


@kernel
def _refit(view: View, old: Separator, rows: Ids, sides: Floats, space: Workspace, stream: Stream) -> Separator:
    """The solver stops short of the optimum, so its answer replaces the old separator only if it is better."""
    signed_costs = np.empty(len(rows), np.float32)
    for i, row in enumerate(rows):
        signed_costs[i] = sides[i] * view.costs[row]
    new = fit_separator(view.features, rows, signed_costs, space, stream)
    return new if _objective(new, signed_costs) < _objective(old, signed_costs) else old


@kernel
def _objective(separator: Separator, signed_costs: Floats) -> float:
    total = 0.0
    for weight in separator.weights:
        total += abs(weight)
    for i, cost in enumerate(signed_costs):
        total += abs(cost) * np.logaddexp(0.0, -np.sign(cost) * separator.margins[i])
    return total
