"""Dual block-coordinate Frank-Wolfe: the passes over the rows, and when they stop.

In the paper's symbols X holds the rows' features, A their duals, V = XᵀA, and W is V shrunk towards zero by λ.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

import xbench
from xbench_plugins.kernels.arrays import Csr, Floats, Ids, row_norms, to_kernel, to_scipy
from xbench_plugins.kernels.randomness import new_stream
from xbench_plugins.kernels.threads import map_ranges
from xbench_plugins.kernels.topk import padded
from xbench_plugins.learners.pdsparse.duals import new_duals, packed
from xbench_plugins.learners.pdsparse.gap import sum_gaps
from xbench_plugins.learners.pdsparse.search import search, thinned
from xbench_plugins.learners.pdsparse.tables import new_tables, support_tables, with_space
from xbench_plugins.learners.pdsparse.visits import Objective, visit_rows
from xbench_plugins.learners.pdsparse.weights import list_weights

_BATCH_ROWS = 1024
# The gap is estimated from a few rows after each pass, and from more before the passes stop on it.
_GAP_ROWS, _CONFIRMING_ROWS = 256, 4096
# The longest list that a sampled search reads, for each feature that it samples.
_LIST_PER_SAMPLE = 16
# Reading and updating a value of V costs about as much as reading this many weights from a list.
_READ_COST = 4
# W is listed anew after this many reads of V for each of its cells, which bounds the share of time that listing takes.
_READS_PER_LISTING = 2


class Search(NamedTuple):
    """How to search for the labels that a row should make active."""

    samples: int
    most_added: int
    seed: int
    threads: int


class Solver:
    """The state of one fit. Between passes the duals are packed, and `lists` is exactly W."""

    def __init__(self, features: sparse.csr_array, labels: sparse.csr_array, cost: float, l1: float, plan: Search):
        self.features, self.plan = to_kernel(features), plan
        self.objective = Objective(cost, np.float32(l1), False)
        self.duals = new_duals(to_kernel(labels))
        self.widths = np.diff(self.features.starts)
        usable = (row_norms(features) > 0) & (self.duals.positives > 0) & (self.duals.positives < labels.shape[1])
        self.rows = np.flatnonzero(usable).astype(np.int32)
        self.random = np.random.default_rng(plan.seed)
        self.tables = new_tables(features.shape[1], labels.shape[1], int(self.widths @ (self.duals.positives + 2)))
        self.lists = self.short_lists = list_weights(self.tables, self.objective.l1, 0)
        self.added = min(max(round(labels.nnz / labels.shape[0]), 1), plan.most_added)
        self.passes, self.gap, self.unlisted_reads = 0, 0.0, 0

    def solve(self, passes: int, tolerance: float, task: xbench.Task, passes_after: int = 0) -> None:
        """Make passes until the duality gap is at most `tolerance` of the primal objective."""
        last = self.passes + passes
        while self.passes < last and len(self.rows):
            self._make_pass()
            self.passes += 1
            dual = self._dual_objective()
            self.gap = self._relative_gap(dual, _GAP_ROWS)
            if self.gap <= tolerance:
                self.gap = self._relative_gap(dual, _CONFIRMING_ROWS)
            task.log(self.passes, dual_objective=dual, **self.summary())
            task.progress(self.passes, last + passes_after)
            if self.gap <= tolerance:
                break

    def fix_support(self) -> None:
        """From here on, solve for the non-zeros of W alone, without the L1 term."""
        self.tables = support_tables(to_kernel(self.weights()), float(self.objective.l1))
        self.objective = Objective(self.objective.cost, np.float32(0), True)
        self._list_weights()

    def weights(self) -> sparse.csr_array:
        weights = to_scipy(self.lists).copy()
        weights.eliminate_zeros()
        weights.sort_indices()
        return weights

    def summary(self) -> dict[str, float]:
        """k_A is the non-zero duals for each row that takes part, and k_W the non-zero weights for each feature."""
        return {
            "k_A": int(np.count_nonzero(self.duals.values)) / max(len(self.rows), 1),
            "k_W": int(np.count_nonzero(self.lists.values)) / self.features.columns,
            "duality_gap": self.gap,
        }

    def _make_pass(self) -> None:
        order = self.random.permutation(self.rows)
        self.duals = packed(self.duals, int(self.duals.sizes.sum()) + self.added * len(order))
        search_reads, visit_reads = 0, 0
        for start in range(0, len(order), _BATCH_ROWS):
            rows = order[start : start + _BATCH_ROWS]
            if self.unlisted_reads > _READS_PER_LISTING * self.tables.free[0]:
                self._list_weights()
            found, _, cost = self._search(rows, self.short_lists, self.plan.samples, self.added)
            reads = int(self.widths[rows] @ (self.duals.sizes[rows] + self.added))
            self._visit(rows, found)
            search_reads, visit_reads = search_reads + cost, visit_reads + reads
            self.unlisted_reads += reads
        self.duals = packed(self.duals, 0)
        self._list_weights()
        if search_reads > 2 * _READ_COST * visit_reads:
            self.added = min(2 * self.added, self.plan.most_added)

    def _search(self, rows: Ids, lists: Csr, samples: int, count: int) -> tuple[Ids, Floats, int]:
        found, best = padded(len(rows), count)
        seed = self._next_seed()

        def work(start: int, stop: int) -> int:
            part, stream = slice(start, stop), new_stream(seed, start)
            return search(self.features, lists, self.duals, rows[part], samples, stream, found[part], best[part])

        return found, best, sum(map_ranges(work, len(rows), self.plan.threads, _BATCH_ROWS // 4))

    def _visit(self, rows: Ids, found: Ids) -> None:
        while len(rows):
            done, needed = visit_rows(self.features, self.tables, self.duals, rows, found, self.objective)
            rows, found = rows[done:], found[done:]
            if needed:
                self.tables = with_space(self.tables, needed)

    def _list_weights(self) -> None:
        self.lists = list_weights(self.tables, self.objective.l1, 5 * len(self.lists.ids) // 4 + 2 * self.tables.labels)
        self.short_lists = thinned(self.lists, _LIST_PER_SAMPLE * self.plan.samples, new_stream(self._next_seed(), 0))
        self.unlisted_reads = 0

    def _next_seed(self) -> int:
        return int(self.random.integers(2**63))

    def _dual_objective(self) -> float:
        """The positives' duals, which are half of all, less ½|W|²."""
        weights = self.lists.values
        return float(self.duals.values.sum(dtype=np.float64) - np.square(weights).sum(dtype=np.float64)) / 2

    def _relative_gap(self, dual: float, sample: int) -> float:
        """The gap is a sum over the rows, so a sample of them, searched in full, estimates it without bias."""
        rows = self.random.choice(self.rows, min(sample, len(self.rows)), replace=False)
        _, rivals, _ = self._search(rows, self.lists, self.features.columns, 1)
        gap = sum_gaps(self.features, self.tables, self.duals, rows, rivals.ravel(), self.objective)
        gap = max(gap, 0.0) * len(self.rows) / len(rows)
        return gap / (dual + gap) if gap and dual > 0 else float(gap > 0)
