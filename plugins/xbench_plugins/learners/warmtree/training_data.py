"""What the re-ranker learns from: queries whose hidden labels are known, with the evidence on their candidates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from xbench_plugins.kernels.arrays import Ids
from xbench_plugins.kernels.threads import map_ranges
from xbench_plugins.learners.warmtree.candidate_sources import QueryBatch, Source
from xbench_plugins.learners.warmtree.candidates import BLOCK_ROWS, gather
from xbench_plugins.learners.warmtree.fit_sources import neighbour_sources
from xbench_plugins.learners.warmtree.reranker import Examples
from xbench_plugins.learners.warmtree.search import Index, entries
from xbench_plugins.learners.warmtree.views import View, split_labels

_FOLDS = 5
_MAX_FOLDS_USED = 3
_DUPLICATES_PER_ROW = 5
_DUPLICATE_COSINE = 0.5
_LARGEST_GROUP = 64
_CANDIDATES = 100
# A held-out row is queried twice, revealing a share of its labels from each range. Below 0 is a cold start.
_HELD_OUT_REVEAL_RANGES = ((-0.25, 0.5), (0.4, 1.0))
_QUERY_REVEAL_RANGE = (0.6, 1.0)


def held_out_folds(features: sparse.csr_array, wanted: int, random: np.random.Generator, threads: int) -> list[Ids]:
    """Folds of at most a fifth of the rows, enough to hold about `wanted` rows in all.

    Half the groups of near-duplicates stay together, and the others are scattered. Test rows may or may not have
    near-duplicates in the training set, so the re-ranker must see both cases.
    """
    rows = features.shape[0]
    group = near_duplicates(features, threads)
    stays_together = random.random(rows)[group] < 0.5
    keys = np.where(stays_together, random.random(rows)[group], random.random(rows))
    size = min(max(rows // _FOLDS, 1), wanted)
    folds = min(round(wanted / size), _MAX_FOLDS_USED, rows - 1)
    order = np.argsort(keys, kind="stable").astype(np.int32)
    return [np.sort(order[fold * size : (fold + 1) * size]) for fold in range(folds)]


def near_duplicates(features: sparse.csr_array, threads: int) -> Ids:
    """For each row, one row of its group of near-duplicates. Groups are joined closest first, up to a size limit."""
    from scipy.cluster.hierarchy import DisjointSet

    rows, index = features.shape[0], Index.of(features, postings=50)
    found = map_ranges(
        lambda start, stop: index.nearest(features[start:stop], _DUPLICATES_PER_ROW + 1), rows, threads, 2048
    )
    nearest = np.vstack([part.labels for part in found])
    cosines = np.vstack([part.scores for part in found])
    row, place = np.nonzero(cosines >= _DUPLICATE_COSINE)
    closest_first = np.argsort(-cosines[row, place], kind="stable")
    sets = DisjointSet(range(rows))
    for one, other in zip(row[closest_first].tolist(), nearest[row, place][closest_first].tolist(), strict=True):
        if sets.subset_size(one) + sets.subset_size(other) <= _LARGEST_GROUP:
            sets.merge(one, other)
    return np.array([sets[one] for one in range(rows)], np.int32)


@dataclass(frozen=True)
class ExampleBuilder:
    """Hides some labels of some rows, and records the sources' evidence on each candidate."""

    random: np.random.Generator
    threads: int

    def from_held_out(self, sources: list[Source], rows: View, with_peers: bool) -> Iterator[Examples]:
        """Examples from rows that the sources have not seen. They serve as each other's peers."""
        for shares in _HELD_OUT_REVEAL_RANGES:
            queries, hidden = self._hide(rows, shares)
            peers = neighbour_sources(queries, are_peers=True) if with_peers else []
            yield from self._examples(sources + peers, queries, hidden, np.arange(rows.size, dtype=np.int32))

    def from_queries(self, sources: list[Source], queries: View, limit: int) -> list[Examples]:
        """Examples from the queries' revealed labels: the only ones that show how near real queries lie to the rest.

        A label that is truly hidden counts as wrong here. That scales all of a row's probabilities alike, which a
        softmax does not see.
        """
        chosen = self.random.permutation(np.flatnonzero(np.diff(queries.labels.indptr)))[:limit].astype(np.int32)
        return self._examples(sources, *self._hide(queries.take(chosen), _QUERY_REVEAL_RANGE), chosen)

    def _hide(self, rows: View, shares: tuple[float, float]) -> tuple[View, sparse.csr_array]:
        revealed, hidden = split_labels(rows.labels, self.random.uniform(*shares, rows.size), self.random)
        return rows.with_labels(revealed), hidden

    def _examples(
        self, sources: Sequence[Source], queries: View, hidden: sparse.csr_array, peer_ids: Ids
    ) -> list[Examples]:
        def block(start: int, stop: int) -> Examples:
            rows = slice(start, stop)
            found = gather(sources, QueryBatch(queries.take(rows), min(_CANDIDATES, hidden.shape[1]), peer_ids[rows]))
            hits = entries(hidden[rows], found.labels)
            counts = hits.sum(axis=1)
            useful = counts > 0
            # Weight targets by 1/√(positives in the row).
            return Examples(found.evidence[useful], found.prior[useful], hits[useful] / np.sqrt(counts[useful, None]))

        return map_ranges(block, queries.size, self.threads, BLOCK_ROWS)
