"""The candidate sources. Each proposes labels for a query, and then gives evidence on all sources' proposals.

The evidence on a label is a few numbers of about unit size, none of which depends on the label's identity. A saved
network has weights for each of them, so a source's evidence must never change: add a new source instead.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

import xbench
from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.csr import largest_products, row_sizes, take_rows, unit_length, with_values
from xbench_plugins.kernels.topk import padded
from xbench_plugins.learners.label_tree.tree import Tree, beam_search
from xbench_plugins.learners.warmtree.cells import byte_cosines
from xbench_plugins.learners.warmtree.encoder import Encoder
from xbench_plugins.learners.warmtree.search import Index
from xbench_plugins.learners.warmtree.views import View
from xbench_plugins.learners.warmtree.votes import (
    as_rows,
    best_first,
    drop_rows_with_no_new_label,
    entries,
    most_voted,
    tally,
)

_NEIGHBOURS = 80
_LOG_FLOOR = -12.0
_SMOOTHING = 2
# The candidates with the best pooled ranks stand in for known labels, with these weights.
_LEADER_WEIGHTS = np.array([0.4, 0.2, 0.12, 0.09, 0.07, 0.05, 0.04, 0.03], np.float32)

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
    widening: int = 1
    """How many times wider than usual to search, for a deep ranking."""


class Source(Protocol):
    def propose(self, batch: QueryBatch) -> Proposals: ...


@xbench.stored_as("warmtree.TreeSource")
class TreeSource(NamedTuple):
    """The probabilities of a label tree that reads one of a view's spaces."""

    tree: Tree
    space: str
    beam: int
    reach: int = 3
    """How many labels it scores, as a multiple of the number of candidates."""
    only_warm: bool = False
    """Whether it leaves out the queries with no known label, which another tree serves as well."""

    def propose(self, batch: QueryBatch) -> Proposals:
        view, width = batch.view, self.reach * batch.depth
        labels, scores = padded(view.size, width)
        asked = np.flatnonzero(row_sizes(view.labels)) if self.only_warm else np.arange(view.size)
        if len(asked):
            queries, found = view.space(self.space), padded(len(asked), width)
            queries = take_rows(queries, asked) if len(asked) < view.size else queries
            beam_search(self.tree, queries, self.beam * batch.widening, *found)
            labels[asked], scores[asked] = found
        # From 0 for a label that the search missed, to 1 for a certain one.
        levels = as_rows(labels, np.maximum(1 - scores / _LOG_FLOOR, 0), view.labels.columns)

        def describe(candidates: Ids) -> Evidence:
            level = entries(levels, candidates)
            return [4 * level, 2 * np.exp(_LOG_FLOOR * (1 - level)), 4 * level.max(axis=1, keepdims=True)]

        return Proposals(labels, describe)


@xbench.stored_as("warmtree.Neighbours")
class Neighbours(NamedTuple):
    """The labels of the nearest rows in one of a view's spaces."""

    search: Index
    space: str
    labels: Csr
    are_peers: bool

    def propose(self, batch: QueryBatch) -> Proposals:
        rows, cosines = self._informative(batch)
        cosines = np.maximum(cosines, 0)
        top = cosines[:, :1]
        relative = cosines / (top + 1e-6)
        squared = relative * relative
        # The best bandwidth depends on the data, so the re-ranker gets votes with three.
        kernels = np.array([squared, squared * squared * relative, np.exp(20 * (cosines - top))])
        shares = kernels / (kernels.sum(axis=2, keepdims=True) + 1e-6)
        voters = as_rows(rows, shares[0] + shares[2], len(self.labels.starts) - 1)
        weights = np.concatenate([shares, cosines[None]]).reshape(4, -1).compress(rows.ravel() >= 0, axis=1)

        def describe(candidates: Ids) -> Evidence:
            (wide, near, nearest, _), (*_, closest) = tally(voters, weights, self.labels, candidates)
            return [
                log_share(wide),
                log_share(near),
                3 * np.sqrt(nearest),
                3 * closest,
                3 * top,
                3 * cosines[:, 9:10],
            ]

        return Proposals(most_voted(voters, self.labels, batch.depth), describe)

    def _informative(self, batch: QueryBatch) -> tuple[Ids, Floats]:
        """The nearest rows that have a label which the query lacks. So a query never meets itself among its peers."""
        queries, known = batch.view.space(self.space), batch.view.labels
        rows = self.search.shortlist(queries, _NEIGHBOURS * 5 // 4)
        drop_rows_with_no_new_label(rows, self.labels, known)
        if self.are_peers and batch.peer_ids is not None:
            rows[rows == batch.peer_ids[:, None]] = -1
        cosines = self.search.products(queries, rows)
        rows[cosines <= 0] = -1
        return best_first(rows, cosines, _NEIGHBOURS)


@xbench.stored_as("warmtree.Partners")
class Partners(NamedTuple):
    """The labels that co-occur with a query's cues, which are either its known labels or its features."""

    together: Csr
    """Cues × labels: the number of rows that have both, for each cue's most frequent labels."""
    cue_counts: Floats
    label_counts: Floats
    from_known: bool
    space: str = "features"
    with_leaders: bool = False
    """Whether to add evidence on how a label goes with the leading candidates, which a cold start has too."""

    def propose(self, batch: QueryBatch) -> Proposals:
        cues = batch.view.labels if self.from_known else batch.view.space(self.space)
        size = row_sizes(cues)[:, None].astype(np.float32)
        averaged = unit_length(cues).values ** 2  # a row's weights sum to 1
        inverse = 1 / (self.cue_counts[cues.ids] + _SMOOTHING)
        weights = np.array([averaged * inverse, (cues.values != 0) * inverse, averaged * np.sqrt(inverse)])

        def describe(candidates: Ids) -> Evidence:
            (mean_share, _, by_root), (_, top_share, top_by_root) = tally(cues, weights, self.together, candidates)
            own = np.sqrt(self.label_counts[candidates] + _SMOOTHING)
            ratios = (mean_share, top_share, by_root / own, size * top_by_root / own)
            found = [log_share(mean_share), *(3 * np.sqrt(ratio) for ratio in ratios), np.log1p(size), np.sign(size)]
            return found + self._beside_leaders(candidates, own) if self.with_leaders else found

        return Proposals(most_voted(with_values(cues, weights[0]), self.together, batch.depth), describe)

    def _beside_leaders(self, candidates: Ids, own: Floats) -> Evidence:
        first = candidates[:, : len(_LEADER_WEIGHTS)]
        leaders = as_rows(first, np.broadcast_to(_LEADER_WEIGHTS[: first.shape[1]], first.shape), len(self.cue_counts))
        inverse = 1 / (self.cue_counts[leaders.ids] + _SMOOTHING)
        weights = leaders.values * np.array([inverse, np.sqrt(inverse)])
        (mean_share, by_root), (top_share, _) = tally(leaders, weights, self.together, candidates)
        return [log_share(mean_share), 4 * np.sqrt(top_share), 4 * np.sqrt(by_root / own)]


@xbench.stored_as("warmtree.Profiles")
class Profiles(NamedTuple):
    """The labels whose vectors, such as their centroids or their own features, have a high cosine with the query."""

    search: Index
    from_known: bool
    """Whether the query is the sum of its known labels' vectors, in place of its own in `space`."""
    space: str = "features"
    max_entries: int = 2**31
    """The most entries that such a sum keeps."""

    def propose(self, batch: QueryBatch) -> Proposals:
        queries = self._sum_of_known(batch.view) if self.from_known else batch.view.space(self.space)

        def describe(candidates: Ids) -> Evidence:
            cosines = self.search.products(queries, candidates)
            positive = np.maximum(cosines, 0)
            return [5 * cosines, 2 * positive / (positive.max(axis=1, keepdims=True) + 0.01)]

        count = batch.depth // 2 + 1
        labels = self.search.shortlist(queries, count)
        return Proposals(best_first(labels, self.search.products(queries, labels), count)[0], describe)

    def _sum_of_known(self, view: View) -> Csr:
        starts, known, weights, _ = view.space("labels")
        by_entry = Csr(starts, np.arange(len(known), dtype=np.int32), weights, len(known))
        return unit_length(largest_products(by_entry, self.search.rows(known), self.max_entries))


@xbench.stored_as("warmtree.Similarities")
class Similarities(NamedTuple):
    """The dual encoder's cosine between the query and each candidate. It proposes none of its own."""

    encoder: Encoder
    space: str = "text"
    with_leaders: bool = False
    """Whether to add the cosines with the leading candidates."""

    def propose(self, batch: QueryBatch) -> Proposals:
        vectors = self.encoder.encode(batch.view.space(self.space))

        def describe(candidates: Ids) -> Evidence:
            cosines = self.encoder.cosines(vectors, candidates)
            found = [5 * cosines, 8 * (cosines.max(axis=1, keepdims=True) - cosines)]
            return found + self._beside_leaders(candidates) if self.with_leaders else found

        return Proposals(np.empty((len(vectors), 0), np.int32), describe)

    def _beside_leaders(self, candidates: Ids) -> Evidence:
        """Labels that mean nearly the same may come together, or compete for one place."""
        vectors, weights = self.encoder.labels, _LEADER_WEIGHTS[: candidates.shape[1]]
        leaders = candidates[:, : len(weights)]
        cosines = byte_cosines(vectors[leaders.ravel()], vectors, candidates.repeat(len(weights), axis=0))
        is_other = (leaders[..., None] >= 0) & (leaders[..., None] != candidates[:, None])
        cosines = cosines.reshape(is_other.shape) * is_other
        close = cosines * cosines * cosines.clip(0)
        return [5 * (weights @ cosines), 5 * np.sqrt(weights @ close), 3 * cosines.max(axis=1)]


@xbench.stored_as("warmtree.Frequencies")
class Frequencies(NamedTuple):
    """How common each label is. It also fills the list where the other sources have few proposals."""

    counts: Floats
    commonest: Ids
    peers: Csr | None
    """The labels that were counted, if they are the peers'."""

    def propose(self, batch: QueryBatch) -> Proposals:
        def describe(candidates: Ids) -> Evidence:
            counts = self.counts[candidates]
            if self.peers is not None and batch.peer_ids is not None:
                counts = counts - entries(take_rows(self.peers, batch.peer_ids), candidates)
            return [np.log1p(counts) / 2, 2 / (1 + counts)]

        return Proposals(self.commonest[None, : 2 * batch.depth].repeat(batch.view.size, axis=0), describe)


def log_share(shares: Floats) -> Reals:
    """A scale on which one vote in a hundred still shows."""
    return np.log1p(300 * shares) / 2
