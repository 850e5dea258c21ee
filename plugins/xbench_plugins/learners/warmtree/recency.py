"""The source that only dates allow: labels drift, so what was used lately is likelier to be used next."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

import xbench
from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.csr import row_sizes
from xbench_plugins.learners.warmtree.candidate_sources import Proposals, QueryBatch

# A row's age is the share of the rows that are later, so no constant depends on the calendar.
_LIFETIMES = (0.01, 0.05, 0.25)
_LEAST_AGE = 0.003


@xbench.stored_as("warmtree.Recency")
class Recency(NamedTuple):
    """How often each label was used lately, and how long ago it was first and last used."""

    evidence: Floats
    """Evidence columns × labels."""
    commonest: Ids
    """The labels in the order of their recent use."""

    @classmethod
    def of(cls, labels: Csr, times: NDArray[np.int64]) -> Self:
        row_ages = 1 - np.searchsorted(np.sort(times), times, side="right") / len(times)
        ages = row_ages.repeat(row_sizes(labels))
        counts = [np.bincount(labels.ids, np.exp(-ages / lifetime), labels.columns) for lifetime in _LIFETIMES]
        youngest, oldest = np.ones(labels.columns), np.zeros(labels.columns)
        np.minimum.at(youngest, labels.ids, ages)
        np.maximum.at(oldest, labels.ids, ages)
        evidence = np.array([*np.log1p(counts), np.log(youngest + _LEAST_AGE), np.log(oldest + _LEAST_AGE)]) / 2
        return cls(evidence.astype(np.float32), np.argsort(-counts[1], kind="stable").astype(np.int32))

    def propose(self, batch: QueryBatch) -> Proposals:
        labels = self.commonest[None, : batch.depth // 2].repeat(batch.view.size, axis=0)
        return Proposals(labels, lambda candidates: list(self.evidence[:, candidates]))
