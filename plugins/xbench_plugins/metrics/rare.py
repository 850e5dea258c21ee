"""Metrics over the rare labels alone. No training row has an unseen label, and u is a row's true unseen labels.

The ranking is the ordinary one, so a rare label must compete with all the others for a place in the top k.
"""

import numpy as np
from numpy.typing import NDArray

import xbench
from xbench_plugins.metrics.plain import Terms, discounts


class TailRecall(xbench.Metric):
    """Recall on the tail: the share of the true tail labels that are in their rows' top k.

    The tail is the rarest labels that together make up a fifth of the training rows' labels, with any that are as rare
    as the last of them, and the unseen ones. The value is the total of hits on tail labels, divided by the total of
    true tail labels. It is 0 if no row has one.
    """

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        counts = _training_counts(outcome)
        ascending = np.sort(counts)
        limit = ascending[np.searchsorted(np.cumsum(ascending), counts.sum() / 5)]
        _, hits, true_counts = _among(counts <= limit, outcome, k)
        return hits.sum(axis=1, dtype=np.float64), true_counts.astype(np.float64)


class UnseenPrecision(xbench.Metric):
    """Precision on unseen labels: the share of the unseen labels in the top k that are true.

    The total of hits on unseen labels over all rows, divided by the total of unseen labels ranked. It is 0 for a
    learner that ranks none.
    """

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        ranked, hits, _ = _among(_training_counts(outcome) == 0, outcome, k)
        return hits.sum(axis=1, dtype=np.float64), ranked.sum(axis=1, dtype=np.float64)


class UnseenRecall(xbench.Metric):
    """Recall on unseen labels: the share of a row's true unseen labels that are in its top k.

    The mean of (hits on unseen labels) / |u|, over the rows with |u| > 0. It is 0 if there is no such row.
    """

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        _, hits, true_counts = _among(_training_counts(outcome) == 0, outcome, k)
        return hits.sum(axis=1) / np.maximum(true_counts, 1), (true_counts > 0).astype(np.float64)


class UnseenNDCG(xbench.Metric):
    """nDCG on unseen labels: like their recall, but a hit counts for more near the top.

    The mean of Σ h d / I with u as the truth, over the rows with |u| > 0. It is 0 if there is no such row.
    """

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        _, hits, true_counts = _among(_training_counts(outcome) == 0, outcome, k)
        ideal = np.cumsum(discounts(k))[np.clip(true_counts, 1, k) - 1]
        return hits @ discounts(k) / ideal, (true_counts > 0).astype(np.float64)


def _training_counts(outcome: xbench.Outcome) -> NDArray[np.int64]:
    if outcome.label_counts is None:
        raise xbench.InputError("the metrics of rare labels need the training counts; give Outcome its label_counts")
    return outcome.label_counts


def _among(chosen: NDArray[np.bool_], outcome: xbench.Outcome, k: int) -> tuple[NDArray, NDArray, NDArray]:
    """Which of the top k labels are chosen, which of those are hits, and each row's count of true chosen labels."""
    top = outcome.ranking.labels[:, :k]
    ranked = chosen[top] & (top >= 0)
    true_counts = (outcome.truth @ chosen.astype(np.float32)).astype(np.int64)
    return ranked, ranked & outcome.hits[:, :k], true_counts
