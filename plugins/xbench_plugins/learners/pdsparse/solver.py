"""Dual block-coordinate Frank-Wolfe: the passes over the rows, and when they stop.

In the paper's symbols X holds the rows' features, A their duals, V = XᵀA, and W is V soft-thresholded by λ.

Most entries of V are far below λ, and so add nothing to W. The tables leave those out. A pass therefore misses a weight
that only many small changes make, until V is computed again at its end. That does not move the optimum.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

import xbench
from xbench_plugins.kernels.arrays import Csr, Floats, Ids, row_norms, to_kernel, to_scipy
from xbench_plugins.kernels.randomness import new_stream
from xbench_plugins.kernels.threads import map_ranges
from xbench_plugins.kernels.topk import padded
from xbench_plugins.learners.pdsparse.duals import by_label, new_duals, packed
from xbench_plugins.learners.pdsparse.rebuild import large_entries, tables_of
from xbench_plugins.learners.pdsparse.search import sample_long_lists, search
from xbench_plugins.learners.pdsparse.tables import cells_to_reserve, list_weights, sized_tables, with_space
from xbench_plugins.learners.pdsparse.update import Objective, sum_gaps, update_rows

_BATCH_ROWS = 1024
# The gap is estimated from a few rows after each pass, and from more before the passes stop on it.
_GAP_ROWS, _CONFIRMING_ROWS = 256, 4096
# The longest list that a sampled search reads, for each feature that it samples.
_LIST_PER_SAMPLE = 16
# Reading and updating a value of V costs about as much as reading this many weights from a list.
_READ_COST = 4
# The search's copy of W is rebuilt after this many reads of V per cell, which bounds the cost of that.
_READS_PER_LISTING = 2
# Entries of V up to this share of λ are not worth storing.
_FLOOR = 0.5


class SearchSettings(NamedTuple):
    """How to search for the labels that join a row's active set."""

    samples: int
    max_added: int
    seed: int
    threads: int
    min_added: int = 1
    early_listings: int = 1
    """The least number of times that the first pass rebuilds the search's copy of W. It halves with each pass."""


def _penalised(cost: float, l1: float) -> Objective:
    return Objective(cost, np.float32(l1), negative_floor=np.float32(_FLOOR * l1))


class Solver:
    """The state of one fit. Between passes the duals are packed, and `lists` holds exactly W."""

    def __init__(
        self, features: sparse.csr_array, labels: sparse.csr_array, cost: float, l1: float, settings: SearchSettings
    ):
        self.features = to_kernel(features)
        self.settings = settings
        self.l1, self.objective = l1, _penalised(cost, l1)
        self.duals = new_duals(to_kernel(labels))
        self.row_lengths = np.diff(self.features.starts)
        usable = (row_norms(features) > 0) & (self.duals.positives > 0) & (self.duals.positives < labels.shape[1])
        self.rows = np.flatnonzero(usable).astype(np.int32)
        self.random = np.random.default_rng(settings.seed)
        expected_values = int(self.row_lengths @ (self.duals.positives + 2))
        self.reserved = cells_to_reserve(features.shape[1], labels.shape[1], expected_values)
        self.tables = sized_tables(np.zeros(features.shape[1], np.int64), labels.shape[1], self.reserved)
        self.lists = self.sampled_lists = list_weights(self.tables, self.objective.l1, 0)
        # The paper's m, the labels that a search adds. It doubles while searching costs over twice the updates.
        self.added = min(max(round(labels.nnz / labels.shape[0]), settings.min_added), settings.max_added)
        self.passes, self.gap, self.reads_since_listing = 0, 0.0, 0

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

    def change_l1(self, l1: float) -> None:
        """Go on from the same duals, whose constraints do not depend on λ."""
        self.l1, self.objective = l1, _penalised(self.objective.cost, l1)
        self._rebuild_tables()
        self._list_weights()

    def fix_support(self) -> None:
        """From here on, solve for the non-zeros of W alone, without the L1 term."""
        support = self.weights().T.tocsr()
        support.data += np.copysign(self.objective.l1, support.data)
        # In a dense table the other entries could not stay absent.
        self.tables = tables_of([to_kernel(support)], 0, may_be_dense=False)
        self.objective = Objective(self.objective.cost, np.float32(0), fixed_support=True)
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
        self.duals = packed(self.duals, int(self.duals.counts.sum()) + self.added * len(order))
        search_reads, update_reads = 0, 0
        fresh_rows, listed_at = -(-len(order) // max(self.settings.early_listings >> self.passes, 1)), 0
        batch = min(_BATCH_ROWS, fresh_rows)
        for start in range(0, len(order), batch):
            rows = order[start : start + batch]
            if start - listed_at >= fresh_rows or self.reads_since_listing > _READS_PER_LISTING * self.tables.free[0]:
                self._list_weights()
                listed_at = start
            found, _, cost = self._search(rows, self.sampled_lists, self.settings.samples, self.added)
            reads = int(self.row_lengths[rows] @ (self.duals.counts[rows] + self.added))
            self._update(rows, found)
            search_reads += cost
            update_reads += reads
            self.reads_since_listing += reads
        self.duals = packed(self.duals, 0)
        if self.objective.l1:
            self._rebuild_tables()
        self._list_weights()
        if search_reads > 2 * _READ_COST * update_reads:
            self.added = min(2 * self.added, self.settings.max_added)

    def _rebuild_tables(self) -> None:
        """Compute V exactly from the duals, and keep what is near λ or above it."""
        duals, floor = by_label(self.duals, self.tables.labels), self.objective.negative_floor
        del self.tables  # so that the old and the new never take memory together
        blocks = large_entries(duals, self.features, floor, self.settings.threads)
        self.tables = tables_of(blocks, self.reserved)
        # The first pass had to store all that positive labels add, as weights start as sums of such small terms.
        self.objective = self.objective._replace(positive_floor=floor)

    def _search(self, rows: Ids, lists: Csr, samples: int, count: int) -> tuple[Ids, Floats, int]:
        found, best = padded(len(rows), count)
        seed = self._next_seed()

        def work(start: int, stop: int) -> int:
            part, stream = slice(start, stop), new_stream(seed, start)
            return search(self.features, lists, self.duals, rows[part], samples, stream, found[part], best[part])

        return found, best, sum(map_ranges(work, len(rows), self.settings.threads, _BATCH_ROWS // 4))

    def _update(self, rows: Ids, found: Ids) -> None:
        while len(rows):
            done, needed = update_rows(self.features, self.tables, self.duals, rows, found, self.objective)
            rows, found = rows[done:], found[done:]
            if needed:
                self.tables = with_space(self.tables, needed)

    def _list_weights(self) -> None:
        expected_length = 5 * len(self.lists.ids) // 4 + 2 * self.tables.labels
        del self.lists, self.sampled_lists  # as in `_rebuild_tables`
        self.lists = list_weights(self.tables, self.objective.l1, expected_length)
        longest = _LIST_PER_SAMPLE * self.settings.samples
        self.sampled_lists = sample_long_lists(self.lists, longest, new_stream(self._next_seed(), 0))
        self.reads_since_listing = 0

    def _next_seed(self) -> int:
        return int(self.random.integers(2**63))

    def _dual_objective(self) -> float:
        """The sum of the positives' duals, which is half the sum of all |α|, minus ½|W|²."""
        weights = self.lists.values
        return float(self.duals.values.sum(dtype=np.float64) - np.square(weights).sum(dtype=np.float64)) / 2

    def _relative_gap(self, dual: float, sample: int) -> float:
        """The gap is a sum over the rows, so an exact search on a sample of them estimates it without bias."""
        rows = self.random.choice(self.rows, min(sample, len(self.rows)), replace=False)
        _, best_inactive, _ = self._search(rows, self.lists, self.features.columns, 1)
        gap = sum_gaps(self.features, self.tables, self.duals, rows, best_inactive.ravel(), self.objective)
        gap = max(gap, 0.0) * len(self.rows) / len(rows)
        return gap / (dual + gap) if gap and dual > 0 else float(gap > 0)
