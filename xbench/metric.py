"""The interface of a metric, and what it is computed from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from xbench.matrices import contains, entry_rows
from xbench.ranking import Ranking


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a metric is computed from: a ranking and the hidden labels. Its derived arrays are read-only.

    Attributes:
        ranking: The predictions, with at least k columns and no revealed label.
        truth: The hidden labels, as a rows × labels matrix.
        inverse_propensities: Each label's weight in the propensity-scored metrics.
    """

    ranking: Ranking
    truth: csr_array
    inverse_propensities: NDArray[np.float64]

    @cached_property
    def hits(self) -> NDArray[np.bool_]:
        """Whether each ranked label is true. Padding is a miss."""
        return _read_only(contains(self.truth, self.ranking.labels))

    @cached_property
    def true_counts(self) -> NDArray[np.int32]:
        """How many true labels each row has."""
        return _read_only(np.diff(self.truth.indptr))

    @cached_property
    def gains(self) -> NDArray[np.float64]:
        """The inverse propensity of each hit, and 0 for a miss."""
        return _read_only(self.hits * self.inverse_propensities[self.ranking.labels])

    @cached_property
    def ideal_gains(self) -> NDArray[np.float64]:
        """The `gains` of a perfect ranking: each row's true labels, the rarest first."""
        rows, weights = entry_rows(self.truth), self.inverse_propensities[self.truth.indices]
        weights = weights[np.lexsort((-weights, rows))]
        ranks = np.arange(len(rows)) - self.truth.indptr[rows]
        ideal = np.zeros_like(self.ranking.labels, np.float64)
        fits = ranks < ideal.shape[1]
        ideal[rows[fits], ranks[fits]] = weights[fits]
        return _read_only(ideal)


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Every metric gets the same arrays, so one that wrote to them would change the others' values."""
    array.flags.writeable = False
    return array


class Metric:
    """A measure of each row's top k labels, where higher is better.

    Define `terms` if the metric is a ratio of sums over rows, and otherwise `value`. Only a metric with terms gets
    confidence intervals and significance tests. Its name is its key in the `xbench_metrics` hook.
    """

    def terms(self, outcome: Outcome, k: int) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None:
        """Split the metric by row.

        Args:
            outcome: The ranking and the hidden labels.
            k: How many of each row's labels count.

        Returns:
            Each row's numerator and denominator, where the metric is the ratio of their sums. For a plain mean, the
            denominators are ones. None if the metric cannot be split.
        """
        return None

    def value(self, outcome: Outcome, k: int) -> float:
        """Compute the metric over all rows.

        Args:
            outcome: The ranking and the hidden labels.
            k: How many of each row's labels count.

        Returns:
            A fraction, which tables show as a percentage. By default it is the ratio of the sums of `terms`, or 0 if
            the denominators sum to 0.

        Raises:
            NotImplementedError: The subclass defines neither method.
        """
        terms = self.terms(outcome, k)
        if terms is None:
            raise NotImplementedError(f"{type(self).__name__} must define terms() or value()")
        numerator, denominator = (float(np.sum(term)) for term in terms)
        return numerator / denominator if denominator else 0.0
