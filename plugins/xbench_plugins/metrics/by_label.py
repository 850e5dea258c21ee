"""Metrics over labels. They have no per-row terms, and so no intervals or tests."""

import numpy as np
from numpy.typing import NDArray

import xbench


class Coverage(xbench.Metric):
    """Distinct labels predicted correctly in some top k, over distinct labels in the truth."""

    def value(self, outcome: xbench.Outcome, k: int) -> float:
        correct, _, true = _counts_by_label(outcome, k)
        return float(np.count_nonzero(correct) / max(int(np.count_nonzero(true)), 1))


class MacroF1(xbench.Metric):
    """Mean F1 over all labels, with the top k as the predicted set. A label never true or predicted scores 0."""

    def value(self, outcome: xbench.Outcome, k: int) -> float:
        correct, predicted, true = _counts_by_label(outcome, k)
        return float(np.mean(2 * correct / np.maximum(predicted + true, 1)))


def _counts_by_label(outcome: xbench.Outcome, k: int) -> list[NDArray[np.intp]]:
    """How often each label is predicted correctly, is predicted, and is true."""
    top = outcome.ranking.labels[:, :k]
    occurrences = (top[outcome.hits[:, :k]], top[top >= 0], outcome.truth.indices)
    return [np.bincount(labels, minlength=outcome.truth.shape[1]) for labels in occurrences]
