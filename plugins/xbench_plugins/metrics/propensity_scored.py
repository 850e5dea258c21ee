"""Metrics that weight a hit by its label's inverse propensity (Jain, Prabhu and Varma 2016).

Each is a ratio of sums, not a mean of ratios: what the ranking gained, over what a perfect one would.
"""

import numpy as np

import xbench
from xbench_plugins.metrics.plain import Terms, Vector, discounts, ideal_dcg


class Precision(xbench.Metric):
    """Propensity-scored precision: precision in which rare labels count for more, relative to a perfect ranking.

    The total of Σ h q over all rows, divided by the total of each row's k largest q among its true labels. A row with
    no true label adds nothing to either.
    """

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        return _gained_and_possible(outcome, np.ones(k))


class Recall(xbench.Metric):
    """Propensity-scored recall: recall in which rare labels count for more, relative to a perfect ranking.

    The total of Σ h q / |y| over all rows, divided by the same for a perfect ranking. A row with no true label adds
    nothing to either.
    """

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        return _gained_and_possible(outcome, np.ones(k), np.maximum(outcome.true_counts, 1.0))


class NDCG(xbench.Metric):
    """Propensity-scored nDCG: nDCG in which rare labels count for more, relative to a perfect ranking.

    The total of Σ h q d / I over all rows, divided by the same for the true labels in order of q. A row with no true
    label adds nothing to either.
    """

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        return _gained_and_possible(outcome, discounts(k), ideal_dcg(outcome, k))


class MatlabNDCG(xbench.Metric):
    """PSnDCG as the SwiftXML authors' Matlab scripts compute it, for comparing with their tables.

    Each row is divided by the sum of all k discounts instead of I, so a row with fewer than k true labels weighs less
    than in PSnDCG.
    """

    def terms(self, outcome: xbench.Outcome, k: int) -> Terms:
        return _gained_and_possible(outcome, discounts(k), discounts(k).sum())


def _gained_and_possible(outcome: xbench.Outcome, by_rank: Vector, divisor: Vector | float = 1.0) -> Terms:
    k = len(by_rank)
    return outcome.gains[:, :k] @ by_rank / divisor, outcome.ideal_gains[:, :k] @ by_rank / divisor
