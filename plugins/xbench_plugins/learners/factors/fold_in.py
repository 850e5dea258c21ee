"""What the learners that see only the label matrix share."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

import xbench
from xbench_plugins.kernels.arrays import Csr, Floats, label_counts, to_kernel
from xbench_plugins.kernels.dense_topk import index_vectors, top_inner_products
from xbench_plugins.kernels.threads import map_ranges
from xbench_plugins.learners.popularity import Popularity


@dataclass
class _FallbackCount:
    """How many queries of one level were ranked by popularity. A level ends when its diagnostics are read."""

    queries: int = 0
    by_popularity: int = 0
    read: bool = False


class FoldInLearner(xbench.Learner):
    """Gives each label a vector, and finds a query's vector from its revealed labels alone.

    A query that reveals no label seen in training carries no signal, and is ranked by popularity.
    """

    accepts_dense = True  # the features are never read, so they need no conversion
    _fallbacks = _FallbackCount(read=True)

    def _fit_label_vectors(self, task: xbench.Task) -> Floats:
        raise NotImplementedError

    def _fold_in(self, revealed: Csr, first: int, block: Floats) -> None:
        """Fill `block`, which starts as zeros, with the vectors of the queries from `first` on."""
        raise NotImplementedError

    def fit(self, task: xbench.Task) -> Self:
        self.popularity_ = Popularity().fit(task)
        self.seen_ = label_counts(task.train.labels) > 0
        self.index_ = index_vectors(self._fit_label_vectors(task))
        self.places_ = np.argsort(self.index_.ids).astype(np.int32)  # each label's position in the index
        self._fallbacks = _FallbackCount()
        return self

    def rank(self, queries: xbench.Rows, k: int) -> xbench.Ranking:
        revealed = self._in_index_order(queries.labels)
        warm = np.flatnonzero(np.diff(revealed.indptr))
        folded = top_inner_products(self._query_vectors(to_kernel(revealed[warm])), self.index_, k, self.n_jobs)
        ranking = self.popularity_.rank(queries, k)
        ranking.labels[warm], ranking.scores[warm] = folded.labels, folded.scores
        if self._fallbacks.read:
            self._fallbacks = _FallbackCount()
        self._fallbacks.queries += len(queries)
        self._fallbacks.by_popularity += len(queries) - len(warm)
        return ranking

    def diagnostics(self) -> dict[str, float | str]:
        counts = self._fallbacks
        counts.read = True
        if not counts.queries:
            return {}
        found: dict[str, float | str] = {"share_ranked_by_popularity": counts.by_popularity / counts.queries}
        if counts.by_popularity == counts.queries:
            found["note"] = "with nothing revealed it has no signal, and falls back on popularity"
        return found

    def _query_vectors(self, revealed: Csr) -> Floats:
        vectors = np.zeros((len(revealed.starts) - 1, self.index_.vectors.shape[1]), np.float32)
        map_ranges(lambda start, stop: self._fold_in(revealed, start, vectors[start:stop]), len(vectors), self.n_jobs)
        return vectors

    def _in_index_order(self, labels: csr_array) -> csr_array:
        """The labels seen in training, renumbered as in the index, which holds the only copy of the vectors."""
        values = self.seen_[labels.indices].astype(np.float32)
        renumbered = csr_array((values, self.places_[labels.indices], labels.indptr.copy()), shape=labels.shape)
        renumbered.eliminate_zeros()
        return renumbered
