"""What the learners that see only the label matrix share."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

import xbench
from xbench_plugins.kernels.arrays import label_counts
from xbench_plugins.learners.popularity import Popularity


@dataclass
class _FallbackCount:
    """How many queries of one level were ranked by popularity. A level ends when its diagnostics are read."""

    queries: int = 0
    by_popularity: int = 0
    read: bool = False


class LabelsOnlyLearner(xbench.Learner):
    """Ranks a query from its revealed labels alone.

    A query that reveals no label seen in training carries no signal, and is ranked by popularity.
    """

    accepts_dense = True  # the features are never read, so they need no conversion
    _fallbacks = _FallbackCount(read=True)

    def _fit_labels(self, task: xbench.Task) -> None:
        raise NotImplementedError

    def _rank_revealed(self, revealed: csr_array, k: int) -> xbench.Ranking:
        """Rank queries that each reveal at least one label, and only labels seen in training."""
        raise NotImplementedError

    def fit(self, task: xbench.Task) -> Self:
        self.popularity_ = Popularity().fit(task)
        self.seen_ = label_counts(task.train.labels) > 0
        self._fit_labels(task)
        self._fallbacks = _FallbackCount()
        return self

    def rank(self, queries: xbench.Rows, k: int) -> xbench.Ranking:
        revealed = queries.labels.copy()
        revealed.data *= self.seen_[revealed.indices]
        revealed.eliminate_zeros()
        warm = np.flatnonzero(np.diff(revealed.indptr))
        found = self._rank_revealed(revealed[warm], k)
        ranking = self.popularity_.rank(queries, k)
        ranking.labels[warm], ranking.scores[warm] = found.labels, found.scores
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
