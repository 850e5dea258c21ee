"""Rehearsing the real task on training rows: which to hold out, and which of their labels to show."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from xbench_plugins.kernels.arrays import Ids
from xbench_plugins.kernels.threads import map_ranges
from xbench_plugins.learners.warmtree.search import Index

_FOLDS = 5
_MOST_FOLDS_USED = 3
_KIN = 5
_KIN_COSINE = 0.5
_LARGEST_FAMILY = 64


def held_out_folds(features: sparse.csr_array, wanted: int, random: np.random.Generator, threads: int) -> list[Ids]:
    """Folds of at most a fifth of the rows, enough to hold about `wanted` rows in all.

    Half the families of near-duplicates stay together, and the others are scattered. Real queries may or may not
    have kin among the training rows, so the re-ranker must meet both cases.
    """
    rows = features.shape[0]
    family = families(features, threads)
    keys = np.where(random.random(rows)[family] < 0.5, random.random(rows)[family], random.random(rows))
    size = min(max(rows // _FOLDS, 1), wanted)
    folds = min(round(wanted / size), _MOST_FOLDS_USED, rows - 1)
    order = np.argsort(keys, kind="stable").astype(np.int32)
    return [np.sort(order[fold * size : (fold + 1) * size]) for fold in range(folds)]


def families(features: sparse.csr_array, threads: int) -> Ids:
    """For each row, one row that stands for its family: near-duplicates, joined closest first up to a limit."""
    from scipy.cluster.hierarchy import DisjointSet

    rows, index = features.shape[0], Index.of(features, postings=50)
    found = map_ranges(lambda start, stop: index.nearest(features[start:stop], _KIN + 1), rows, threads, 2048)
    kin, cosines = np.vstack([part.labels for part in found]), np.vstack([part.scores for part in found])
    row, place = np.nonzero(cosines >= _KIN_COSINE)
    closest_first = np.argsort(-cosines[row, place], kind="stable")
    sets = DisjointSet(range(rows))
    for one, other in zip(row[closest_first].tolist(), kin[row, place][closest_first].tolist(), strict=True):
        if sets.subset_size(one) + sets.subset_size(other) <= _LARGEST_FAMILY:
            sets.merge(one, other)
    return np.array([sets[one] for one in range(rows)], np.int32)


def split_labels(
    labels: sparse.csr_array, shares: NDArray[np.floating], random: np.random.Generator
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The shown and the hidden. A row shows its share of its labels, rounded down, so a share below 1 hides one."""
    sizes = np.diff(labels.indptr)
    row = np.repeat(np.arange(len(sizes)), sizes)
    shown = labels.copy()
    shuffled = np.lexsort((random.random(labels.nnz), row))
    shown.data[shuffled] = np.arange(labels.nnz) - labels.indptr[row] < np.floor(shares * sizes)[row]
    shown.eliminate_zeros()
    return shown, labels - shown
