"""The source that fits a small model for each query: kernel ridge regression on its nearest training rows.

Plain votes count ten copies of a row ten times, and follow wherever most of the neighbours lie. The regression shares
one weight among the copies, and weighs the rows so that together they resemble the query (Bottou and Vapnik 1992).

The likeness of two rows is the cosine of their vectors in the dual encoder, less a step for each of the query's known
labels that one has and the other lacks. The kernel is exp(decay · (likeness - 1)).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import xbench
from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.csr import keep_largest, row_count, row_sizes
from xbench_plugins.kernels.dense import unit_vectors
from xbench_plugins.kernels.fast_math import exp_minus
from xbench_plugins.kernels.jit import fast_kernel, kernel
from xbench_plugins.kernels.scratch import zeroed_ids
from xbench_plugins.learners.warmtree.candidate_sources import Evidence, Proposals, QueryBatch, log_share
from xbench_plugins.learners.warmtree.cells import UNIT, Bytes, Cells, as_bytes, byte_cosines, product
from xbench_plugins.learners.warmtree.encoder import Encoder
from xbench_plugins.learners.warmtree.votes import as_rows, best_first, drop_rows_with_no_new_label, most_voted, tally

# With its right-hand side, an equation fills six SIMD registers.
_NEIGHBOURS = 47
_BUDGET, _SHORTLIST = 2500, 120
_DECAY, _PENALTY = np.float32(3), np.float32(0.6)
_VOTE_DECAY = 15
# The known labels' part in the search, and the distance of a row that lacks the only one.
_KNOWN_LENGTH, _KNOWN_STEP = 0.5, 0.2
_MASK_BITS = 32

Masks = NDArray[np.uint32]


@xbench.stored_as("warmtree.LocalRidge")
class LocalRidge(NamedTuple):
    encoder: Encoder
    space: str
    cells: Cells
    """The training rows' vectors."""
    labels: Csr
    """The training rows' labels, in the same order."""

    def propose(self, batch: QueryBatch) -> Proposals:
        rows, likeness, ridge = self._neighbours(batch)
        top = likeness[:, :1].clip(-1)
        plain = np.exp(_VOTE_DECAY * (likeness - top))
        plain /= plain.sum(axis=1, keepdims=True).clip(1)
        ridge /= ridge.sum(axis=1, keepdims=True).clip(0.01)
        voters = as_rows(rows, ridge + plain / 4, row_count(self.labels))
        weights = np.array([ridge, plain, likeness]).reshape(3, -1).compress(rows.ravel() >= 0, axis=1)

        def describe(candidates: Ids) -> Evidence:
            (fitted, votes, _), (*_, closest) = tally(voters, weights, self.labels, candidates)
            return [3 * fitted, np.sign(fitted) * log_share(abs(fitted) / 3), log_share(votes), 3 * closest, 3 * top]

        return Proposals(most_voted(voters, self.labels, batch.depth), describe)

    def _neighbours(self, batch: QueryBatch) -> tuple[Ids, Floats, Floats]:
        """Each query's nearest rows that have a label which it lacks, their likeness to it, and their weights."""
        own, known = self.encoder.encode(batch.view.space(self.space)), batch.view.space("labels")
        sought = unit_vectors(own + np.float32(_KNOWN_LENGTH) * self.encoder.encode_labels(known))
        rows = self.cells.nearest(as_bytes(sought), _SHORTLIST, _BUDGET)
        drop_rows_with_no_new_label(rows, self.labels, known)
        known = keep_largest(known, _MASK_BITS)
        lacking = _lacking(rows, self.labels, known, zeroed_ids(known.columns))
        steps = _KNOWN_STEP / np.sqrt(row_sizes(known).clip(1), dtype=np.float32)
        likeness = byte_cosines(as_bytes(own), self.cells.vectors, rows) - steps[:, None] * np.bitwise_count(lacking)
        rows, likeness = best_first(rows, likeness, _NEIGHBOURS)
        lacking = _lacking(rows, self.labels, known, zeroed_ids(known.columns))
        differences = np.bitwise_count(lacking[:, None] ^ lacking[:, :, None])
        return rows, likeness, _ridge_weights(self.cells.vectors, rows, likeness, differences, steps)


@kernel
def _lacking(rows: Ids, labels: Csr, known: Csr, places: Ids) -> Masks:
    """For each of a query's rows, a bit for each known label that it lacks."""
    masks = np.zeros(rows.shape, np.uint32)
    for query in range(len(rows)):
        own = known.ids[known.starts[query] : known.starts[query + 1]]
        for place, label in enumerate(own):
            places[label] = place + 1
        for slot, row in enumerate(rows[query]):
            if row >= 0 and len(own):
                shared = 0
                for at in range(labels.starts[row], labels.starts[row + 1]):
                    shared |= 1 << places[labels.ids[at]]
                masks[query, slot] = (1 << len(own)) - 1 - (shared >> 1)
        for label in own:
            places[label] = 0
    return masks


@fast_kernel
def _ridge_weights(
    vectors: Bytes, rows: Ids, likeness: Floats, differences: NDArray[np.uint8], steps: Floats
) -> Floats:
    """Solve (K + penalty · I) w = k for each query, where K is the kernel among its rows, and k that with the query."""
    weights = np.zeros(rows.shape, np.float32)
    system, pivot = np.zeros((_NEIGHBOURS, _NEIGHBOURS + 1), np.float32), np.empty(_NEIGHBOURS + 1, np.float32)
    for query in range(len(rows)):
        count = 0
        while count < _NEIGHBOURS and rows[query, count] >= 0:
            for other in range(count + 1):
                cosine = product(vectors, rows[query, count], vectors, rows[query, other]) / np.float32(UNIT**2)
                distance = 1 - cosine + steps[query] * differences[query, count, other]
                system[count, other] = system[other, count] = distance
            # Measured from the nearest row, as only the weights' ratios matter.
            system[count, -1] = likeness[query, 0] - likeness[query, count]
            count += 1
        for row in range(count):
            for column in range(_NEIGHBOURS + 1):
                system[row, column] = exp_minus(_DECAY * system[row, column])
            system[row, row] += _PENALTY
        # Gauss-Jordan elimination, which a positive definite matrix allows without a search for pivots.
        for row in range(count):
            scale = 1 / system[row, row]
            for column in range(_NEIGHBOURS + 1):
                pivot[column] = np.float32(scale) * system[row, column]
            for other in range(count):
                factor = system[other, row] - np.float32(other == row)
                for column in range(_NEIGHBOURS + 1):
                    system[other, column] -= factor * pivot[column]
        for row in range(count):
            weights[query, row] = system[row, -1]
    return weights
