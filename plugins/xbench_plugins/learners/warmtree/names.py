"""The source that only texts allow: labels' names found in the row."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import xbench
from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.csr import row_count, row_sizes, take_rows, with_values
from xbench_plugins.kernels.jit import kernel
from xbench_plugins.kernels.scratch import zeroed_ids
from xbench_plugins.kernels.threads import map_ranges
from xbench_plugins.learners.warmtree.candidate_sources import Evidence, Proposals, QueryBatch
from xbench_plugins.learners.warmtree.search import Index
from xbench_plugins.learners.warmtree.terms import Vocabulary
from xbench_plugins.learners.warmtree.text import LabelTexts, Texts, name_terms
from xbench_plugins.learners.warmtree.views import Flags
from xbench_plugins.learners.warmtree.votes import as_rows, best_first, entries

# A text that holds most of a name holds one of its rarest terms, so only those need lists.
_LISTED_TERMS = 3
_BUDGET, _NAMES_CHECKED = 4000, 150
# A text that holds this share of a name's terms counts as naming the label.
_FOUND = 0.8


@xbench.stored_as("warmtree.NameFinder")
class NameFinder(NamedTuple):
    """Finds the labels' names in texts."""

    vocabulary: Vocabulary
    names: Index
    only_title: bool = False
    """Models of xbench 0.1 have one that reads titles alone."""
    named: Ids | None = None
    """The label of each name, if there are synonyms. They follow the labels' preferred names."""

    def counts(self, texts: Texts) -> Csr:
        """How often each text has each term of the names, in the order in which they first occur."""
        return self.vocabulary.counts(texts.terms(self.vocabulary.analyzer, self.only_title))

    def find(self, counts: Csr) -> tuple[Ids, Ids, Floats]:
        """The labels that each text may name, the name of each that it matches best, and its share of that name."""
        present = with_values(counts, counts.values > 0)
        names = self.names.shortlist(present, _NAMES_CHECKED)
        shares = self.names.products(present, names)
        if self.named is None:
            return names, names, shares
        return _once_each(names, shares, self.named, zeroed_ids(len(self.named))), names, shares


@xbench.stored_as("warmtree.NameMatches")
class NameMatches(NamedTuple):
    """The labels whose names occur in the query, and how often that was right in the training rows."""

    finder: NameFinder
    precisions: Floats
    """For each label, the smoothed share of the training rows that name it which also have it."""
    recalls: Floats
    """The smoothed share of its training rows that name it."""
    matches: Floats
    """The number of training rows that name it."""

    def propose(self, batch: QueryBatch) -> Proposals:
        assert batch.view.texts is not None
        counts, names = self.finder.counts(batch.view.texts), self.finder.names
        sizes = row_sizes(counts)
        positions = np.arange(len(counts.ids)) - counts.starts[:-1].repeat(sizes)
        labels, best_names, shares = self.finder.find(counts)

        def describe(candidates: Ids) -> Evidence:
            chosen = candidates
            if self.finder.named is not None:
                # How far each label's best name lies beyond its preferred one, which has the label's own number.
                offsets = as_rows(labels, (best_names - labels).astype(np.float32), len(self.matches))
                chosen = candidates + entries(offsets, candidates).astype(np.int32)
            share, repeats, earliness = (
                names.products(with_values(counts, values), chosen)
                for values in (counts.values > 0, np.log(counts.values), 8 - np.log(positions + 2, dtype=np.float32))
            )
            found, precision = np.square(share * share), self.precisions[candidates]
            terms = names.items.starts[chosen + 1] - names.items.starts[chosen]
            return [
                2 * share,
                2 * found,
                2 * found * repeats,
                found * earliness / 2,
                4 * found * np.sqrt(precision),
                -np.log(precision) / 2,
                2 * self.recalls[candidates],
                np.log1p(self.matches[candidates]) / 3,
                np.log1p(np.maximum(terms, 0), dtype=np.float32) / 2,
                np.log1p(sizes, dtype=np.float32)[:, None] / 2,
            ]

        likely = np.where(shares < _FOUND / 2, -1, labels)
        scores = np.square(np.square(shares * shares)) * self.precisions[likely]
        return Proposals(best_first(likely, scores, batch.depth // 2 + 1)[0], describe)


def name_finders(labels: LabelTexts) -> list[NameFinder]:
    """By character n-grams, which also find a name inflected or inside a compound, and by words."""
    finders = []
    named = labels.named if len(labels.names) > len(labels.titles) else None
    for characters in (True, False):
        vocabulary, names = name_terms(labels.names, characters)
        finders.append(NameFinder(vocabulary, Index.of(names, _BUDGET, _LISTED_TERMS), named=named))
    return finders


def fit_name_matches(
    finders: list[NameFinder], texts: Texts, labels: Csr, stages: list[Flags], threads: int
) -> list[list[NameMatches]]:
    """For each finder, its source after each stage, from the rows that the stage has seen."""

    def block(start: int, stop: int) -> list[tuple[NDArray[np.intp], Ids, Floats]]:
        part, truth, found = texts.take(slice(start, stop)), take_rows(labels, slice(start, stop)), []
        for finder in finders:
            named, _, shares = finder.find(finder.counts(part))
            places = np.nonzero(shares >= _FOUND)
            found.append((start + places[0], named[places], entries(truth, named)[places]))
        return found

    counts = [np.bincount(labels.ids, is_seen.repeat(row_sizes(labels)), labels.columns) for is_seen in stages]
    sources = []
    for finder, *parts in zip(finders, *map_ranges(block, row_count(labels), threads, 1024), strict=True):
        rows, named, is_true = map(np.concatenate, zip(*parts, strict=True))
        seen = [(named[is_seen[rows]], is_true[is_seen[rows]]) for is_seen in stages]
        sources.append([_name_matches(finder, *pairs, own) for pairs, own in zip(seen, counts, strict=True)])
    return sources


def _name_matches(finder: NameFinder, named: Ids, is_true: Floats, counts: NDArray[Any]) -> NameMatches:
    """From the labels that the rows name, whether the row had the label each time, and each label's rows."""
    matches, correct = np.bincount(named, minlength=len(counts)), np.bincount(named, is_true, len(counts))
    # Both are smoothed towards their mean over all labels.
    precisions = (correct + 2 * (correct.sum() + 1) / (matches.sum() + 2)) / (matches + 2)
    recalls = (correct + (correct.sum() + 1) / (counts.sum() + 2)) / (counts + 1)
    return NameMatches(finder, *np.array([precisions, recalls, matches], np.float32))


@kernel
def _once_each(names: Ids, shares: Floats, named: Ids, best_places: Ids) -> Ids:
    """The names' labels. All but a label's best name become padding, with a share of 0."""
    labels = np.full(names.shape, -1, np.int32)
    for row in range(len(names)):
        for place in range(names.shape[1]):
            if names[row, place] >= 0:
                label = labels[row, place] = named[names[row, place]]
                if not best_places[label] or shares[row, place] > shares[row, best_places[label] - 1]:
                    best_places[label] = place + 1
        for place in range(names.shape[1]):
            label = labels[row, place]
            if label >= 0 and best_places[label] == place + 1:
                best_places[label] = 0
            else:
                labels[row, place], shares[row, place] = -1, 0
    return labels
