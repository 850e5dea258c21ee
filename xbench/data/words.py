"""Splitting texts into words, and counting them."""

import itertools
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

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
    words, words_of_tokens = _split_tokens(numbered.dictionary)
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
    columns = numbered.indices.to_numpy()
    starts = tokens.offsets.to_numpy().astype(np.int32)  # or SciPy would widen the columns to match
    shape = (len(texts), len(numbered.dictionary))
    return numbered.dictionary, csr_array((np.ones(len(columns), np.float32), columns, starts), shape=shape)


def _split_tokens(tokens: Any) -> tuple[list[str], csr_array]:
    """Return the distinct words, and a tokens × words matrix. Arrow handles those that are one ASCII word."""
    import pyarrow as pa
    import pyarrow.compute as pc

    as_text = tokens.view(pa.large_string())
    is_word = pc.ascii_is_alnum(as_text)
    others = b" ".join(tokens.filter(pc.invert(is_word)).to_numpy(zero_copy_only=False))
    split = pa.array(map(split_words, others.decode(errors="surrogatepass").split(" ")), pa.large_list(as_text.type))
    numbered = pa.concat_arrays([pc.ascii_lower(as_text.filter(is_word)), split.values]).dictionary_encode()
    plain, mixed = (np.flatnonzero(is_word.to_numpy(zero_copy_only=False) == kind) for kind in (True, False))
    rows = np.concatenate([plain, mixed[pc.list_parent_indices(split).to_numpy()]]).astype(np.int32)
    shape = (len(tokens), len(numbered.dictionary))
    matrix = csr_array((np.ones(len(rows), np.float32), (rows, numbered.indices.to_numpy())), shape=shape)
    return numbered.dictionary.to_numpy(zero_copy_only=False).tolist(), matrix
