"""Building the sources: from the training rows, from the labels' own features, and from the other queries."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from xbench_plugins.kernels.arrays import Floats, label_counts, unit_rows
from xbench_plugins.kernels.pruning import largest_entries, pruned_product
from xbench_plugins.kernels.threads import map_ranges
from xbench_plugins.learners.warmtree.candidate_sources import (
    Frequencies,
    Neighbours,
    Partners,
    Profiles,
    Source,
    TreeSource,
)
from xbench_plugins.learners.warmtree.label_tree import fit_tree, grow_shape
from xbench_plugins.learners.warmtree.search import Index
from xbench_plugins.learners.warmtree.views import Scaling, View, split_labels

_LABEL_PARTNERS, _FEATURE_PARTNERS = 200, 50
_PROFILE_ENTRIES, _CLUSTERING_ENTRIES = 300, 100
_WARM_COPIES = 3


@dataclass(frozen=True)
class SourceTrainer:
    """Learns sources from labelled rows."""

    cost: float
    beam: int
    random: np.random.Generator
    threads: int

    def sources(self, train: View) -> list[Source]:
        found = [*neighbour_sources(train, are_peers=False), self._partners(train, from_known=True)]
        if train.features.shape[1]:
            centroids = self._centroids(train.labels, train.features)
            found += [
                self._partners(train, from_known=False),
                Profiles(Index.of(centroids), from_known=False),
                self._tree(train, "features", train.labels, centroids, self.cost),
            ]
        return [*found, self._warm_tree(train)]

    def _partners(self, train: View, from_known: bool) -> Partners:
        cues, kept = (train.labels, _LABEL_PARTNERS) if from_known else (abs(train.features.sign()), _FEATURE_PARTNERS)
        together = pruned_product(cues.T, train.labels, kept, self.threads)
        return Partners(together, _counts(cues), _counts(train.labels), from_known)

    def _warm_tree(self, train: View) -> TreeSource:
        """A tree that finds the rest of a row's labels from its features and a random part of them."""
        copy, row = np.divmod(np.arange(_WARM_COPIES * train.size, dtype=np.int32), train.size)
        shares = (copy + self.random.random(len(row))) / _WARM_COPIES
        revealed, hidden = split_labels(train.labels[row], shares, self.random)
        centroids = self._centroids(train.labels, train.space("joint"))
        return self._tree(train.take(row).with_labels(revealed), "joint", hidden, centroids, self.cost / _WARM_COPIES)

    def _tree(
        self, rows: View, space: str, targets: sparse.csr_array, centroids: sparse.csr_array, cost: float
    ) -> TreeSource:
        seen = np.flatnonzero(label_counts(targets)).astype(np.int32)
        shape = grow_shape(unit_rows(largest_entries(centroids, _CLUSTERING_ENTRIES)), seen, self.random)
        tree = fit_tree(shape, rows.space(space), targets, cost, int(self.random.integers(2**31)), self.threads)
        return TreeSource(tree, space, self.beam)

    def _centroids(self, labels: sparse.csr_array, rows: sparse.csr_array) -> sparse.csr_array:
        members = labels.T.tocsr()

        def block(start: int, stop: int) -> sparse.csr_array:
            return largest_entries(members[start:stop] @ rows, _PROFILE_ENTRIES)

        return unit_rows(sparse.vstack(map_ranges(block, labels.shape[1], self.threads, 4096), format="csr"))


def neighbour_sources(rows: View, are_peers: bool) -> list[Source]:
    """The sources that copy labels from similar rows: the training rows, or a query's peers with their known labels."""
    spaces = ("features", "joint", "labels") if rows.features.shape[1] else ("labels",)
    counts = _counts(rows.labels)
    commonest = np.argsort(-counts, kind="stable").astype(np.int32)
    return [
        *(Neighbours(Index.of(rows.space(space)), space, rows.labels, are_peers) for space in spaces),
        Frequencies(counts, commonest, rows.labels if are_peers else None),
    ]


def label_sources(features: sparse.csr_array | None, scaling: Scaling) -> list[Source]:
    """The sources that read the labels' own features. They can propose labels that no training row has."""
    if features is None or not features.shape[1]:
        return []
    # With as many columns as the rows, they may be the same columns. If not, the re-ranker finds them useless.
    comparable = features.shape[1] == len(scaling.factors)
    index = Index.of(scaling.scaled(features) if comparable else unit_rows(features))
    return [Profiles(index, from_known) for from_known in ((True, False) if comparable else (True,))]


def _counts(matrix: sparse.csr_array) -> Floats:
    return label_counts(matrix).astype(np.float32)
