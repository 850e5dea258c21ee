"""Closer looks at rankings of one level and seed: by label frequency, by score threshold, and row by row."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from xbench.metric import Outcome
from xbench.ranking import PAD
from xbench.report.blocks import Example
from xbench.results.stored_dataset import StoredDataset

Vector = NDArray[np.float64]

_BINS = 5
_THRESHOLDS = 300
_EXAMPLES = 4
_MOST_LABELS = 12


class Bins(NamedTuple):
    """Labels from head to tail. Each bin holds about the same share of the hidden labels."""

    of_label: NDArray[np.intp]
    names: list[str]
    """The range of training rows that the labels of each bin have."""


class Curve(NamedTuple):
    """Precision and recall over all (row, label) pairs that score at least each threshold, the highest first."""

    thresholds: Vector
    precision: Vector
    recall: Vector

    @property
    def f1(self) -> Vector:
        return 2 * self.precision * self.recall / np.maximum(self.precision + self.recall, 1e-300)


def frequency_bins(label_counts: NDArray[np.int64], truth: csr_array) -> Bins:
    counts = label_counts[truth.indices]
    floors = np.unique(np.quantile(counts, np.arange(_BINS) / _BINS, method="lower"))
    ceilings = [*(floors[1:] - 1), counts.max()]
    names = [f"{low:,}" if low == high else f"{low:,}–{high:,}" for low, high in zip(floors, ceilings, strict=True)]
    from_tail = np.maximum(np.searchsorted(floors, label_counts, side="right") - 1, 0)
    return Bins(len(floors) - 1 - from_tail, names[::-1])


def recall_by_bin(outcome: Outcome, bins: Bins, k: int) -> Vector:
    """The share of each bin's hidden labels that reach the top k."""
    found = outcome.ranking.labels[:, :k][outcome.hits[:, :k]]
    hits, hidden = (
        np.bincount(bins.of_label[each], minlength=len(bins.names)) for each in (found, outcome.truth.indices)
    )
    return hits / hidden


def threshold_curve(outcome: Outcome) -> Curve:
    ranking = outcome.ranking
    scores, right = np.sort(ranking.scores[ranking.labels != PAD]), np.sort(ranking.scores[outcome.hits])
    if not len(scores):
        return Curve(*np.empty((3, 0)))
    # Spaced by ratio, as the curve moves most among the few highest scores. It starts where precision is not just luck.
    kept = np.geomspace(max(len(ranking) // 100, 1), len(scores), _THRESHOLDS).round().astype(int)
    thresholds = np.unique(scores[-np.minimum(kept, len(scores))])[::-1]
    tagged, hits = (len(each) - np.searchsorted(each, thresholds) for each in (scores, right))
    return Curve(thresholds.astype(np.float64), hits / tagged, hits / outcome.truth.nnz)


def examples(
    dataset: StoredDataset, revealed: csr_array, hidden: csr_array, top: Mapping[str, NDArray[np.int32]]
) -> list[Example]:
    """A few rows drawn by lot, never for how a learner did on them. `top` is each variant's ranked labels."""

    def name(label: int) -> str:
        return dataset.label_names[label] if dataset.label_names else f"#{label}"

    def names(labels: NDArray[np.int32]) -> list[str]:
        more = len(labels) - _MOST_LABELS
        return [*map(name, labels[:_MOST_LABELS]), *[f"and {more:,} more"] * (more > 0)]

    has_hidden = np.diff(hidden.indptr) > 0
    has_both = has_hidden & (np.diff(revealed.indptr) > 0)
    candidates = np.flatnonzero(has_both if has_both.any() else has_hidden)
    found = []
    for row in np.sort(np.random.default_rng(0).choice(candidates, min(_EXAMPLES, len(candidates)), replace=False)):
        shown, truth = (labels.indices[labels.indptr[row] : labels.indptr[row + 1]] for labels in (revealed, hidden))
        predicted = {
            variant: [(name(label), label in truth) for label in labels[row] if label != PAD]
            for variant, labels in top.items()
        }
        text = " ".join(dataset.test_excerpts[row].split()) if dataset.test_excerpts else ""
        found.append(Example(f"Test row {row}", text, names(shown), names(truth), predicted))
    return found
