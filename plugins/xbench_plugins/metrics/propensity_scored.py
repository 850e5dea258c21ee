"""Metrics that weigh a hit by its label's inverse propensity (Jain, Prabhu and Varma 2016).

Each is a ratio of sums, not a mean of ratios: what the ranking gained, over what a perfect one would.
"""

import numpy as np

import xbench
from xbench_plugins.metrics.plain import Terms, Vector, discounts, ideal_dcg


class Precision(xbench.Metric):
    """Propensity-scored precision: Σ h q, over the k largest q among the row's true labels."""

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        return _gained_and_possible(outcome, np.ones(k))


class Recall(xbench.Metric):
    """Propensity-scored recall: as PSP, with each row's two terms divided by |y|."""

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        return _gained_and_possible(outcome, np.ones(k), np.maximum(outcome.true_counts, 1.0))


class NDCG(xbench.Metric):
    """Propensity-scored nDCG: Σ h q d / I, over the same for the true labels in order of q."""

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        return _gained_and_possible(outcome, discounts(k), ideal_dcg(outcome, k))


class MatlabNDCG(xbench.Metric):
    """PSnDCG as the SwiftXML authors' Matlab scripts have it: every row is divided by all k discounts, not by I."""

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        return _gained_and_possible(outcome, discounts(k), discounts(k).sum())


def _gained_and_possible(outcome: xbench.Outcome, by_rank: Vector, divisor: Vector | float = 1.0) -> Terms:
    k = len(by_rank)
    return outcome.gains[:, :k] @ by_rank / divisor, outcome.ideal_gains[:, :k] @ by_rank / divisor
