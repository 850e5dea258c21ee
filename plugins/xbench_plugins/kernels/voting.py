"""Ranking labels by weighted votes, where a voter is a training row or a known label."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

import xbench
from xbench_plugins.kernels.arrays import Doubles, label_counts, to_kernel
from xbench_plugins.kernels.sparse_topk import top_products


def rank_by_votes(
    weights: sparse.csr_array, votes: sparse.csr_array, shares: Doubles, k: int, threads: int
) -> xbench.Ranking:
    """Rank the columns of `weights @ votes`. A row that gets no votes is ranked by `shares`."""
    voted = top_products(to_kernel(weights), to_kernel(votes), k, threads)
    popular = xbench.Ranking.from_scores(shares[None], k)
    no_votes = voted.labels[:, :1] < 0
    return xbench.Ranking(
        np.where(no_votes, popular.labels, voted.labels), np.where(no_votes, popular.scores, voted.scores)
    )


def label_shares(labels: sparse.csr_array) -> Doubles:
    """The share of the rows that have each label."""
    return label_counts(labels) / labels.shape[0]


def inverse_frequencies(matrix: sparse.csr_array) -> Doubles:
    """Each column's IDF, 1 + ln((1 + N) / (1 + n)), where it is stored in n of N rows."""
    return 1 + np.log((1 + matrix.shape[0]) / (1 + label_counts(matrix)))


def scale_columns(matrix: sparse.csr_array, factors: NDArray[np.floating]) -> sparse.csr_array:
    values = (matrix.data * factors[matrix.indices]).astype(np.float32)
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
