"""Metrics that give every label the same weight."""

import numpy as np
from numpy.typing import NDArray

import xbench

Vector = NDArray[np.float64]
Terms = tuple[Vector, Vector]


class Precision(xbench.Metric):
    """Precision: the share of the top k labels that are true.

    The mean over rows of Σ h / k. Padding is a miss, so a row that ranks only one label, a true one, has P@5 = 0.2.
    """

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        return _mean_of(outcome.hits[:, :k].sum(axis=1) / k)


class Recall(xbench.Metric):
    """Recall: the share of a row's true labels that are in its top k.

    The mean over rows of Σ h / |y|. A row with no true label scores 0, and counts in the mean.
    """

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        return _mean_of(outcome.hits[:, :k].sum(axis=1) / np.maximum(outcome.true_counts, 1))


class NDCG(xbench.Metric):
    """Normalised discounted cumulative gain: hits count for more near the top, and a perfect ranking scores 1.

    The mean over rows of Σ h d / I. A row with no true label scores 0, and counts in the mean.
    """

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        return _mean_of(outcome.hits[:, :k] @ discounts(k) / ideal_dcg(outcome, k))


class MeanAveragePrecision(xbench.Metric):
    """Mean average precision: the precision at each rank that holds a true label, averaged within each row.

    The mean over rows of Σ h · P@rank / min(k, |y|). A row with no true label scores 0, and counts in the mean.
    """

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        hits = outcome.hits[:, :k]
        precisions = hits.cumsum(axis=1) / np.arange(1, k + 1)
        return _mean_of((hits * precisions).sum(axis=1) / np.clip(outcome.true_counts, 1, k))


def discounts(k: int) -> Vector:
    return 1 / np.log2(np.arange(k) + 2.0)


def ideal_dcg(outcome: xbench.Outcome, k: int) -> Vector:
    """I for each row. A row with no true label gets 1, to avoid dividing 0 by 0."""
    return np.cumsum(discounts(k))[np.clip(outcome.true_counts, 1, k) - 1]


def _mean_of(values: Vector) -> Terms:
    return values, np.ones(len(values))
