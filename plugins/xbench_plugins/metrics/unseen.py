"""Metrics over the unseen labels: those that no training row has. u is a row's true unseen labels.

The ranking is the ordinary one, so an unseen label must compete with the seen labels for a place in the top k.
"""

import numpy as np
from numpy.typing import NDArray

import xbench
from xbench_plugins.metrics.plain import Terms, discounts


class Precision(xbench.Metric):
    """Precision on unseen labels: the share of the unseen labels in the top k that are true.

    The total of hits on unseen labels over all rows, divided by the total of unseen labels ranked. It is 0 for a
    learner that ranks none.
    """

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        ranked, hits, _ = _unseen(outcome, k)
        return hits.sum(axis=1, dtype=np.float64), ranked.sum(axis=1, dtype=np.float64)


class Recall(xbench.Metric):
    """Recall on unseen labels: the share of a row's true unseen labels that are in its top k.

    The mean of (hits on unseen labels) / |u|, over the rows with |u| > 0. It is 0 if there is no such row.
    """

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        _, hits, true_counts = _unseen(outcome, k)
        return hits.sum(axis=1) / np.maximum(true_counts, 1), (true_counts > 0).astype(np.float64)


class NDCG(xbench.Metric):
    """nDCG on unseen labels: like their recall, but a hit counts for more near the top.

    The mean of Σ h d / I with u as the truth, over the rows with |u| > 0. It is 0 if there is no such row.
    """

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        _, hits, true_counts = _unseen(outcome, k)
        ideal = np.cumsum(discounts(k))[np.clip(true_counts, 1, k) - 1]
        return hits @ discounts(k) / ideal, (true_counts > 0).astype(np.float64)


def _unseen(outcome: xbench.Outcome, k: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_], NDArray[np.int64]]:
    """Which of the top k labels are unseen, which of those are hits, and |u| for each row."""
    if outcome.label_counts is None:
        raise xbench.InputError("the metrics of unseen labels need the training counts; give Outcome its label_counts")
    is_unseen = outcome.label_counts == 0
    top = outcome.ranking.labels[:, :k]
    ranked = is_unseen[top] & (top >= 0)
    true_counts = (outcome.truth @ is_unseen.astype(np.float32)).astype(np.int64)
    return ranked, ranked & outcome.hits[:, :k], true_counts
