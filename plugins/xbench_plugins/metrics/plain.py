"""Metrics that count every label alike. Each is a mean over all rows, and a row with no true label scores 0."""

import numpy as np
from numpy.typing import NDArray

import xbench

Vector = NDArray[np.float64]
Terms = tuple[Vector, Vector]


class Precision(xbench.Metric):
    """Precision: Σ h / k. Padding is a miss, so one true label at rank 1 gives P@5 = 0.2."""

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        return _mean_of(outcome.hits[:, :k].sum(axis=1) / k)


class Recall(xbench.Metric):
    """Recall: Σ h / |y|, where y is the row's hidden labels."""

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        return _mean_of(outcome.hits[:, :k].sum(axis=1) / np.maximum(outcome.true_counts, 1))


class NDCG(xbench.Metric):
    """Normalised discounted gain: Σ h d / I, where I is the sum of the first min(k, |y|) discounts."""

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        return _mean_of(outcome.hits[:, :k] @ discounts(k) / ideal_dcg(outcome, k))


def discounts(k: int) -> Vector:
    return 1 / np.log2(np.arange(k) + 2.0)


def ideal_dcg(outcome: xbench.Outcome, k: int) -> Vector:
    """I for each row. A row with no true label gets 1, as it has nothing to divide."""
    return np.cumsum(discounts(k))[np.clip(outcome.true_counts, 1, k) - 1]


def _mean_of(values: Vector) -> Terms:
    return values, np.ones(len(values))
