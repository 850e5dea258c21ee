"""WarmTree's own features of texts: the title apart from the rest, words and character n-grams, and labels' names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

import xbench
from xbench_plugins.kernels.arrays import Csr, Ids
from xbench_plugins.kernels.csr import keep_largest, side_by_side, unit_length, with_values
from xbench_plugins.learners.warmtree.terms import Analyzer, Vocabulary, Words

# Where no column says so, a text's title is its first line, or else its first sentence, up to about ten words.
_TITLE = re.compile(r"\s*(?:.{1,300}(?=\n)|(?:(?!\. ).){0,70}\S{0,30})")
_MAX_CHARACTERS = 20_000
_MAX_TERMS = 500_000
# With fewer texts than this, even a term that occurs once is worth a column.
_FEW_TEXTS = 1000

WORDS, WORD_PAIRS = Analyzer(False, 1, 1), Analyzer(False, 1, 2)
# Each group of features: whether it reads only the title, its terms, its weight, and the most entries that a row keeps.
_GROUPS = [
    (True, WORD_PAIRS, 0.5, 40),
    (True, Analyzer(True, 4, 4), 0.8, 80),
    (False, WORDS, 0.7, 60),
    (False, Analyzer(True, 5, 5), 0.7, 100),
]
_NAME_GRAMS = Analyzer(True, 4, 4)


@dataclass(frozen=True, eq=False)
class Texts:
    """Some texts, and the title that each begins with."""

    titles: Sequence[str]
    whole: Sequence[str]

    @classmethod
    def of(cls, texts: Sequence[str], title_lengths: Sequence[int] | None = None) -> Self:
        whole = [text[:_MAX_CHARACTERS] for text in texts]
        if title_lengths is None:
            return cls([_TITLE.match(text)[0] for text in whole], whole)  # type: ignore[index]
        return cls([text[:length] for text, length in zip(whole, title_lengths, strict=True)], whole)

    @classmethod
    def of_rows(cls, rows: xbench.Rows) -> Self:
        return cls.of([""] * len(rows) if rows.texts is None else rows.texts, rows.columns.get("title_length"))

    @classmethod
    def of_labels(cls, space: xbench.LabelSpace) -> Self | None:
        """The labels' texts, or else their names, unless those are mere numbers."""
        names = space.names or [""] * space.size
        texts = [text or name for text, name in zip(space.texts or names, names, strict=True)]
        return cls.of(texts) if any(letter.isalpha() for text in texts for letter in text) else None

    def take(self, rows: Ids | slice) -> "Texts":
        if isinstance(rows, slice):
            return Texts(self.titles[rows], self.whole[rows])
        return Texts([self.titles[row] for row in rows], [self.whole[row] for row in rows])

    def words(self, only_title: bool) -> Words:
        return self._title_words if only_title else self._all_words

    @cached_property
    def _title_words(self) -> Words:
        return Words.of(self.titles)

    @cached_property
    def _all_words(self) -> Words:
        return Words.of(self.whole)


class TermGroup(NamedTuple):
    only_title: bool
    vocabulary: Vocabulary
    weight: float
    max_entries: int


class TextReader(NamedTuple):
    """Turns texts into the spaces that the text sources read."""

    groups: list[TermGroup]
    name_grams: Vocabulary | None
    name_words: Vocabulary | None

    @classmethod
    def fit(cls, rows: Texts, labels: Texts | None, threads: int) -> Self:
        both = rows if labels is None else Texts([*rows.titles, *labels.titles], [*rows.whole, *labels.whole])
        min_rows = 1 if len(rows.whole) < _FEW_TEXTS else 2
        groups = []
        for only_title, analyzer, weight, max_entries in _GROUPS:
            vocabulary = Vocabulary.fit(analyzer, both.words(only_title), min_rows, _MAX_TERMS, threads)
            groups.append(TermGroup(only_title, vocabulary, weight, max_entries))
        if labels is None:
            return cls(groups, None, None)
        names = labels.words(only_title=True)
        return cls(groups, *(Vocabulary.fit(terms, names, 1, 2**31, threads) for terms in (_NAME_GRAMS, WORD_PAIRS)))

    def features(self, texts: Texts, only_title: bool) -> Csr:
        """The groups side by side, at unit length."""
        joined = Csr(np.zeros(len(texts.whole) + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32), 0)
        for group in self.groups:
            if group.only_title or not only_title:
                terms = keep_largest(group.vocabulary.tf_idf(texts.words(group.only_title)), group.max_entries)
                joined = side_by_side(joined, unit_length(terms), group.weight)
        return unit_length(joined)

    def name_terms(self, texts: Texts, only_title: bool, characters: bool) -> Csr:
        """How often each text has each term of the labels' names."""
        return self._name_vocabulary(characters).counts(texts.words(only_title))

    def names(self, labels: Texts, characters: bool) -> Csr:
        """Each label's name as weights that sum to 1. Their product with a text's terms is the share that it holds."""
        vocabulary = self._name_vocabulary(characters)
        terms = vocabulary.counts(labels.words(only_title=True))
        shares = unit_length(with_values(terms, np.sqrt(vocabulary.idf[terms.ids])))
        return with_values(shares, shares.values**2)

    def _name_vocabulary(self, characters: bool) -> Vocabulary:
        vocabulary = self.name_grams if characters else self.name_words
        assert vocabulary is not None, "only labels with names have sources that read them"
        return vocabulary
