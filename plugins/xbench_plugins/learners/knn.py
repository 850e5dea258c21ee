"""The baseline that copies labels from similar rows."""

from typing import Annotated, Self

import numpy as np
from annotated_types import Ge, Le
from scipy import sparse

import xbench
from xbench_plugins.kernels.arrays import scale_rows, unit_rows
from xbench_plugins.kernels.pruning import pruned_product
from xbench_plugins.kernels.voting import inverse_frequencies, label_shares, rank_by_votes, scale_columns


class NearestNeighbours(xbench.Learner):
    """Ranks the labels of the nearest training rows, by the cosine of features and known labels together.

    A row's vector joins its features, at unit length, to its IDF-weighted known labels, at length `label_weight`.
    A label's score is the weighted share of the neighbours that have it. The search is exact, so
    its cost for each query grows with the training rows. A query that resembles no row is ranked by popularity.
    """

    neighbours: Annotated[int, Ge(1), Le(10_000), xbench.Tune(5, 200, log=True)] = 50
    """The number of training rows that vote."""
    power: Annotated[float, Ge(0), Le(50), xbench.Tune(0.0, 8.0)] = 3.0
    """A neighbour's weight is its cosine to this power; 0 gives equal weights."""
    label_weight: Annotated[float, Ge(0), Le(1000), xbench.Tune(0.0, 2.0)] = 0.5
    """The weight of the known labels relative to the features; 0 ignores them."""

    def fit(self, task: xbench.Task) -> Self:
        self.labels_ = task.train.labels
        self.shares_ = label_shares(self.labels_)
        self.idf_ = inverse_frequencies(self.labels_)
        self.columns_ = self._vectors(task.train).T.tocsr()
        return self

    def rank(self, queries: xbench.Rows, k: int) -> xbench.Ranking:
        cosines = pruned_product(self._vectors(queries), self.columns_, self.neighbours, self.n_jobs)
        return rank_by_votes(self._weights(cosines), self.labels_, self.shares_, k, self.n_jobs)

    def _vectors(self, rows: xbench.Rows) -> sparse.csr_array:
        known = self.label_weight * unit_rows(scale_columns(rows.labels, self.idf_))
        return unit_rows(sparse.hstack([unit_rows(rows.features), known], format="csr"))

    def _weights(self, cosines: sparse.csr_array) -> sparse.csr_array:
        """Weights that sum to 1 in each row. A row whose cosine is not positive is not a neighbour."""
        cosines.data[cosines.data < 0] = 0
        cosines.eliminate_zeros()
        # Relative to the nearest, or a high power of a small cosine would round to zero.
        nearest = cosines.max(axis=1).toarray().ravel()
        weights = scale_rows(cosines, 1 / np.maximum(nearest, 1e-30))
        weights.data **= self.power
        return scale_rows(weights, 1 / np.maximum(weights.sum(axis=1), 1e-30))
