"""Rows as the sources see them: features, texts and known labels on one scale, whatever their units."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

import xbench
from xbench_plugins.kernels.arrays import Csr, Doubles, label_counts, to_kernel
from xbench_plugins.kernels.csr import (
    keep_largest,
    row_count,
    row_sizes,
    side_by_side,
    take_rows,
    unit_length,
    with_values,
)
from xbench_plugins.kernels.voting import inverse_frequencies
from xbench_plugins.learners.warmtree.text import TextReader, Texts

_KNOWN_LENGTH = 0.7
_SHORT_ENTRIES = 64
_DENSE_SHARE = 0.5
_OUTLIER_FACTOR = 10

Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class View:
    """Some rows, ready to be compared."""

    features: Csr
    """At unit length."""
    labels: Csr
    """The labels known for each row."""
    idf: Doubles
    """The weight of each label."""
    texts: Texts | None = None
    reader: TextReader | None = None
    times: NDArray[np.int64] | None = None
    """For training rows that were split by time, a number that grows with it."""
    _text_spaces: dict[str, Csr] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return row_count(self.labels)

    def space(self, name: str, threads: int = 1) -> Csr:
        """The rows at unit length.

        Args:
            name: Their "features", their known "labels", the two side by side ("joint"), or WarmTree's own features of
                their "text" or "title". With "short " before it, only each row's largest features are kept.
            threads: The number of threads that read texts.
        """
        kind = name.removeprefix("short ")
        if kind == "labels":
            return unit_length(with_values(self.labels, self.labels.values * self.idf[self.labels.ids]))
        rows = self.features if kind in ("features", "joint") else self._text_space(kind, threads)
        if kind != name:
            rows = unit_length(keep_largest(rows, _SHORT_ENTRIES))
        return unit_length(side_by_side(rows, self.space("labels"), _KNOWN_LENGTH)) if kind == "joint" else rows

    def take(self, rows: NDArray[np.integer] | slice) -> "View":
        texts = None if self.texts is None else self.texts.take(rows)
        spaces = {name: take_rows(space, rows) for name, space in self._text_spaces.items()}
        times = None if self.times is None else self.times[rows]
        features, labels = take_rows(self.features, rows), take_rows(self.labels, rows)
        return View(features, labels, self.idf, texts, self.reader, times, spaces)

    def with_labels(self, labels: Csr) -> "View":
        return replace(self, labels=labels)

    def without_texts(self) -> "View":
        return View(self.features, self.labels, self.idf, Texts.of([""] * self.size), self.reader)

    def _text_space(self, name: str, threads: int) -> Csr:
        if name not in self._text_spaces:
            assert self.reader is not None and self.texts is not None
            self._text_spaces[name] = self.reader.features(self.texts, name == "title", threads)
        return self._text_spaces[name]


@xbench.stored_as("warmtree.Scaling")
class Scaling(NamedTuple):
    """Standardises dense features, and weights sparse counts by IDF. Other sparse features come with their weights."""

    factors: Doubles
    centre: Doubles | None
    label_idf: Doubles

    @classmethod
    def fit(cls, rows: xbench.Rows) -> Self:
        features, label_idf = rows.features, inverse_frequencies(rows.labels)
        if features.nnz <= _DENSE_SHARE * features.shape[0] * features.shape[1]:
            return cls(_sparse_factors(features), None, label_idf)
        values = features.toarray()
        spreads = values.std(axis=0, dtype=np.float64)
        varies = values.max(axis=0) > values.min(axis=0)
        return cls(varies / np.where(varies, spreads, 1), values.mean(axis=0, dtype=np.float64), label_idf)

    def view(self, rows: xbench.Rows, reader: TextReader | None = None) -> View:
        texts = None if reader is None else Texts.of_rows(rows, reader.tokeniser)
        return View(self.scaled(rows.features), to_kernel(rows.labels), self.label_idf, texts, reader)

    def scaled(self, features: sparse.csr_array) -> Csr:
        if self.centre is None:
            unit = unit_length(to_kernel(features))
            return unit_length(with_values(unit, unit.values * self.factors[unit.ids]))
        standard = ((features.toarray() - self.centre) * self.factors).clip(-_OUTLIER_FACTOR, _OUTLIER_FACTOR)
        # The constant keeps a row's distance from the centre, which unit length would lose.
        with_constant = np.hstack([standard, np.ones((len(standard), 1))], dtype=np.float32)
        return unit_length(to_kernel(sparse.csr_array(with_constant)))


def seen_in_stages(rows: int, is_late: Flags | None) -> list[Flags]:
    """The rows that the sources have seen after each stage: all but the late ones, if there are any, and then all."""
    every_row = np.ones(rows, bool)
    return [every_row] if is_late is None else [~is_late, every_row]


def reveal_some(labels: Csr, shares: NDArray[np.floating], random: np.random.Generator) -> tuple[Csr, Csr]:
    """The revealed and the hidden labels. From a share of 0 up to 1, a row reveals from one label to all but one."""
    others = np.maximum(row_sizes(labels) - 1, 0)
    return split_labels(labels, np.sign(others) + (shares * others).astype(np.int64), random)


def split_labels(labels: Csr, counts: NDArray[np.int64], random: np.random.Generator) -> tuple[Csr, Csr]:
    """So many of each row's labels, at random, and the others."""
    sizes = row_sizes(labels)
    row = np.repeat(np.arange(len(sizes)), sizes)
    shuffled = labels.ids[np.argsort(row + random.random(len(row)) / 2)]
    is_revealed = np.arange(len(row)) - labels.starts[row] < counts[row]
    starts = np.concatenate([[0], np.cumsum(counts)])
    return (
        Csr(starts, shuffled[is_revealed], labels.values[is_revealed], labels.columns),
        Csr(labels.starts - starts, shuffled[~is_revealed], labels.values[~is_revealed], labels.columns),
    )


def _sparse_factors(features: sparse.csr_array) -> Doubles:
    """Column weights. A column far larger than the others, such as a price among words, is scaled down."""
    counts = label_counts(features)
    squares = np.bincount(features.indices, np.square(features.data, dtype=np.float64), features.shape[1])
    sizes = np.sqrt(squares / np.maximum(counts, 1))
    usual = np.median(sizes[counts > 0]) if features.nnz else 1.0
    factors = usual / np.where(sizes > _OUTLIER_FACTOR * usual, sizes, usual)
    are_counts = (features.data == np.round(features.data)).all()
    return factors * inverse_frequencies(features) if are_counts else factors
