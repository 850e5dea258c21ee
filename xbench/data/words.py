"""Splitting texts into words, and counting them."""

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

# Saved models depend on these patterns: a change to one needs a new version of the featuriser's format.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, Japanese and Chinese
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # vowel signs, which \w leaves out
_ASCII_WORD = re.compile(r"[a-z0-9]+(?:\+\+|#)?")
_WORD = re.compile(rf"(?:[^\W_{_UNSPACED}]|[{_MARKS}])+(?:\+\+|#)?")
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")

# The ASCII characters that no word can cross. `c++` and `c#` are words, and <, = and > can absorb a combining mark.
_BREAKS = bytes(code for code in range(128) if not chr(code).isalnum() and chr(code) not in "+#<=>")
_BREAKS_TO_SPACES = bytes.maketrans(_BREAKS, b" " * len(_BREAKS))
_BATCH_CHARACTERS = 2**27


def split_words(text: str) -> list[str]:
    """Split a text into the words that xbench's own TF-IDF counts.

    Args:
        text: Any text.

    Returns:
        Its runs of letters and digits, in lower case. A script with no spaces gives its characters and their pairs.
    """
    if text.isascii():
        return [text.lower()] if text.isalnum() else _ASCII_WORD.findall(text.lower())
    text = unicodedata.normalize("NFKC", text).casefold()
    if text.isalnum() and max(text) < _UNSPACED[0]:
        return [text]
    runs = _UNSPACED_RUN.findall(text)
    return _WORD.findall(text) + [run[at : at + n] for run in runs for n in (1, 2) for at in range(len(run) - n + 1)]


def count_words(texts: Sequence[str]) -> tuple[list[str], csr_array]:
    """Return the distinct words of at least one text, and a texts × words matrix of counts with unsorted indices."""
    column_of: dict[str, int] = defaultdict(itertools.count().__next__)
    batch_of = np.cumsum([len(text) for text in texts]) // _BATCH_CHARACTERS
    edges = [0, *(np.flatnonzero(np.diff(batch_of)) + 1), len(texts)]
    batches = [_count_batch(texts[start:end], column_of) for start, end in itertools.pairwise(edges)]
    for batch in batches:
        batch.resize((batch.shape[0], len(column_of)))
    return list(column_of), sparse.vstack(batches, "csr")


def _count_batch(texts: Sequence[str], column_of: dict[str, int]) -> csr_array:
    """Arrow cuts the texts into tokens and numbers them, so that each distinct token is split only once."""
    import pyarrow as pa
    import pyarrow.compute as pc

    encoded = [text.encode(errors="surrogatepass").translate(_BREAKS_TO_SPACES) for text in texts]
    tokens = pc.split_pattern(pa.array(encoded, pa.large_binary()), b" ")
    numbered = tokens.values.dictionary_encode()
    distinct = b" ".join(numbered.dictionary.to_numpy(zero_copy_only=False)).decode(errors="surrogatepass").split(" ")
    words = list(map(split_words, distinct))
    columns = np.fromiter(map(column_of.__getitem__, itertools.chain.from_iterable(words)), np.int32)
    words_of_tokens = _ones(columns, np.cumsum([0, *map(len, words)]), len(column_of))
    return _ones(numbered.indices.to_numpy(), tokens.offsets.to_numpy(), len(distinct)) @ words_of_tokens


def _ones(columns: np.ndarray, starts: np.ndarray, width: int) -> csr_array:
    starts = starts.astype(np.int32)  # or SciPy would widen the columns to match
    return csr_array((np.ones(len(columns), np.float32), columns, starts), shape=(len(starts) - 1, width))
