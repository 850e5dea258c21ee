"""What the re-ranker learns from: queries whose hidden labels are known, with the evidence on their candidates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from xbench_plugins.kernels.arrays import Ids
from xbench_plugins.kernels.threads import map_ranges
from xbench_plugins.learners.warmtree.candidate_sources import Question, Source
from xbench_plugins.learners.warmtree.candidates import BLOCK_ROWS, gather
from xbench_plugins.learners.warmtree.fit_sources import neighbour_sources
from xbench_plugins.learners.warmtree.rehearsal import split_labels
from xbench_plugins.learners.warmtree.reranker import Lessons
from xbench_plugins.learners.warmtree.search import entries
from xbench_plugins.learners.warmtree.views import View

_CANDIDATES = 100
# A held-out row is asked about twice, showing a share of its labels from each range. Below 0 is a cold start.
_SHOWN_BY_HELD_OUT = ((-0.25, 0.5), (0.4, 1.0))
_SHOWN_BY_QUERIES = (0.6, 1.0)


@dataclass(frozen=True)
class Examiner:
    """Hides some labels of some rows, and records what the sources make of the rest."""

    random: np.random.Generator
    threads: int

    def from_held_out(self, sources: list[Source], rows: View, with_peers: bool) -> Iterator[Lessons]:
        """Lessons from rows that the sources have not seen. They stand in for each other's peers."""
        for shares in _SHOWN_BY_HELD_OUT:
            asked, hidden = self._hide(rows, shares)
            peers = neighbour_sources(asked, are_peers=True) if with_peers else []
            yield from self._ask(sources + peers, asked, hidden, np.arange(rows.size, dtype=np.int32))

    def from_queries(self, sources: list[Source], queries: View, most: int) -> list[Lessons]:
        """Lessons from the queries' revealed labels: the only ones that show how near real queries lie to the rest.

        A label that is truly hidden counts as wrong here. That scales all of a row's chances alike, which a softmax
        does not see.
        """
        chosen = self.random.permutation(np.flatnonzero(np.diff(queries.labels.indptr)))[:most].astype(np.int32)
        return self._ask(sources, *self._hide(queries.take(chosen), _SHOWN_BY_QUERIES), chosen)

    def _hide(self, rows: View, shares: tuple[float, float]) -> tuple[View, sparse.csr_array]:
        shown, hidden = split_labels(rows.labels, self.random.uniform(*shares, rows.size), self.random)
        return rows.showing(shown), hidden

    def _ask(self, sources: Sequence[Source], asked: View, hidden: sparse.csr_array, selves: Ids) -> list[Lessons]:
        def block(start: int, stop: int) -> Lessons:
            rows = slice(start, stop)
            found = gather(sources, Question(asked.take(rows), min(_CANDIDATES, hidden.shape[1]), selves[rows]))
            hits = entries(hidden[rows], found.labels)
            counts = hits.sum(axis=1)
            useful = counts > 0
            # Halfway between a say for each label and a say for each row.
            return Lessons(found.evidence[useful], found.prior[useful], hits[useful] / np.sqrt(counts[useful, None]))

        return map_ranges(block, asked.size, self.threads, BLOCK_ROWS)
