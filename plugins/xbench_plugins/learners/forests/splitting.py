"""Splitting one node, as the authors' programs do it."""

from typing import NamedTuple

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.jit import kernel
from xbench_plugins.kernels.randomness import Stream, next_below
from xbench_plugins.learners.forests.compaction import Workspace, copy_rows, useful_columns
from xbench_plugins.learners.forests.label_ranking import settle_sides
from xbench_plugins.learners.forests.logistic import fit_logistic
from xbench_plugins.learners.forests.sparse_rows import add


class View(NamedTuple):
    """One description of the rows, x or z, and how its separator is fitted and used."""

    features: Csr
    """With a bias column. A view that is not used has no columns."""
    costs: Floats
    """C for each row: 0 for one that must not affect the separator."""
    share: float
    """The factor on the separator when rows are routed."""


class Problem(NamedTuple):
    """What every tree of a forest is grown from."""

    x: View
    z: View
    gains: Csr
    """The labels, weighted for the ranking step."""
    votes: Csr
    """The labels, weighted for the leaves."""
    discounts: Floats
    leaf_size: int
    leaf_labels: int


class Separator(NamedTuple):
    """A hyperplane's non-zero weights, and w·x for each row of the node."""

    ids: Ids
    weights: Floats
    margins: Floats


@kernel
def split_once(problem: Problem, rows: Ids, sides: Floats, space: Workspace, stream: Stream) -> tuple[Separator, ...]:
    """Fit z's separator to the sides, then x's to the signs of z's. Returns x's and z's, all zero if a side empties."""
    on_x = on_z = zero_separator(len(rows))
    if problem.z.features.columns and is_divided(sides):
        on_z = fit_separator(problem.z.features, rows, _balanced_costs(problem.z, rows, sides), space, stream)
        for i in range(len(rows)):
            sides[i] = 1 if on_z.margins[i] >= 0 else -1
    if is_divided(sides):
        on_x = fit_separator(problem.x.features, rows, _balanced_costs(problem.x, rows, sides), space, stream)
    return on_x, on_z


@kernel
def ranked_sides(problem: Problem, rows: Ids, space: Workspace, stream: Stream) -> Floats:
    """Give each row a random side, then run the ranking step until the sides stop changing."""
    sides = np.empty(len(rows), np.float32)
    for i in range(len(rows)):
        sides[i] = 2 * next_below(stream, 2) - 1
    settle_sides(node_labels(problem.gains, rows, space), problem.discounts, sides)
    return sides


@kernel
def node_labels(labels: Csr, rows: Ids, space: Workspace) -> Csr:
    return copy_rows(labels, rows, space)[0]


@kernel
def fit_separator(features: Csr, rows: Ids, signed_costs: Floats, space: Workspace, stream: Stream) -> Separator:
    by_column, columns = useful_columns(features, rows, signed_costs, space)
    weights = fit_logistic(by_column, signed_costs, stream)
    # The solver's own margins hold rounding errors, which would give a side to a margin of exactly 0.
    margins = np.zeros(len(rows), np.float32)
    ids, count = np.empty(len(weights), np.int32), 0
    for column in range(len(weights)):
        if weights[column] != 0:
            add(by_column, column, weights[column], margins)
            ids[count], weights[count] = columns[column], weights[column]
            count += 1
    return Separator(ids[:count], weights[:count], margins)


@kernel
def zero_separator(rows: int) -> Separator:
    return Separator(np.empty(0, np.int32), np.empty(0, np.float32), np.zeros(rows, np.float32))


@kernel
def is_divided(sides: Floats) -> bool:
    return 0 < _positives(sides) < len(sides)


@kernel
def _positives(sides: Floats) -> int:
    count = 0
    for i in range(len(sides)):
        count += int(sides[i] > 0)
    return count


@kernel
def _balanced_costs(view: View, rows: Ids, sides: Floats) -> Floats:
    """Each row's side times its C, over that side's share of the rows."""
    share = _positives(sides) / len(rows)
    signed_costs = np.empty(len(rows), np.float32)
    for i in range(len(rows)):
        signed_costs[i] = view.costs[rows[i]] * (1 / share if sides[i] > 0 else -1 / (1 - share))
    return signed_costs
