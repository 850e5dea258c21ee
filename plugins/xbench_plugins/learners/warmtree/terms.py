"""Counting and weighting words, word pairs or character n-grams in kernels, which `xbench.TfIdf` does in Python.

A term is known by a 31-bit hash of its characters. Saved models depend on the hash.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

import xbench
from xbench_plugins.kernels.arrays import Csr, Floats, Ids, Offsets
from xbench_plugins.kernels.jit import kernel
from xbench_plugins.kernels.simd import prefetch

_HASH_BITS = 31
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SPACE = 32

Codes = NDArray[np.uint32]


class Words(NamedTuple):
    """Texts as code points: their words, each with one space on either side."""

    starts: Offsets
    codes: Codes

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Words":
        """The texts must be those of `xbench.join_words`."""
        encoded = [text.encode() for text in texts]
        utf8 = np.frombuffer(bytearray().join(encoded), np.uint8)
        return _decode(np.array([len(text) for text in encoded], np.int64), utf8)


@xbench.stored_as("warmtree.Analyzer")
class Analyzer(NamedTuple):
    """Which terms to count: n-grams from `shortest` to `longest`, of words or of the characters within a word."""

    characters: bool
    shortest: int
    longest: int


class TermRows(NamedTuple):
    """The terms of some texts, and how many of the texts have each."""

    hashes: Ids
    frequencies: Offsets
    rows: int


@xbench.stored_as("warmtree.Vocabulary")
class Vocabulary(NamedTuple):
    analyzer: Analyzer
    hashes: Ids
    """Ascending. A term's place here is its column."""
    directory: Ids
    """Where the hashes with each value of their high bits start. Its length is a power of two, plus one."""
    idf: Floats

    @classmethod
    def of(cls, analyzer: Analyzer, parts: Sequence[TermRows], min_rows: int, max_terms: int) -> Self:
        """The commonest terms among those that `min_rows` of the texts have."""
        hashes, places = np.unique(np.concatenate([part.hashes for part in parts]), return_inverse=True)
        frequencies = np.bincount(places, np.concatenate([part.frequencies for part in parts]))
        rows = sum(part.rows for part in parts)
        if len(hashes) > max_terms:
            min_rows = max(min_rows, np.partition(frequencies, -max_terms)[-max_terms] + 1)
        kept = frequencies >= min_rows
        bits = (int(kept.sum()) // 2).bit_length()
        directory = np.searchsorted(hashes[kept] >> (_HASH_BITS - bits), np.arange((1 << bits) + 1))
        idf = 1 + np.log((1 + rows) / (1 + frequencies[kept]))
        return cls(analyzer, hashes[kept], directory.astype(np.int32), idf.astype(np.float32))

    def counts(self, terms: Csr) -> Csr:
        """From `count_terms`, how often each text has each term of the vocabulary."""
        shift = _HASH_BITS - (len(self.directory) - 2).bit_length()
        return _look_up(terms, self.hashes, self.directory, shift)

    def tf_idf(self, terms: Csr) -> Csr:
        starts, ids, counts, columns = self.counts(terms)
        return Csr(starts, ids, (1 + np.log(counts)) * self.idf[ids], columns)


def term_rows(terms: Csr) -> TermRows:
    return TermRows(*np.unique(terms.ids, return_counts=True), len(terms.starts) - 1)


@kernel
def _decode(lengths: Offsets, utf8: NDArray[np.uint8]) -> Words:
    """Decode while dropping repeated spaces, which saves two copies of the texts at four bytes a character."""
    starts, codes = np.zeros(len(lengths) + 1, np.int64), np.empty(len(utf8) + 2 * len(lengths), np.uint32)
    first, count = 0, 0
    for row, length in enumerate(lengths):
        codes[count] = previous = _SPACE
        count += 1
        for byte in utf8[first : first + length]:
            if byte < 0x80:
                codes[count] = byte
                count += (byte != _SPACE) | (previous != _SPACE)
            elif byte < 0xC0:  # it continues a character
                codes[count - 1] = codes[count - 1] << 6 | byte & 0x3F
            else:
                codes[count] = byte & (0x1F if byte < 0xE0 else 0x0F if byte < 0xF0 else 0x07)
                count += 1
            previous = byte
        codes[count] = _SPACE
        count += previous != _SPACE
        first, starts[row + 1] = first + length, count
    return Words(starts, codes[:count])


@kernel
def count_terms(analyzer: Analyzer, words: Words) -> Csr:
    """For each text, the hashes of its terms and how often each occurs."""
    rows, sizes = len(words.starts) - 1, analyzer.longest - analyzer.shortest + 1
    capacity = sizes * (words.starts[-1] - words.starts[0]) + 1
    starts, ids, counts = np.zeros(rows + 1, np.int64), np.empty(capacity, np.int32), np.empty(capacity, np.float32)
    # An open-addressed table of a row's terms, which holds their places plus 1. Earlier rows' places count as empty.
    places = np.zeros(16, np.int64)
    for row in range(rows):
        hashes = _hash_terms(analyzer, words.codes[words.starts[row] : words.starts[row + 1]])
        mask, first, count = 15, starts[row], starts[row]
        while mask < 4 * len(hashes):
            mask = 2 * mask + 1
        if mask >= len(places):
            places = np.zeros(mask + 1, np.int64)
        for term in hashes:
            slot = term & mask
            while places[slot] > first and ids[places[slot] - 1] != term:
                slot = (slot + 1) & mask
            if places[slot] <= first:
                ids[count], counts[count] = term, 0
                count += 1
                places[slot] = count
            counts[places[slot] - 1] += 1
        starts[row + 1] = count
    return Csr(starts, ids[: starts[-1]], counts[: starts[-1]], 1 << _HASH_BITS)


@kernel
def _hash_terms(analyzer: Analyzer, codes: Codes) -> Ids:
    characters, shortest, longest = analyzer
    hashes, count = np.empty((longest - shortest + 1) * len(codes) + 1, np.int32), 0
    for first in range(len(codes) - 1):
        if not characters and codes[first] != _SPACE:
            continue
        state, size = (np.uint64(codes[first]) + np.uint64(1)) * _MULTIPLIER, int(characters)
        for at in range(first + 1, len(codes)):
            ends_word = codes[at] == _SPACE
            state = ((state >> np.uint64(32)) ^ state ^ np.uint64(codes[at])) * _MULTIPLIER
            if characters or ends_word:
                size += 1
                hashes[count] = state >> np.uint64(64 - _HASH_BITS)
                count += size >= shortest
                if size == longest or (characters and ends_word):
                    break
    return hashes[:count]


@kernel
def _look_up(terms: Csr, hashes: Ids, directory: Ids, shift: int) -> Csr:
    """Replace each hash by its column, and drop those that have none."""
    starts = np.zeros(len(terms.starts), np.int64)
    ids, values = np.empty(len(terms.ids), np.int32), np.empty(len(terms.ids), np.float32)
    count = 0
    for row in range(len(starts) - 1):
        entries = range(terms.starts[row], terms.starts[row + 1])
        for at in entries:
            prefetch(directory, terms.ids[at] >> shift)
        for at in entries:
            prefetch(hashes, directory[terms.ids[at] >> shift])
        for at in entries:
            term, column = terms.ids[at], -1
            for place in range(directory[term >> shift], directory[(term >> shift) + 1]):
                column = place if hashes[place] == term else column
            ids[count], values[count] = column, terms.values[at]
            count += column >= 0
        starts[row + 1] = count
    return Csr(starts, ids[:count], values[:count], len(hashes))
