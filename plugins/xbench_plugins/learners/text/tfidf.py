"""A TF-IDF of one's choice, around any learner."""

import re
from collections.abc import Sequence
from typing import Annotated, Self

from annotated_types import Ge
from scipy import sparse

import xbench
from xbench_plugins.learners.text.texts import label_texts, row_texts
from xbench_plugins.learners.text.transform import TextTransform
from xbench_plugins.learners.text.vocabulary import Analyzer, count_terms, fit_vocabulary, tf_idf

_LONGEST_NGRAM = 10


class TfIdf(TextTransform):
    """Runs another learner on the TF-IDF of word or character n-grams, with one vocabulary for rows and labels.

    Salton and Buckley, "Term-Weighting Approaches in Automatic Text Retrieval", 1988: (1 + ln count) × idf, at unit
    length. The vocabulary and the idf come from the training rows and the labels' texts. Character n-grams suit short
    texts, misspellings and compound words: `tfidf:analyzer=char_wb,ngrams=3-5,learner=dismec`.
    """

    analyzer: Annotated[Analyzer, xbench.Tune(choices=("word", "char_wb"))] = "word"
    """What an n-gram is made of: words, characters within a word, or any characters."""
    ngrams: str | int | None = None
    """The n-grams' lengths, such as 1 or 3-5. None gives 1-2 for words, and 3-5 for characters."""
    min_count: Annotated[int, Ge(1), xbench.Tune(1, 5)] = 2
    """The number of texts in which a term must occur."""
    max_features: Annotated[int, Ge(1)] = 1_000_000
    """The largest vocabulary. The terms in the most texts are kept."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._ngram_range()

    def fit(self, task: xbench.Task) -> Self:
        texts = [*row_texts(task.train), *(label_texts(task.label_space) or [])]
        ngrams = self._ngram_range()
        self.vocabulary_, counts = fit_vocabulary(texts, self.analyzer, ngrams, self.min_count, self.max_features)
        self._fit_wrapped(task, tf_idf(self.vocabulary_, counts[: len(task.train)]))
        return self

    def diagnostics(self) -> dict[str, float | str]:
        return {**super().diagnostics(), "terms": len(self.vocabulary_.terms)}

    def _vectorise(self, texts: Sequence[str]) -> sparse.csr_array:
        return tf_idf(self.vocabulary_, count_terms(self.vocabulary_, texts))

    def _ngram_range(self) -> tuple[int, int]:
        if self.ngrams is None:
            return (1, 2) if self.analyzer == "word" else (3, 5)
        match = re.fullmatch(r"(\d+)(?:-(\d+))?", str(self.ngrams))
        shortest, longest = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= shortest <= longest <= _LONGEST_NGRAM:
            raise xbench.InputError(
                f"tfidf: ngrams={self.ngrams} is not valid; give a length up to {_LONGEST_NGRAM}, or a range like 3-5"
            )
        return shortest, longest
