"""A shallow probabilistic label tree, after Parabel (Prabhu and others 2018) and Bonsai (Khandagale and others 2020).

Nodes are numbered level by level from the root, 0, so siblings are consecutive. The last nodes are the labels.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

import xbench
from xbench_plugins.kernels.arrays import Csr, Floats, Ids, Offsets, to_kernel, with_bias
from xbench_plugins.kernels.jit import kernel
from xbench_plugins.kernels.randomness import new_stream
from xbench_plugins.kernels.threads import map_threads
from xbench_plugins.kernels.topk import offer, padded, sort_best_first
from xbench_plugins.learners.warmtree.clustering import bisect, even_bounds
from xbench_plugins.learners.warmtree.node_classifiers import fit_siblings

_LEAF_LABELS = 128
_SPLITS_PER_LEVEL = 5
_PASSES = 5
_SMALLEST_WEIGHT = 0.05
# The slope of the sigmoid that turns a margin into a probability: close to Parabel's exp(-loss), but never flat.
_SLOPE = 4.0


class Shape(NamedTuple):
    first_child: Offsets
    """The children of inner node n are those from `first_child[n]` to `first_child[n + 1]`."""
    labels: Ids
    """The label of each node after the inner ones."""


class LabelTree(NamedTuple):
    shape: Shape
    weights: sparse.csr_array
    """Features, and a bias, × nodes: the classifiers that say whether a row that reached the parent goes on here."""

    def search(self, rows: sparse.csr_array, beam: int, k: int) -> xbench.Ranking:
        """The k likeliest labels that a beam search finds, with the logarithms of their probabilities."""
        places, scores = padded(rows.shape[0], k)
        _beam_search(to_kernel(with_bias(rows)), to_kernel(self.weights), self.shape.first_child, beam, places, scores)
        return xbench.Ranking(np.append(self.shape.labels, np.int32(-1))[places], scores)


def grow_shape(profiles: sparse.csr_array, labels: Ids, random: np.random.Generator) -> Shape:
    """A balanced tree over some labels, in which those with similar profiles share a parent."""
    splits = math.ceil(math.log2(max(len(labels) / _LEAF_LABELS, 1)))
    levels = math.ceil(splits / _SPLITS_PER_LEVEL)
    widths = [1, *(2 ** (splits * level // levels) for level in range(1, levels + 1)), len(labels)]
    children = [np.diff(even_bounds(widths[level + 1], widths[level])) for level in range(levels + 1)]
    return Shape(np.cumsum(np.concatenate([[1], *children])), labels[bisect(profiles[labels], splits, random)])


def fit_tree(
    shape: Shape, rows: sparse.csr_array, targets: sparse.csr_array, cost: float, seed: int, threads: int
) -> LabelTree:
    """Train each node's children on the rows that have a target under the node."""
    rows, reached = with_bias(rows), _rows_under_nodes(shape, targets)

    def fit_children(node: int) -> sparse.csr_array:
        members = reached.indices[reached.indptr[node] : reached.indptr[node + 1]]
        under = reached[shape.first_child[node] : shape.first_child[node + 1]]
        signs = np.full((len(members), under.shape[0]), -1, np.int8)
        signs[np.searchsorted(members, under.indices), under.tocoo().row] = 1
        own, used = _without_empty_columns(rows[members])
        weights = fit_siblings(to_kernel(own), signs, cost, _PASSES, new_stream(seed, node))
        feature, child = np.divmod(np.flatnonzero(np.abs(weights) >= _SMALLEST_WEIGHT), weights.shape[1])
        places = (child.astype(np.int32), used[feature])
        return sparse.csr_array((weights[feature, child], places), shape=(under.shape[0], rows.shape[1]))

    root = sparse.csr_array((1, rows.shape[1]), dtype=np.float32)
    by_node = [root, *map_threads(fit_children, range(len(shape.first_child) - 1), threads)]
    return LabelTree(shape, sparse.vstack(by_node, format="csr").T.tocsr())


def _rows_under_nodes(shape: Shape, targets: sparse.csr_array) -> sparse.csr_array:
    """Nodes × rows, with an entry where the row has a target at the node or below it."""
    inner, nodes = len(shape.first_child) - 1, shape.first_child[-1]
    parent = np.repeat(np.arange(-1, inner), np.diff(shape.first_child, prepend=0))
    path = [np.arange(inner, nodes)]
    while path[-1].any():
        path.append(parent[path[-1]])
    places = (np.concatenate(path), np.tile(shape.labels, len(path)))
    ancestry = sparse.csr_array((np.ones(len(places[0]), np.float32), places), shape=(nodes, targets.shape[1]))
    return (ancestry @ targets.T).sorted_indices()


def _without_empty_columns(matrix: sparse.csr_array) -> tuple[sparse.csr_array, Ids]:
    """The narrower matrix, and the columns that it keeps. The cost follows the entries, not the width."""
    places, numbers = np.arange(matrix.nnz, dtype=np.int32), np.empty(matrix.shape[1], np.int32)
    numbers[matrix.indices] = places  # one entry of each column wins
    used = np.sort(matrix.indices[numbers[matrix.indices] == places])
    numbers[used] = places[: len(used)]
    return sparse.csr_array((matrix.data, numbers[matrix.indices], matrix.indptr), (matrix.shape[0], len(used))), used


@kernel
def _beam_search(rows: Csr, weights: Csr, first_child: Offsets, beam: int, places: Ids, scores: Floats) -> None:
    """Fill each row of `places` with positions in the shape's labels."""
    inner = len(first_child) - 1
    margins = np.zeros(weights.columns, np.float32)
    for row in range(len(places)):
        nodes, paths = np.zeros(1, np.int32), np.zeros(1, np.float32)
        at_labels = False
        while not at_labels:
            at_labels = first_child[nodes.max()] >= inner
            best, best_paths = places[row], scores[row]
            if not at_labels:
                best, best_paths = np.full(beam, -1, np.int32), np.full(beam, -np.inf, np.float32)
            for slot, node in enumerate(nodes):
                if node < 0:
                    continue
                first, last = first_child[node], first_child[node + 1]
                _add_margins(rows, row, weights, first, last, margins)
                for child in range(first, last):
                    path = paths[slot] - np.log1p(np.exp(-_SLOPE * margins[child]))
                    offer(best, best_paths, child - inner * at_labels, path)
                    margins[child] = 0
            nodes, paths = best, best_paths
        sort_best_first(places[row], scores[row])


@kernel
def _add_margins(rows: Csr, row: int, weights: Csr, first: int, last: int, margins: Floats) -> None:
    """Add the row's product with the classifier of each node from `first` to `last`."""
    for at in range(rows.starts[row], rows.starts[row + 1]):
        feature, value = rows.ids[at], rows.values[at]
        entry, stop = weights.starts[feature], weights.starts[feature + 1]
        span = stop - entry
        while span > 1:  # a binary search with no branch to mispredict
            half = span >> 1
            entry += half * (weights.ids[np.uint64(entry + half - 1)] < first)
            span -= half
        entry += span > 0 and weights.ids[np.uint64(entry)] < first
        while entry < stop and weights.ids[np.uint64(entry)] < last:
            margins[np.uint32(weights.ids[np.uint64(entry)])] += value * weights.values[np.uint64(entry)]
            entry += 1
