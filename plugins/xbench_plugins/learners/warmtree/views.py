"""Rows as the sources see them: features and known labels on one scale, whatever their units."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

import xbench
from xbench_plugins.kernels.arrays import Doubles, Ids, label_counts, unit_rows, with_bias
from xbench_plugins.kernels.voting import inverse_frequencies, scale_columns

_KNOWN_LENGTH = 0.7
_DENSE_SHARE = 0.9


class View(NamedTuple):
    """Some rows, ready to be compared."""

    features: sparse.csr_array
    """At unit length."""
    labels: sparse.csr_array
    """The labels known for each row."""
    idf: Doubles
    """The weight of each label."""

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

    def showing(self, labels: sparse.csr_array) -> "View":
        return View(self.features, labels, self.idf)


class Scaling(NamedTuple):
    """Gives each feature's non-zero values the size of its IDF, after centring the features that most rows have.

    So TF-IDF stays much as it is, word counts become TF-IDF, and dense measurements are standardised.
    """

    centre: sparse.csr_array
    factors: Doubles
    label_idf: Doubles

    @classmethod
    def fit(cls, rows: xbench.Rows) -> Self:
        features, width = rows.features, rows.features.shape[1]
        counts = label_counts(features)
        sums = np.bincount(features.indices, features.data, width)
        squares = np.bincount(features.indices, np.square(features.data, dtype=np.float64), width)
        dense = counts > _DENSE_SHARE * len(rows)
        means = np.where(dense, sums / len(rows), 0)
        variances = squares / np.where(dense, len(rows), np.maximum(counts, 1)) - means**2
        # A constant feature says nothing, and its rounding errors must not be blown up.
        varies = variances > 1e-12 * means**2
        factors = varies * inverse_frequencies(features) / np.sqrt(np.where(varies, variances, 1))
        centre = sparse.csr_array((means * factors)[None], dtype=np.float32)
        return cls(centre, factors, inverse_frequencies(rows.labels))

    def view(self, rows: xbench.Rows) -> View:
        return View(self.scaled(rows.features), rows.labels, self.label_idf)

    def scaled(self, features: sparse.csr_array) -> sparse.csr_array:
        scaled = scale_columns(features, self.factors)
        if self.centre.nnz:
            # The constant keeps a row's distance from the centre, which unit length would lose.
            scaled = with_bias(scaled - self.centre[np.zeros(features.shape[0], np.int32)])
        return unit_rows(scaled)
