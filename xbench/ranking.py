"""What a learner predicts: for each row, its best labels in order."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

PAD = -1


@dataclass(frozen=True, eq=False)
class Ranking:
    """`labels` (n × k int32, best first, padded with -1) and their `scores` (float32, -inf under the padding)."""

    labels: NDArray[np.int32]
    scores: NDArray[np.float32]

    def __post_init__(self) -> None:
        labels = np.asarray(self.labels)
        with np.errstate(over="ignore"):
            scores = np.asarray(self.scores, np.float32)
        if labels.ndim != 2 or labels.shape != scores.shape:
            raise ValueError(f"a ranking needs labels and scores of one shape, n × k: {labels.shape}, {scores.shape}")
        if labels.dtype.kind not in "iu" and labels.size:
            raise ValueError(f"a ranking's labels must be integer ids, not {labels.dtype}")
        if labels.dtype != np.int32:
            # A plain cast would wrap a huge id round to a valid one.
            labels = np.clip(labels.astype(np.float64), -(2**31), 2**31 - 1).astype(np.int32)
        object.__setattr__(self, "labels", labels)
        object.__setattr__(self, "scores", np.where(labels == PAD, np.float32(-np.inf), scores))

    def __len__(self) -> int:
        return len(self.labels)

    @classmethod
    def from_scores(cls, scores: Any, k: int) -> Self:
        """The k best labels of each row of an n × L matrix. Ties go to the lower id.

        A label that a sparse matrix does not store, or that scores -inf, was not scored, and is not ranked.
        """
        if sparse.issparse(scores):
            scores = sparse.csr_array(scores, copy=True)
            scores.sum_duplicates()
            spans = map(slice, scores.indptr[:-1], scores.indptr[1:])
            rows = ((scores.indices[span], scores.data[span]) for span in spans)
        else:
            scores = np.asarray(scores)
            if scores.ndim != 2:
                raise ValueError(f"scores must be a matrix, rows × labels, not of shape {scores.shape}")
            every_label = np.arange(scores.shape[1])
            rows = ((every_label, row) for row in scores)
        top_labels = np.full((scores.shape[0], k), PAD, np.int32)
        top_scores = np.full((scores.shape[0], k), -np.inf)
        for row, (labels, values) in enumerate(rows):
            if np.isnan(values).any():
                raise ValueError(f"row {row} has a NaN score")
            best = _best(values.astype(np.float64), k)
            top_labels[row, : len(best)] = labels[best]
            top_scores[row, : len(best)] = values[best]
        return cls(top_labels, top_scores)

    def top(self, k: int) -> "Ranking":
        """The same ranking, cut or padded to k columns."""
        padding = ((0, 0), (0, max(0, k - self.labels.shape[1])))
        return Ranking(np.pad(self.labels[:, :k], padding, constant_values=PAD), np.pad(self.scores[:, :k], padding))


def _best(values: NDArray[np.float64], k: int) -> NDArray[np.intp]:
    """The positions of the k largest values above -inf, the earlier first among equals."""
    floor = np.partition(values, -k)[-k] if len(values) > k else -np.inf
    contenders = np.flatnonzero(values >= floor if floor > -np.inf else values > floor)
    return contenders[np.argsort(-values[contenders], kind="stable")[:k]]
