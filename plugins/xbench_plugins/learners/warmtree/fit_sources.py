"""Building the sources: from the training rows, from what is known of the labels, and from the other queries.

The re-ranker learns from sources that have not seen some rows, and the model needs sources that have seen them all.
So the sources come in up to two stages. Those that are slow to train go on from the first stage to the second, and
those that only count or index rows are built again.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from xbench_plugins.kernels.arrays import Csr, Ids, to_kernel
from xbench_plugins.kernels.csr import (
    column_sizes,
    keep_largest,
    largest_products,
    row_sizes,
    stack_rows,
    take_rows,
    transpose,
    unit_length,
    with_values,
)
from xbench_plugins.kernels.threads import map_ranges, map_threads
from xbench_plugins.learners.label_tree.clustering import grow_shape
from xbench_plugins.learners.label_tree.training import Solver, fit_stages
from xbench_plugins.learners.label_tree.tree import MAX_CHILDREN, Shape
from xbench_plugins.learners.warmtree.candidate_sources import (
    Frequencies,
    Neighbours,
    Partners,
    Profiles,
    Similarities,
    Source,
    TreeSource,
)
from xbench_plugins.learners.warmtree.cells import Bytes, Cells, as_bytes
from xbench_plugins.learners.warmtree.encoder import Encoder, fit_encoders
from xbench_plugins.learners.warmtree.local_ridge import LocalRidge
from xbench_plugins.learners.warmtree.names import NameFinder, fit_name_matches, name_finders
from xbench_plugins.learners.warmtree.recency import Recency
from xbench_plugins.learners.warmtree.search import Index
from xbench_plugins.learners.warmtree.term_matches import TermMatches
from xbench_plugins.learners.warmtree.text import LabelTexts, TextReader
from xbench_plugins.learners.warmtree.views import Flags, Scaling, View, reveal_some, seen_in_stages

_LABEL_PARTNERS, _FEATURE_PARTNERS = 200, 50
_PROFILE_ENTRIES = 200
_WARM_COPIES = 2
_PASSES, _WARM_PASSES = 3, 2
_THRESHOLD, _TOLERANCE = 0.05, 0.02
_LATE_WEIGHT = 1e-3
# About how many postings a search reads.
_ROW_BUDGET, _LABEL_BUDGET, _DENSE_BUDGET = 4000, 2000, 100_000
# Texts have many more features, so their trees and indexes keep a smaller share.
_TEXT_COST, _TEXT_THRESHOLD, _TEXT_BEAM_SHARE = 3, 0.1, 0.6
_TEXT_LISTED = 24
_LABEL_TERMS_IN_TREE, _LABEL_TERMS = 32, 128

Stages = Sequence[Source]
"""One source, as it stands after each stage."""


@dataclass(frozen=True)
class SourceTrainer:
    """Learns sources from labelled rows."""

    cost: float
    beam: int
    scaling: Scaling
    random: np.random.Generator
    threads: int
    reader: TextReader | None = None
    label_texts: LabelTexts | None = None
    label_features: sparse.csr_array | None = None
    features_repeat_texts: bool = False
    """Whether the rows' features only count the words of their texts, and so say less than the reader's."""

    def stages(self, train: View, is_late: Flags | None = None) -> Iterator[list[Source]]:
        """Yield the sources without the late rows, if there are any, and then with all the rows."""
        trained = [list(sources) for sources in zip(*self._trained(train, is_late), strict=True)]
        if is_late is not None:
            early = np.flatnonzero(~is_late).astype(np.int32)
            yield self._label_sources + trained.pop(0) + self._counted(train.take(early))
        yield self._label_sources + trained.pop() + self._counted(train)

    def neighbours(self, rows: View, are_peers: bool) -> list[Source]:
        """The sources that copy labels from similar rows: the training rows, or a query's peers."""
        spaces = ["labels", "short title"] if self.reader else ["labels"]
        if self._dense:
            spaces += ["features", "joint"]
        elif rows.features.columns:
            spaces += ["short joint"] if self.reader else ["short joint", "features"]

        def in_space(space: str) -> Source:
            budget = _DENSE_BUDGET if self._dense and space in ("features", "joint") else _ROW_BUDGET
            listed = _TEXT_LISTED if self.reader and space.startswith("short") else None
            return Neighbours(Index.of(rows.space(space), budget, listed), space, rows.labels, are_peers)

        counts = column_sizes(rows.labels)
        commonest = np.argsort(-counts, kind="stable").astype(np.int32)
        frequencies = Frequencies(counts, commonest, rows.labels if are_peers else None)
        return [*map_threads(in_space, spaces, self.threads), frequencies]

    @property
    def _dense(self) -> bool:
        return self.scaling.centre is not None

    @property
    def _reads_features(self) -> bool:
        return len(self.scaling.factors) > 0 and not self.features_repeat_texts

    @cached_property
    def _label_rows(self) -> Csr | None:
        """The labels' texts, read as the rows' are."""
        if self.reader is None or self.label_texts is None:
            return None
        return unit_length(keep_largest(self.reader.features(self.label_texts, threads=self.threads), _LABEL_TERMS))

    @cached_property
    def _label_index(self) -> Index:
        assert self._label_rows is not None
        return Index.of(self._label_rows, _LABEL_BUDGET, _TEXT_LISTED)

    @cached_property
    def _name_finders(self) -> list[NameFinder]:
        return [] if self.label_texts is None else name_finders(self.label_texts)

    @cached_property
    def _label_sources(self) -> list[Source]:
        """The sources that read the labels' own features and texts. They can propose labels that no row has."""
        found: list[Source] = []
        if self._label_rows is not None:
            index = self._label_index
            found += [Profiles(index, False, "text"), Profiles(index, True, max_entries=_PROFILE_ENTRIES)]
        features = self.label_features
        if features is None or not features.shape[1]:
            return found
        are_dense = 2 * features.nnz > features.shape[0] * features.shape[1]
        # With as many columns as the rows, they may be the same columns. If not, the re-ranker finds them useless.
        comparable = features.shape[1] == len(self.scaling.factors)
        vectors = self.scaling.scaled(features) if comparable else unit_length(to_kernel(features))
        index = Index.of(vectors, _DENSE_BUDGET if are_dense else _LABEL_BUDGET)
        found.append(Profiles(index, True, max_entries=vectors.columns if are_dense else _PROFILE_ENTRIES))
        return [*found, Profiles(index, False)] if comparable else found

    def _counted(self, train: View) -> list[Source]:
        labels, counts = train.labels, column_sizes(train.labels)
        label_rows = transpose(labels)
        together = largest_products(label_rows, labels, _LABEL_PARTNERS, self.threads)
        is_other = together.ids != np.arange(labels.columns).repeat(row_sizes(together))
        together = with_values(together, together.values * is_other)
        found: list[Source] = [Partners(together, counts, counts, from_known=True, with_leaders=True)]
        if self._reads_features:
            cues = train.space("short features")
            cue_rows = transpose(with_values(cues, cues.values != 0))
            together = largest_products(cue_rows, labels, _FEATURE_PARTNERS, self.threads)
            centroids = self._centroids(label_rows, train.features)
            found += [
                Partners(together, column_sizes(cues), counts, False, "short features"),
                Profiles(Index.of(centroids, _DENSE_BUDGET if self._dense else _LABEL_BUDGET), False),
            ]
        if train.times is not None:
            found.append(Recency.of(labels, train.times))
        return found + self.neighbours(train, are_peers=False)

    def _trained(self, train: View, is_late: Flags | None) -> list[Stages]:
        space = "joint" if self._dense else "short joint"
        shape = self._shape_by_centroids(train.space(space), train.labels, is_late)
        found = [self._warm_tree(shape, space, train, is_late)]
        if self._reads_features:
            own_shape = self._shape_by_centroids(train.features, train.labels, is_late)
            solver = Solver(float(self.cost), _PASSES, _THRESHOLD, _TOLERANCE)
            found.append(self._tree(own_shape, "features", train.features, train.labels, is_late, solver))
        if self.reader is not None:
            found += self._text_sources(train, is_late, shape.labels)
        elif self._reads_features and not self._dense:
            encoders = fit_encoders(train.features, train.labels, None, shape.labels, is_late, self.random)
            found += self._encoded(
                encoders, "features", train.features, train.labels, seen_in_stages(train.size, is_late)
            )
        return found

    def _warm_tree(self, shape: Shape, space: str, train: View, is_late: Flags | None) -> Stages:
        """A tree that finds the rest of a row's labels from its features and a random part of them."""
        numbers = np.flatnonzero(row_sizes(train.labels) > 1).astype(np.int32)
        rows = View(train.features, train.labels, train.idf).take(numbers)
        copies, hidden = [], []
        for copy in range(_WARM_COPIES):
            shares = (copy + self.random.random(rows.size)) / _WARM_COPIES
            revealed, rest = reveal_some(rows.labels, shares, self.random)
            copies.append(rows.with_labels(revealed).space(space))
            hidden.append(rest)
        late = None if is_late is None else np.tile(is_late[numbers], _WARM_COPIES)
        threshold = _TEXT_THRESHOLD if self.reader else _THRESHOLD
        solver = Solver(self.cost / _WARM_COPIES, _WARM_PASSES, threshold, _TOLERANCE)
        trees = self._tree(shape, space, stack_rows(copies), stack_rows(hidden), late, solver)
        return [tree._replace(only_warm=True) for tree in trees]

    def _text_sources(self, train: View, is_late: Flags | None, label_order: Ids) -> list[Stages]:
        assert self.reader is not None and train.texts is not None
        stages = seen_in_stages(train.size, is_late)
        names = fit_name_matches(self._name_finders, train.texts, train.labels, stages, self.threads)
        rows, labels = self.reader.features(train.texts, threads=self.threads), train.labels
        encoders = fit_encoders(rows, labels, self._label_rows, label_order, is_late, self.random)
        found = self._encoded(encoders, "text", rows, labels, stages)
        if self._label_rows is not None:
            groups = self.reader.column_groups()
            found.append([TermMatches.of(self._label_index, groups, rows, labels, is_seen) for is_seen in stages])
            # Each label's own text is one more training row, and the only one for a label that no row has.
            rows = stack_rows([rows, unit_length(keep_largest(self._label_rows, _LABEL_TERMS_IN_TREE))])
            labels = stack_rows([labels, to_kernel(sparse.eye_array(labels.columns))])
            is_late = None if is_late is None else np.pad(is_late, (0, labels.columns))
        # The encoder's vectors give better clusters than the centroids do.
        shape = self._shape(unit_length(to_kernel(sparse.csr_array(encoders[0].labels))), labels)
        solver = Solver(float(_TEXT_COST * self.cost), _PASSES, _TEXT_THRESHOLD, _TOLERANCE)
        trees = self._tree(shape, "text", rows, labels, is_late, solver)
        return [*found, trees, *names]

    def _encoded(
        self, encoders: list[Encoder], space: str, rows: Csr, labels: Csr, stages: list[Flags]
    ) -> list[Stages]:
        """The sources that compare the encoder's vectors: with the labels', and with the training rows'."""

        def ridge(encoder: Encoder, is_seen: Flags) -> LocalRidge:
            seen = np.flatnonzero(is_seen)

            def block(start: int, stop: int) -> Bytes:
                return as_bytes(encoder.encode(take_rows(rows, seen[start:stop])))

            cells, order = Cells.of(np.vstack(map_ranges(block, len(seen), self.threads)), self.random, self.threads)
            return LocalRidge(encoder, space, cells, take_rows(labels, seen[order]))

        return [[Similarities(each, space, with_leaders=True) for each in encoders], list(map(ridge, encoders, stages))]

    def _centroids(self, label_rows: Csr, rows: Csr) -> Csr:
        return unit_length(largest_products(label_rows, rows, _PROFILE_ENTRIES, self.threads))

    def _shape_by_centroids(self, rows: Csr, labels: Csr, is_late: Flags | None) -> Shape:
        """Both stages share a shape, so the late rows place only the labels that no other row has."""
        label_rows = transpose(labels)
        if is_late is not None:
            label_rows = with_values(label_rows, np.where(is_late[label_rows.ids], _LATE_WEIGHT, 1))
        return self._shape(self._centroids(label_rows, rows), labels)

    def _shape(self, vectors: Csr, labels: Csr) -> Shape:
        seen = np.flatnonzero(column_sizes(labels)).astype(np.int32)
        return grow_shape(vectors, seen, MAX_CHILDREN, int(self.random.integers(2**31)), self.threads)

    def _tree(
        self, shape: Shape, space: str, rows: Csr, labels: Csr, is_late: Flags | None, solver: Solver
    ) -> list[TreeSource]:
        seed = int(self.random.integers(2**31))
        trees = fit_stages(shape, rows, transpose(labels), is_late, solver, seed, self.threads)
        beam = math.ceil(_TEXT_BEAM_SHARE * self.beam) if space == "text" else self.beam
        return [TreeSource(tree, space, beam, reach=2) for tree in trees]
