"""Rows as the sources see them: features and known labels on one scale, whatever their units."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

import xbench
from xbench_plugins.kernels.arrays import Doubles, Ids, label_counts, unit_rows, with_bias
from xbench_plugins.kernels.voting import inverse_frequencies, scale_columns

_KNOWN_LENGTH = 0.7
_DENSE_SHARE = 0.5
_OUTLIER_FACTOR = 10


class View(NamedTuple):
    """Some rows, ready to be compared."""

    features: sparse.csr_array
    """At unit length."""
    labels: sparse.csr_array
    """The labels known for each row."""
    idf: Doubles
    """The weight of each label."""

    @property
    def size(self) -> int:
        return self.labels.shape[0]

    def space(self, name: str) -> sparse.csr_array:
        """The rows at unit length: their "features", their known "labels", or the two side by side ("joint")."""
        if name == "features":
            return self.features
        known = unit_rows(scale_columns(self.labels, self.idf))
        if name == "labels":
            return known
        return unit_rows(sparse.hstack([self.features, _KNOWN_LENGTH * known], format="csr"))

    def take(self, rows: Ids | slice) -> "View":
        return View(self.features[rows], self.labels[rows], self.idf)

    def with_labels(self, labels: sparse.csr_array) -> "View":
        return View(self.features, labels, self.idf)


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

    def view(self, rows: xbench.Rows) -> View:
        return View(self.scaled(rows.features), rows.labels, self.label_idf)

    def scaled(self, features: sparse.csr_array) -> sparse.csr_array:
        if self.centre is None:
            return unit_rows(scale_columns(unit_rows(features), self.factors))
        standard = ((features.toarray() - self.centre) * self.factors).clip(-_OUTLIER_FACTOR, _OUTLIER_FACTOR)
        # The constant keeps a row's distance from the centre, which unit length would lose.
        return unit_rows(with_bias(sparse.csr_array(standard.astype(np.float32))))


def split_labels(
    labels: sparse.csr_array, shares: NDArray[np.floating], random: np.random.Generator
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The revealed and the hidden labels. A row's share is rounded down, so any share below 1 hides a label."""
    sizes = np.diff(labels.indptr)
    row = np.repeat(np.arange(len(sizes)), sizes)
    revealed = labels.copy()
    shuffled = np.lexsort((random.random(labels.nnz), row))
    revealed.data[shuffled] = np.arange(labels.nnz) - labels.indptr[row] < np.floor(shares * sizes)[row]
    revealed.eliminate_zeros()
    return revealed, labels - revealed


def _sparse_factors(features: sparse.csr_array) -> Doubles:
    """Column weights. A column far larger than the others, such as a price among words, is scaled down."""
    counts = label_counts(features)
    squares = np.bincount(features.indices, np.square(features.data, dtype=np.float64), features.shape[1])
    sizes = np.sqrt(squares / np.maximum(counts, 1))
    usual = np.median(sizes[counts > 0]) if features.nnz else 1.0
    factors = usual / np.where(sizes > _OUTLIER_FACTOR * usual, sizes, usual)
    are_counts = (features.data == np.round(features.data)).all()
    return factors * inverse_frequencies(features) if are_counts else factors
