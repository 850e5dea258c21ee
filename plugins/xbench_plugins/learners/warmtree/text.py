"""WarmTree's own features of texts: the title apart from the rest, words and character n-grams, and labels' names."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import regex
from numpy.typing import NDArray
from scipy import sparse

import xbench
from xbench_plugins.kernels.arrays import Csr, Ids, label_counts
from xbench_plugins.kernels.csr import keep_largest, side_by_side, stack_rows, unit_length, with_values
from xbench_plugins.kernels.threads import map_ranges
from xbench_plugins.learners.warmtree import first_tokeniser
from xbench_plugins.learners.warmtree.terms import Analyzer, TermRows, Vocabulary, Words, count_terms, term_rows

# Where no column says so, a text's title is its first line, or else its first sentence, up to about ten words.
_TITLE = re.compile(r"\s*(?:.{1,300}(?=\n)|(?:(?!\. ).){0,70}\S{0,30})")
_QUALIFIER = re.compile(r" (\(.*\)|<.*>)$")
_MAX_CHARACTERS = 20_000
_MAX_TERMS = 500_000
# With fewer texts than this, even a term that occurs once is worth a column.
_FEW_TEXTS = 1000
_BLOCK_ROWS = 2048
# A reader's tokeniser. Models of xbench 0.1 have the first, and the last is for formulas and code.
_FIRST_TOKENISER, _WORDS_ONLY, _WITH_SYMBOLS = 1, 2, 3
_WORD_OR_SYMBOL = regex.compile(r"[\p{L}\p{N}\p{M}]+(?:\+\+|#)?|[\p{S}\p{P}]+")
# Texts are formulas if this share of what stands between their spaces has no letter or digit.
_SYMBOL_SHARE, _SAMPLED_TEXTS = 0.2, 1000
_UNEXPLAINED_SHARE = 0.03

_WORDS, _WORD_PAIRS = Analyzer(False, 1, 1), Analyzer(False, 1, 2)
_FOUR_GRAMS, _FIVE_GRAMS = Analyzer(True, 4, 4), Analyzer(True, 5, 5)
# Each group of features: whether it reads only the title, its terms, its weight, and the most entries that a row keeps.
_GROUPS = [
    (True, _WORD_PAIRS, 0.5, 40),
    (True, _FOUR_GRAMS, 0.8, 80),
    (False, _WORDS, 0.7, 60),
    (False, _FIVE_GRAMS, 0.7, 100),
]
# A formula's tokens are short, and say little without their neighbours.
_FORMULA_GROUPS = [
    (True, Analyzer(False, 1, 3), 0.9, 100),
    (False, _WORD_PAIRS, 0.7, 80),
    (False, _FIVE_GRAMS, 0.5, 60),
]


def tokeniser_for(texts: Sequence[str]) -> int:
    """Symbols are noise in prose, and most of the meaning in formulas."""
    tokens = [token for text in texts[_sample_of(texts)] for token in text[:1000].split()]
    symbols = sum(not any(map(str.isalnum, token)) for token in tokens)
    return _WITH_SYMBOLS if symbols > _SYMBOL_SHARE * len(tokens) else _WORDS_ONLY


def are_made_from(features: sparse.csr_array, texts: Sequence[str]) -> bool:
    """Whether nearly all the features' weight is in columns that occur in the very same rows as some word."""
    sample = _sample_of(texts)
    features, (_, words) = features[sample], xbench.TfIdf.fit(texts[sample], min_count=1)
    # A set of rows is known by the sum of their random keys.
    keys = np.random.default_rng(0).integers(2**40, size=features.shape[0])
    is_a_word = np.isin(keys @ (features != 0), keys @ (words != 0))
    weights = features.astype(np.float64).power(2).sum(axis=0) * (label_counts(features) > 1)
    return bool(weights[~is_a_word].sum() < _UNEXPLAINED_SHARE * weights.sum())


def _sample_of(texts: Sequence[str]) -> slice:
    return slice(None, None, len(texts) // _SAMPLED_TEXTS + 1)


def _join_words_and_symbols(text: str) -> str:
    tokens = _WORD_OR_SYMBOL.findall(text.lower())
    return " ".join([token if token.isascii() else xbench.join_words(token) or token for token in tokens])


_JOIN_WORDS: dict[int, Callable[[str], str]] = {
    _FIRST_TOKENISER: first_tokeniser.join_words,
    _WORDS_ONLY: xbench.join_words,
    _WITH_SYMBOLS: _join_words_and_symbols,
}


@dataclass(frozen=True, eq=False)
class Texts:
    """The words of some texts, and of the title that each begins with, as `xbench.join_words` gives them."""

    titles: Sequence[str]
    whole: Sequence[str]

    @classmethod
    def of(cls, texts: Sequence[str], title_lengths: Ids | None = None, tokeniser: int = _WORDS_ONLY) -> Self:
        join_words = _JOIN_WORDS[tokeniser]
        whole = [text[:_MAX_CHARACTERS] for text in texts]
        if title_lengths is None:
            titles = [_title(text) for text in whole]
        else:
            titles = [text[:length] for text, length in zip(whole, title_lengths, strict=True)]
        return cls(list(map(join_words, titles)), list(map(join_words, whole)))

    @classmethod
    def of_rows(cls, rows: xbench.Rows, tokeniser: int = _WORDS_ONLY) -> Self:
        texts = [""] * len(rows) if rows.texts is None else rows.texts
        return cls.of(texts, rows.columns.get("title_length"), tokeniser)

    def take(self, rows: NDArray[np.integer] | slice) -> "Texts":
        if isinstance(rows, slice):
            return Texts(self.titles[rows], self.whole[rows])
        return Texts([self.titles[row] for row in rows], [self.whole[row] for row in rows])

    def terms(self, analyzer: Analyzer, only_title: bool) -> Csr:
        """The counts of `count_terms`. They are kept, as several sources read the same ones."""
        if (analyzer, only_title) not in self._terms:
            words = self._title_words if only_title else self._all_words
            self._terms[analyzer, only_title] = count_terms(analyzer, words)
        return self._terms[analyzer, only_title]

    @cached_property
    def _terms(self) -> dict[tuple[Analyzer, bool], Csr]:
        return {}

    @cached_property
    def _title_words(self) -> Words:
        return Words.of(self.titles)

    @cached_property
    def _all_words(self) -> Words:
        return Words.of(self.whole)


@dataclass(frozen=True, eq=False)
class LabelTexts(Texts):
    """The labels' texts. A label's title is all that it is called."""

    names: Sequence[str]
    """As they were written: each label's preferred name, and after those the synonyms."""
    named: Ids
    """The label of each name."""

    @classmethod
    def of_space(cls, space: xbench.LabelSpace, tokeniser: int = _WORDS_ONLY) -> Self | None:
        """None if the labels have only numbers."""
        texts = space.full_texts()
        if texts is None:
            return None
        phrases = [own or [_title(text)] for own, text in zip(space.phrases(), texts, strict=True)]
        titles = [" ".join(own) or _title(text) for own, text in zip(space.phrases(codes=False), texts, strict=True)]
        synonyms = [(label, synonym) for label, own in enumerate(phrases) for synonym in own[1:]]
        join_words = _JOIN_WORDS[tokeniser]
        return cls(
            titles=[join_words(title[:_MAX_CHARACTERS]) for title in titles],
            whole=[join_words(text[:_MAX_CHARACTERS]) for text in texts],
            names=[own[0] for own in phrases] + [synonym for _, synonym in synonyms],
            named=np.array([*range(space.size), *(label for label, _ in synonyms)], np.int32),
        )


@xbench.stored_as("warmtree.TermGroup")
class TermGroup(NamedTuple):
    only_title: bool
    vocabulary: Vocabulary
    weight: float
    max_entries: int


@xbench.stored_as("warmtree.TextReader")
class TextReader(NamedTuple):
    """Turns texts into the rows that the text sources read."""

    groups: list[TermGroup]
    tokeniser: int = _FIRST_TOKENISER

    @classmethod
    def fit(cls, rows: Texts, labels: Texts | None, tokeniser: int, threads: int) -> Self:
        kinds = _FORMULA_GROUPS if tokeniser == _WITH_SYMBOLS else _GROUPS
        both = rows if labels is None else Texts([*rows.titles, *labels.titles], [*rows.whole, *labels.whole])

        def block(start: int, stop: int) -> list[TermRows]:
            texts = both.take(slice(start, stop))
            return [term_rows(texts.terms(analyzer, only_title)) for only_title, analyzer, _, _ in kinds]

        counted = zip(*map_ranges(block, len(both.whole), threads, _BLOCK_ROWS), strict=True)
        min_rows = 1 if len(rows.whole) < _FEW_TEXTS else 2
        groups = [
            TermGroup(only_title, Vocabulary.of(analyzer, parts, min_rows, _MAX_TERMS), weight, max_entries)
            for (only_title, analyzer, weight, max_entries), parts in zip(kinds, counted, strict=True)
        ]
        return cls(groups, tokeniser)

    def column_groups(self) -> NDArray[np.uint8]:
        """The number of each feature's group."""
        return np.arange(len(self.groups), dtype=np.uint8).repeat([len(each.vocabulary.idf) for each in self.groups])

    def features(self, texts: Texts, only_title: bool = False, threads: int = 1) -> Csr:
        """The groups side by side, at unit length."""

        def block(start: int, stop: int) -> Csr:
            return self.features(texts.take(slice(start, stop)), only_title)

        if len(texts.whole) > _BLOCK_ROWS:
            return stack_rows(map_ranges(block, len(texts.whole), threads, _BLOCK_ROWS))
        joined = Csr(np.zeros(len(texts.whole) + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32), 0)
        for of_title, vocabulary, weight, max_entries in self.groups:
            if of_title or not only_title:
                terms = keep_largest(vocabulary.tf_idf(texts.terms(vocabulary.analyzer, of_title)), max_entries)
                joined = side_by_side(joined, unit_length(terms), weight)
        return unit_length(joined)


def name_terms(names: Sequence[str], characters: bool) -> tuple[Vocabulary, Csr]:
    """Each name as weights that sum to 1, whose product with a text's terms is the share of it in the text.

    As words, a name goes without its qualifier: a text says "Mercury", and not "Mercury (planet)".
    """
    analyzer = _FOUR_GRAMS if characters else _WORD_PAIRS
    words = Words.of([xbench.join_words(name if characters else _QUALIFIER.sub("", name)) for name in names])
    counted = count_terms(analyzer, words)
    vocabulary = Vocabulary.of(analyzer, [term_rows(counted)], 1, 2**31)
    terms = vocabulary.counts(counted)
    shares = unit_length(with_values(terms, np.sqrt(vocabulary.idf[terms.ids])))
    return vocabulary, with_values(shares, shares.values**2)


def _title(text: str) -> str:
    return _TITLE.match(text)[0]  # type: ignore[index]
