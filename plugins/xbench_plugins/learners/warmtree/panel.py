"""Building the sources from the training rows, and from the other queries."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from xbench_plugins.kernels.arrays import label_counts, unit_rows
from xbench_plugins.kernels.pruning import largest_entries, pruned_product
from xbench_plugins.learners.warmtree.label_tree import fit_tree, grow_shape
from xbench_plugins.learners.warmtree.rehearsal import split_labels
from xbench_plugins.learners.warmtree.search import Index
from xbench_plugins.learners.warmtree.sources import Frequencies, Neighbours, Partners, Profiles, Source, TreeSource
from xbench_plugins.learners.warmtree.views import Scaling, View

_PARTNERS = 200
_PROFILE_ENTRIES = 300
_CLUSTERING_ENTRIES = 100
_WARM_COPIES = 2


class TreeSettings(NamedTuple):
    cost: float
    beam: int


def row_sources(train: View, settings: TreeSettings, random: np.random.Generator, threads: int) -> list[Source]:
    """All that is learnt from labelled rows."""
    labels = train.labels
    counts = label_counts(labels).astype(np.float32)
    sources: list[Source] = [
        *neighbour_sources(train, are_peers=False),
        Partners(pruned_product(labels.T, labels, _PARTNERS, threads), counts),
    ]
    centroids = _centroids(labels, train.features, threads)
    if train.features.shape[1]:
        sources += [
            Profiles(Index.of(centroids), from_known=False),
            _cold_tree(train, centroids, settings, random, threads),
        ]
    return [*sources, _warm_tree(train, settings, random, threads)]


def neighbour_sources(rows: View, are_peers: bool) -> list[Source]:
    spaces = ("features", "joint", "labels") if rows.features.shape[1] else ("labels",)
    counts = label_counts(rows.labels).astype(np.float32)
    commonest = np.argsort(-counts, kind="stable").astype(np.int32)
    return [
        *(Neighbours(Index.of(rows.space(space)), space, rows.labels, are_peers) for space in spaces),
        Frequencies(counts, commonest, rows.labels if are_peers else None),
    ]


def label_sources(features: sparse.csr_array | None, scaling: Scaling) -> list[Source]:
    """What the labels' own features give. They can propose labels that no training row has."""
    if features is None or not features.shape[1]:
        return []
    # With as many columns as the rows, they may be the same columns. If not, the re-ranker finds them useless.
    comparable = features.shape[1] == len(scaling.factors)
    index = Index.of(unit_rows(largest_entries(scaling.scaled(features) if comparable else features, _PROFILE_ENTRIES)))
    return [Profiles(index, from_known) for from_known in ((True, False) if comparable else (True,))]


def _cold_tree(
    train: View, centroids: sparse.csr_array, settings: TreeSettings, random: np.random.Generator, threads: int
) -> TreeSource:
    return _tree("features", centroids, train.features, train.labels, settings, random, threads)


def _warm_tree(train: View, settings: TreeSettings, random: np.random.Generator, threads: int) -> TreeSource:
    """A tree that finds the rest of a row's labels from its features and a random part of them."""
    rows = train.labels.shape[0]
    copies = train.take(np.tile(np.arange(rows, dtype=np.int32), _WARM_COPIES))
    shares = (np.arange(_WARM_COPIES).repeat(rows) + random.random(_WARM_COPIES * rows)) / _WARM_COPIES
    shown, hidden = split_labels(copies.labels, shares, random)
    centroids = _centroids(train.labels, train.space("joint"), threads)
    settings = settings._replace(cost=settings.cost / _WARM_COPIES)
    return _tree("joint", centroids, copies.showing(shown).space("joint"), hidden, settings, random, threads)


def _tree(
    space: str,
    centroids: sparse.csr_array,
    rows: sparse.csr_array,
    targets: sparse.csr_array,
    settings: TreeSettings,
    random: np.random.Generator,
    threads: int,
) -> TreeSource:
    seen = np.flatnonzero(label_counts(targets)).astype(np.int32)
    shape = grow_shape(unit_rows(largest_entries(centroids, _CLUSTERING_ENTRIES)), seen, random)
    tree = fit_tree(shape, rows, targets, settings.cost, int(random.integers(2**31)), threads)
    return TreeSource(tree, space, settings.beam)


def _centroids(labels: sparse.csr_array, rows: sparse.csr_array, threads: int) -> sparse.csr_array:
    blocks = (labels.T.tocsr()[start : start + 4096] for start in range(0, labels.shape[1], 4096))
    return unit_rows(sparse.vstack([largest_entries(block @ rows, _PROFILE_ENTRIES) for block in blocks], format="csr"))
