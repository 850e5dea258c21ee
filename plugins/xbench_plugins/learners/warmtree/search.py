"""Finding similar rows at a cost that does not grow with their number, and counting their votes."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

import xbench
from xbench_plugins.kernels.arrays import Csr, Floats, Ids, to_kernel
from xbench_plugins.kernels.jit import fast_kernel, kernel
from xbench_plugins.kernels.pruning import largest_entries
from xbench_plugins.kernels.sparse_topk import top_products

_POSTINGS = 1500
_QUERY_ENTRIES = 100


class Index(NamedTuple):
    """Items, and for each of their columns the items with the largest values in it."""

    items: sparse.csr_array
    postings: sparse.csr_array

    @classmethod
    def of(cls, items: sparse.csr_array, postings: int = _POSTINGS) -> Self:
        return cls(items, largest_entries(items.T, postings))

    def shortlist(self, queries: sparse.csr_array, k: int) -> Ids:
        """The k items with the largest products with each query, as estimated from the postings, padded with -1."""
        return top_products(to_kernel(largest_entries(queries, _QUERY_ENTRIES)), to_kernel(self.postings), k, 1).labels

    def nearest(self, queries: sparse.csr_array, k: int) -> xbench.Ranking:
        """The shortlist, in the order of the exact products."""
        items = self.shortlist(queries, k)
        return best_first(items, row_products(queries, self.items, items), k)


def best_first(ids: Ids, scores: Floats, k: int) -> xbench.Ranking:
    """Each row's k best ids. Padding goes last, and ties to the lower id."""
    order = np.lexsort((ids, np.where(ids < 0, np.inf, -scores)))[:, :k]
    return xbench.Ranking(np.take_along_axis(ids, order, 1), np.take_along_axis(scores, order, 1)).top(k)


def row_products(queries: sparse.csr_array, items: sparse.csr_array, chosen: Ids) -> Floats:
    """The product of each query with each of its chosen items, or 0 under padding."""
    return _products(to_kernel(queries), to_kernel(items), chosen)


def entries(matrix: sparse.csr_array, columns: Ids) -> Floats:
    """`matrix[i, columns[i, r]]`, or 0 under padding."""
    return _entries(to_kernel(matrix), columns)


def tally(voters: sparse.csr_array, votes: sparse.csr_array, labels: Ids) -> tuple[Floats, Floats]:
    """For each row's labels, the sum and the largest of `voters[row, v] * votes[v, label]` over the voters v."""
    return _tally(to_kernel(voters), to_kernel(votes), labels)


@fast_kernel
def _products(queries: Csr, items: Csr, chosen: Ids) -> Floats:
    products = np.zeros(chosen.shape, np.float32)
    query = np.zeros(queries.columns, np.float32)
    for row in range(len(chosen)):
        for at in range(queries.starts[row], queries.starts[row + 1]):
            query[queries.ids[at]] = queries.values[at]
        for slot, item in enumerate(chosen[row]):
            if item >= 0:
                total = np.float32(0)
                for entry in range(np.uint64(items.starts[item]), np.uint64(items.starts[item + 1])):
                    total += items.values[entry] * query[np.uint32(items.ids[entry])]
                products[row, slot] = total
        for at in range(queries.starts[row], queries.starts[row + 1]):
            query[queries.ids[at]] = 0
    return products


@kernel
def _entries(matrix: Csr, columns: Ids) -> Floats:
    found = np.zeros(columns.shape, np.float32)
    dense = np.zeros(matrix.columns + 1, np.float32)  # padding reads the spare last place
    for row in range(len(columns)):
        for at in range(matrix.starts[row], matrix.starts[row + 1]):
            dense[matrix.ids[at]] = matrix.values[at]
        for slot in range(columns.shape[1]):
            found[row, slot] = dense[columns[row, slot]]
        for at in range(matrix.starts[row], matrix.starts[row + 1]):
            dense[matrix.ids[at]] = 0
    return found


@kernel
def _tally(voters: Csr, votes: Csr, labels: Ids) -> tuple[Floats, Floats]:
    # Slot 0 takes the votes for every label that is not among the row's labels.
    sums = np.zeros((len(labels), labels.shape[1] + 1), np.float32)
    largest = np.zeros(sums.shape, np.float32)
    slots = np.zeros(votes.columns + 1, np.uint32)
    for row in range(len(labels)):
        for place in range(labels.shape[1]):
            slots[labels[row, place]] = place + 1
        for at in range(voters.starts[row], voters.starts[row + 1]):
            voter, weight = voters.ids[at], voters.values[at]
            for entry in range(np.uint64(votes.starts[voter]), np.uint64(votes.starts[voter + 1])):
                slot, vote = slots[np.uint32(votes.ids[entry])], weight * votes.values[entry]
                sums[row, slot] += vote
                largest[row, slot] = max(largest[row, slot], vote)
        for place in range(labels.shape[1]):
            slots[labels[row, place]] = 0
    return sums[:, 1:], largest[:, 1:]
