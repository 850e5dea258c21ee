"""Spherical k-means on sparse rows of unit length, with a limit on a cluster's size."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from xbench_plugins.kernels.arrays import Csr, Floats, to_kernel
from xbench_plugins.kernels.dense import lengths, multiply
from xbench_plugins.kernels.jit import kernel
from xbench_plugins.kernels.threads import map_ranges

Members = NDArray[np.intp]

_ITERATIONS = 8
_SAMPLED_ROWS_PER_CLUSTER = 1000
# A cluster's cost can grow with the square of its rows, so none may have more than this many times the mean.
_MAX_RELATIVE_SIZE = 2


def cluster_rows(
    rows: csr_array, count: int, random: np.random.Generator, threads: int
) -> tuple[Floats, list[Members]]:
    """The centroids, as the columns of a matrix, and the rows of each. No cluster is empty."""
    if count == 1:
        return _centroids(to_kernel(rows), np.zeros(rows.shape[0], np.intp), 1), [np.arange(rows.shape[0])]
    sample = to_kernel(rows[random.permutation(rows.shape[0])[: count * _SAMPLED_ROWS_PER_CLUSTER]])
    # The means of random groups, unlike single sparse rows, share a feature with nearly every row.
    nearest = np.arange(len(sample.starts) - 1) % count
    for _ in range(_ITERATIONS):
        nearest = multiply(sample, _centroids(sample, nearest, count), threads).argmax(axis=1)
    centroids = _centroids(sample, nearest, count)
    nearest = _assign(rows, centroids, threads)
    used = np.unique(nearest)
    return np.ascontiguousarray(centroids[:, used]), [np.flatnonzero(nearest == cluster) for cluster in used]


def _assign(rows: csr_array, centroids: Floats, threads: int) -> Members:
    """Send each row to its nearest cluster. A full one keeps its nearest rows, and the rest choose again."""
    count = centroids.shape[1]
    capacity = np.full(count, math.ceil(_MAX_RELATIVE_SIZE * rows.shape[0] / count))
    assigned = np.full(rows.shape[0], -1)
    while (assigned < 0).any():
        waiting = np.flatnonzero(assigned < 0)
        choices = np.flatnonzero(capacity)
        nearest, cosines = _nearest_centroids(rows, waiting, np.ascontiguousarray(centroids[:, choices]), threads)
        for place, cluster in enumerate(choices):
            chosen = np.flatnonzero(nearest == place)
            if len(chosen) > capacity[cluster]:
                chosen = chosen[np.argsort(-cosines[chosen], kind="stable")[: capacity[cluster]]]
            assigned[waiting[chosen]] = cluster
            capacity[cluster] -= len(chosen)
    return assigned


def _nearest_centroids(rows: csr_array, which: Members, centroids: Floats, threads: int) -> tuple[Members, Floats]:
    """The nearest centroid of some rows, and their cosines with it."""

    def choose(start: int, stop: int) -> tuple[Members, Floats]:
        cosines = multiply(to_kernel(rows[which[start:stop]]), centroids, 1)
        return cosines.argmax(axis=1), cosines.max(axis=1)

    nearest, cosines = zip(*map_ranges(choose, len(which), threads, 4096), strict=True)
    return np.concatenate(nearest), np.concatenate(cosines)


def _centroids(rows: Csr, nearest: Members, count: int) -> Floats:
    sums = _sum_by_cluster(rows, nearest, count)
    sums /= np.maximum(lengths(sums.T), 1e-30).astype(np.float32)
    return sums


@kernel
def _sum_by_cluster(rows: Csr, nearest: Members, count: int) -> Floats:
    sums = np.zeros((rows.columns, count), np.float32)
    for row, cluster in enumerate(nearest):
        for at in range(rows.starts[row], rows.starts[row + 1]):
            sums[rows.ids[at], cluster] += rows.values[at]
    return sums
