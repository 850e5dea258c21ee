"""Splitting texts into words, and counting them."""

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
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
_BATCH_CHARACTERS = 2**22  # cut into tokens, a text takes several times its size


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
    """Return the distinct words of one or more texts, and a texts × words matrix of counts with unsorted indices.

    The counts are a product of texts × tokens and tokens × words, so that Python splits each distinct token only once.
    """
    import pyarrow as pa

    batch_of = np.cumsum([len(text) for text in texts]) // _BATCH_CHARACTERS
    edges = [0, *(np.flatnonzero(np.diff(batch_of)) + 1), len(texts)]
    batches = [_count_tokens(texts[start:end]) for start, end in itertools.pairwise(edges)]
    numbered = pa.concat_arrays([tokens for tokens, _ in batches]).dictionary_encode()
    words, words_of_tokens = _split_tokens(numbered.dictionary.to_numpy(zero_copy_only=False))
    numbers = np.split(numbered.indices.to_numpy(), np.cumsum([len(tokens) for tokens, _ in batches[:-1]], dtype=int))
    products = [counts @ words_of_tokens[own] for (_, counts), own in zip(batches, numbers, strict=True)]
    return words, sparse.vstack(products, "csr")


def _count_tokens(texts: Sequence[str]) -> tuple[Any, csr_array]:
    """Cut at `_BREAKS`. Return the distinct tokens as an Arrow array, and a texts × tokens matrix with repeats."""
    import pyarrow as pa
    import pyarrow.compute as pc

    encoded = [text.encode(errors="surrogatepass").translate(_BREAKS_TO_SPACES) for text in texts]
    tokens = pc.split_pattern(pa.array(encoded, pa.large_binary()), b" ")
    numbered = tokens.values.dictionary_encode()
    return numbered.dictionary, _ones(numbered.indices.to_numpy(), tokens.offsets.to_numpy(), len(numbered.dictionary))


def _split_tokens(tokens: Sequence[bytes]) -> tuple[list[str], csr_array]:
    """Return the distinct words, and a tokens × words matrix."""
    words = list(map(split_words, b" ".join(tokens).decode(errors="surrogatepass").split(" ")))
    column_of: dict[str, int] = defaultdict(itertools.count().__next__)
    columns = np.fromiter(map(column_of.__getitem__, itertools.chain.from_iterable(words)), np.int32)
    return list(column_of), _ones(columns, np.cumsum([0, *map(len, words)]), len(column_of))


def _ones(columns: NDArray[np.int32], starts: NDArray[np.integer], width: int) -> csr_array:
    starts = starts.astype(np.int32)  # or SciPy would widen the columns to match
    return csr_array((np.ones(len(columns), np.float32), columns, starts), shape=(len(starts) - 1, width))
