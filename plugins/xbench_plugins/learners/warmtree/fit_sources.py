"""Building the sources: from the training rows, from what is known of the labels, and from the other queries."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from xbench_plugins.kernels.arrays import Csr, Offsets, to_kernel
from xbench_plugins.kernels.csr import (
    column_sizes,
    keep_largest,
    largest_products,
    row_sizes,
    stack_rows,
    transpose,
    unit_length,
    with_values,
)
from xbench_plugins.kernels.threads import map_ranges, map_threads
from xbench_plugins.learners.label_tree.clustering import grow_shape
from xbench_plugins.learners.label_tree.training import Solver, fit_tree
from xbench_plugins.learners.label_tree.tree import MAX_CHILDREN
from xbench_plugins.learners.warmtree.candidate_sources import (
    NAME_FOUND,
    Frequencies,
    NameMatches,
    Neighbours,
    Partners,
    Profiles,
    Source,
    TreeSource,
    find_names,
)
from xbench_plugins.learners.warmtree.search import Index
from xbench_plugins.learners.warmtree.text import TextReader, Texts
from xbench_plugins.learners.warmtree.views import Scaling, View, read_in_blocks, split_labels
from xbench_plugins.learners.warmtree.votes import entries

_LABEL_PARTNERS, _FEATURE_PARTNERS = 200, 50
_PROFILE_ENTRIES, _TEXT_PROFILE_ENTRIES, _CLUSTERING_ENTRIES = 200, 128, 64
_WARM_COPIES = 3
_PASSES, _WARM_PASSES = 3, 2
_THRESHOLD, _TEXT_THRESHOLD = 0.05, 0.1
_TEXT_COST = 3
_ROW_BUDGET, _LABEL_BUDGET, _DENSE_BUDGET = 4000, 2000, 100_000
_LISTED_NAME_TERMS, _LISTED_TEXT_ENTRIES = 3, 24


@dataclass(frozen=True)
class SourceTrainer:
    """Learns sources from labelled rows."""

    cost: float
    beam: int
    dense: bool
    """Whether the rows' features are dense, so that a search must read many more postings."""
    label_texts: Texts | None
    random: np.random.Generator
    threads: int

    def sources(self, train: View) -> list[Source]:
        has_features, has_text = train.features.columns > 0, train.reader is not None
        found = [self._partners(train, "labels"), self._warm_tree(train)]
        if has_features and (self.dense or not has_text):
            found.append(self._partners(train, "short features"))
            found += self._tree_and_centroids("features", train.features, train.labels, self.cost, _THRESHOLD)
        if has_text:
            found += self._text_sources(train)
        return [*found, *self.neighbours(train, are_peers=False)]

    def neighbours(self, rows: View, are_peers: bool) -> list[Source]:
        """The sources that copy labels from similar rows: the training rows, or a query's peers."""
        budgets = {"labels": _ROW_BUDGET}
        if rows.reader is not None:
            budgets |= {"short text": _ROW_BUDGET, "short title": _ROW_BUDGET}
        if self.dense:
            budgets |= {"features": _DENSE_BUDGET, "joint": _DENSE_BUDGET}
        elif rows.features.columns:
            budgets |= {"short joint": _ROW_BUDGET} | ({} if rows.reader else {"features": _ROW_BUDGET})

        listed = _LISTED_TEXT_ENTRIES if rows.reader and not self.dense else None

        def in_space(space: str) -> Source:
            return Neighbours(Index.of(rows.space(space), budgets[space], listed), space, rows.labels, are_peers)

        counts = column_sizes(rows.labels)
        commonest = np.argsort(-counts, kind="stable").astype(np.int32)
        frequencies = Frequencies(counts, commonest, rows.labels if are_peers else None)
        return [*map_threads(in_space, list(budgets), self.threads), frequencies]

    def label_sources(
        self, features: sparse.csr_array | None, scaling: Scaling, reader: TextReader | None
    ) -> list[Source]:
        """The sources that read the labels' own features and texts. They can propose labels that no row has."""
        found: list[Source] = []
        if reader is not None and self.label_texts is not None:
            vectors = read_in_blocks(reader, self.label_texts, False, self.threads)
            found.append(Profiles(Index.of(vectors, _LABEL_BUDGET, _LISTED_TEXT_ENTRIES), False, "text"))
        if features is None or not features.shape[1]:
            return found
        # With as many columns as the rows, they may be the same columns. If not, the re-ranker finds them useless.
        comparable = features.shape[1] == len(scaling.factors)
        vectors = scaling.scaled(features) if comparable else unit_length(to_kernel(features))
        are_dense = 2 * features.nnz > features.shape[0] * features.shape[1]
        index = Index.of(vectors, _DENSE_BUDGET if are_dense else _LABEL_BUDGET)
        found.append(Profiles(index, True, max_entries=vectors.columns if are_dense else _PROFILE_ENTRIES))
        return [*found, Profiles(index, False)] if comparable else found

    def _partners(self, train: View, space: str) -> Source:
        cues, kept = (train.labels, _LABEL_PARTNERS) if space == "labels" else (train.space(space), _FEATURE_PARTNERS)
        together = largest_products(transpose(with_values(cues, cues.values != 0)), train.labels, kept, self.threads)
        return Partners(together, column_sizes(cues), column_sizes(train.labels), space == "labels", space)

    def _warm_tree(self, train: View) -> Source:
        """A tree that finds the rest of a row's labels from its features and a random part of them."""
        space = "joint" if self.dense else "short joint"
        copies, hidden = [], []
        for copy in range(_WARM_COPIES):
            shares = (copy + self.random.random(train.size)) / _WARM_COPIES
            revealed, rest = split_labels(train.labels, shares, self.random)
            copies.append(train.with_labels(revealed).space(space))
            hidden.append(rest)
        centroids = largest_products(transpose(train.labels), train.space(space), _CLUSTERING_ENTRIES, self.threads)
        solver = Solver(self.cost / _WARM_COPIES, _WARM_PASSES, _TEXT_THRESHOLD if train.reader else _THRESHOLD)
        return self._tree(space, stack_rows(copies), transpose(stack_rows(hidden)), centroids, solver)

    def _tree_and_centroids(self, space: str, rows: Csr, labels: Csr, cost: float, threshold: float) -> list[Source]:
        label_rows = transpose(labels)
        kept, listed = (_TEXT_PROFILE_ENTRIES, _LISTED_TEXT_ENTRIES) if space == "text" else (_PROFILE_ENTRIES, None)
        centroids = unit_length(largest_products(label_rows, rows, kept, self.threads))
        solver = Solver(float(cost), _PASSES, threshold)
        tree = self._tree(space, rows, label_rows, keep_largest(centroids, _CLUSTERING_ENTRIES), solver)
        index = Index.of(centroids, _DENSE_BUDGET if self.dense else _LABEL_BUDGET, listed)
        return [tree, Profiles(index, False, space)]

    def _tree(self, space: str, rows: Csr, label_rows: Csr, centroids: Csr, solver: Solver) -> Source:
        seed = int(self.random.integers(2**31))
        seen = np.flatnonzero(row_sizes(label_rows)).astype(np.int32)
        shape = grow_shape(unit_length(centroids), seen, MAX_CHILDREN, seed, self.threads)
        return TreeSource(fit_tree(shape, rows, label_rows, solver, seed, self.threads), space, self.beam)

    def _text_sources(self, train: View) -> list[Source]:
        assert train.reader is not None
        rows, labels, found = train.space("text", self.threads), train.labels, []
        if self.label_texts is not None:
            # Each label's own text is one more training row, and the only one for a label that no row has.
            rows = stack_rows([rows, read_in_blocks(train.reader, self.label_texts, False, self.threads)])
            labels = stack_rows([labels, to_kernel(sparse.eye_array(labels.columns))])
            grams, words = (train.reader.names(self.label_texts, characters) for characters in (True, False))
            found = [
                self._name_matches(train, grams, only_title=True, characters=True),
                self._name_matches(train, grams, only_title=False, characters=True),
                self._name_matches(train, words, only_title=False, characters=False),
            ]
        return self._tree_and_centroids("text", rows, labels, _TEXT_COST * self.cost, _TEXT_THRESHOLD) + found

    def _name_matches(self, train: View, names: Csr, only_title: bool, characters: bool) -> Source:
        # A text that holds most of a name holds one of its rarest terms, so only those need lists.
        index = Index.of(names, _ROW_BUDGET, listed=_LISTED_NAME_TERMS)

        def block(start: int, stop: int) -> tuple[Offsets, Offsets]:
            rows = train.take(slice(start, stop))
            terms = rows.name_terms(only_title, characters)
            labels, shares = find_names(index, with_values(terms, terms.values > 0))
            named = shares >= NAME_FOUND
            return labels[named], labels[named & (entries(rows.labels, labels) > 0)]

        found = zip(*map_ranges(block, train.size, self.threads, 1024), strict=True)
        matches, correct = (np.bincount(np.concatenate(part), minlength=train.labels.columns) for part in found)
        counts = column_sizes(train.labels)
        precisions = (correct + 2 * (correct.sum() + 1) / (matches.sum() + 2)) / (matches + 2)
        recalls = (correct + (correct.sum() + 1) / (counts.sum() + 2)) / (counts + 1)
        return NameMatches(index, only_title, characters, *np.array([precisions, recalls, matches], np.float32))
