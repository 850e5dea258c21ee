"""The candidate sources. Each proposes labels for a query, and then gives evidence on all sources' proposals.

The evidence on a label is a few numbers of about unit size, none of which depends on the label's identity.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

import xbench
from xbench_plugins.kernels.arrays import Floats, Ids, scale_rows, to_kernel, unit_rows
from xbench_plugins.kernels.pruning import as_matrix
from xbench_plugins.kernels.sparse_topk import top_products
from xbench_plugins.kernels.voting import scale_columns
from xbench_plugins.learners.warmtree.label_tree import LabelTree
from xbench_plugins.learners.warmtree.search import Index, best_first, entries, row_products, tally
from xbench_plugins.learners.warmtree.views import View

_NEIGHBOURS = 80
_LOG_FLOOR = -12.0
_SMOOTHING = 2

Reals = NDArray[np.floating]
Evidence = list[Reals]


class Proposals(NamedTuple):
    labels: Ids
    """Rows × labels, best first, padded with -1."""
    describe: Callable[[Ids], Evidence]
    """Given rows × candidates, the evidence: arrays of that shape, or with one column if it is about the row."""


class QueryBatch(NamedTuple):
    """Some queries, and how many labels to propose for each."""

    view: View
    depth: int
    peer_ids: Ids | None = None
    """Where the queries are among the peers, their row numbers there: a row must not see its own hidden labels."""


class TreeSource(NamedTuple):
    """The probabilities of a label tree that reads one of a view's spaces."""

    tree: LabelTree
    space: str
    beam: int

    def propose(self, batch: QueryBatch) -> Proposals:
        known = batch.view.labels
        found = self.tree.search(batch.view.space(self.space), self.beam, 3 * batch.depth)
        # From 0 for a label that the search missed, to 1 for a certain one.
        levels = as_matrix(xbench.Ranking(found.labels, (1 - found.scores / _LOG_FLOOR).clip(0)), known.shape[1])

        def describe(candidates: Ids) -> Evidence:
            level = entries(levels, candidates)
            return [4 * level, 2 * np.exp(_LOG_FLOOR * (1 - level)), 4 * level.max(axis=1, keepdims=True)]

        return Proposals(found.labels, describe)


class Neighbours(NamedTuple):
    """The labels of the nearest rows in one of a view's spaces."""

    search: Index
    space: str
    labels: sparse.csr_array
    are_peers: bool

    def propose(self, batch: QueryBatch) -> Proposals:
        nearest = self._informative(batch)
        cosines = nearest.scores.clip(0)
        top = cosines[:, :1]
        relative = cosines / (top + 1e-6)
        # The best bandwidth depends on the data, so the re-ranker gets votes with three.
        weightings = (cosines, _shares(relative**2), _shares(relative**5), _shares(np.exp(20 * (cosines - top))))
        by_cosine, *voters = (
            as_matrix(xbench.Ranking(nearest.labels, weights), self.labels.shape[0]) for weights in weightings
        )

        def describe(candidates: Ids) -> Evidence:
            wide, near, nearest = (tally(weights, self.labels, candidates)[0] for weights in voters)
            closest = tally(by_cosine, self.labels, candidates)[1]
            return [
                _log_share(wide),
                _log_share(near),
                3 * np.sqrt(nearest),
                3 * closest,
                3 * top,
                3 * cosines[:, 9:10],
            ]

        return Proposals(_most_voted(voters[0] + voters[2], self.labels, batch.depth), describe)

    def _informative(self, batch: QueryBatch) -> xbench.Ranking:
        """The nearest rows that have a label which the query lacks. So a query never meets itself among its peers."""
        queries, known = batch.view.space(self.space), batch.view.labels
        rows = self.search.shortlist(queries, _NEIGHBOURS * 5 // 4)
        cosines = row_products(queries, self.search.items, rows)
        useful = (cosines > 0) & (row_products(known, self.labels, rows) < np.diff(self.labels.indptr)[rows])
        if self.are_peers and batch.peer_ids is not None:
            useful &= rows != batch.peer_ids[:, None]
        return best_first(np.where(useful, rows, -1), cosines, _NEIGHBOURS)


class Partners(NamedTuple):
    """The labels that co-occur with a query's cues, which are either its known labels or its features."""

    together: sparse.csr_array
    """Cues × labels: the number of rows that have both, for each cue's most frequent labels."""
    cue_counts: Floats
    label_counts: Floats
    from_known: bool

    def propose(self, batch: QueryBatch) -> Proposals:
        # Squared, the features of a row at unit length sum to 1.
        cues = batch.view.labels if self.from_known else batch.view.features.power(2)
        size = np.diff(cues.indptr)[:, None].astype(np.float32)
        averaged = scale_rows(cues, 1 / np.maximum(cues.sum(axis=1), 1))
        by_share = scale_columns(averaged, 1 / (self.cue_counts + _SMOOTHING))
        by_root = scale_columns(averaged, (self.cue_counts + _SMOOTHING) ** -0.5)
        each = scale_columns(cues.sign(), 1 / (self.cue_counts + _SMOOTHING))

        def describe(candidates: Ids) -> Evidence:
            mean_share = tally(by_share, self.together, candidates)[0]
            top_share = tally(each, self.together, candidates)[1]
            own = np.sqrt(self.label_counts[candidates] + _SMOOTHING)
            mean_cosine, top_cosine = np.divide(tally(by_root, self.together, candidates), own)
            ratios = (mean_share, top_share, mean_cosine, size * top_cosine)
            return [_log_share(mean_share), *(3 * np.sqrt(ratio) for ratio in ratios), np.log1p(size), np.sign(size)]

        return Proposals(_most_voted(by_share, self.together, batch.depth), describe)


class Profiles(NamedTuple):
    """The labels whose vectors, such as their centroids or their own features, have a high cosine with the query."""

    search: Index
    from_known: bool
    """Whether the query is the sum of its known labels' profiles, in place of its features."""

    def propose(self, batch: QueryBatch) -> Proposals:
        view, profiles = batch.view, self.search.items
        queries = unit_rows(view.space("labels") @ profiles) if self.from_known else view.features

        def describe(candidates: Ids) -> Evidence:
            cosines = row_products(queries, profiles, candidates)
            return [5 * cosines, 2 * cosines.clip(0) / (cosines.max(axis=1, keepdims=True).clip(0) + 0.01)]

        return Proposals(self.search.nearest(queries, batch.depth // 2 + 1).labels, describe)


class Frequencies(NamedTuple):
    """How common each label is. It also fills the list where the other sources have few proposals."""

    counts: Floats
    commonest: Ids
    peers: sparse.csr_array | None
    """The labels that were counted, if they are the peers'."""

    def propose(self, batch: QueryBatch) -> Proposals:
        def describe(candidates: Ids) -> Evidence:
            counts = self.counts[candidates]
            if self.peers is not None and batch.peer_ids is not None:
                counts = counts - entries(self.peers[batch.peer_ids], candidates)
            return [np.log1p(counts) / 2, 2 / (1 + counts)]

        return Proposals(np.tile(self.commonest[: 2 * batch.depth], (batch.view.size, 1)), describe)


Source = TreeSource | Neighbours | Partners | Profiles | Frequencies


def _most_voted(voters: sparse.csr_array, votes: sparse.csr_array, count: int) -> Ids:
    return top_products(to_kernel(voters), to_kernel(votes), count, 1).labels


def _shares(weights: Floats) -> Floats:
    return weights / (weights.sum(axis=1, keepdims=True) + 1e-6)


def _log_share(shares: Floats) -> Reals:
    """A scale on which one vote in a hundred still shows."""
    return np.log1p(300 * shares) / 2
