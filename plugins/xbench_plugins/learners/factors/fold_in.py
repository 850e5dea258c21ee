"""What the factorisations of the label matrix share."""

import numpy as np
from scipy.sparse import csr_array

import xbench
from xbench_plugins.kernels.arrays import Csr, Floats, to_kernel
from xbench_plugins.kernels.dense_topk import index_vectors, top_inner_products
from xbench_plugins.kernels.threads import map_ranges
from xbench_plugins.learners.labels_only import LabelsOnlyLearner


class FoldInLearner(LabelsOnlyLearner):
    """Gives each label a vector, and finds a query's vector from its revealed labels alone."""

    def _fit_label_vectors(self, task: xbench.Task) -> Floats:
        raise NotImplementedError

    def _fold_in(self, revealed: Csr, first: int, block: Floats) -> None:
        """Fill `block`, which starts as zeros, with the vectors of the queries from `first` on."""
        raise NotImplementedError

    def _fit_labels(self, task: xbench.Task) -> None:
        self.index_ = index_vectors(self._fit_label_vectors(task))
        self.places_ = np.argsort(self.index_.ids).astype(np.int32)  # each label's position in the index

    def _rank_revealed(self, revealed: csr_array, k: int) -> xbench.Ranking:
        # The index holds the only copy of the vectors, so the labels are renumbered in its order.
        queries = to_kernel(csr_array((revealed.data, self.places_[revealed.indices], revealed.indptr), revealed.shape))
        vectors = np.zeros((revealed.shape[0], self.index_.vectors.shape[1]), np.float32)
        map_ranges(lambda start, stop: self._fold_in(queries, start, vectors[start:stop]), len(vectors), self.n_jobs)
        return top_inner_products(vectors, self.index_, k, self.n_jobs)
