"""The heap that keeps the k best labels of a row, for `Ranking.from_scores` and for the learners' kernels.

A row of the output is the working space: a heap with the worst label at its root, which starts full of padding.
`offer` each candidate, then `sort_best_first`. Ties go to the lower label id.
"""

import contextlib
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

_Labels = NDArray[np.int32]
_Scores = NDArray[np.floating]


def _kernel(function: Any) -> Any:
    """Numba's own cache is enough here, as these kernels call nothing in another file."""
    compiled = numba.njit(nogil=True)(function)
    with contextlib.suppress(RuntimeError, AttributeError):  # no folder is writable, or compilation is turned off
        compiled.enable_caching()
    return compiled


@numba.njit(nogil=True, inline="always")
def offer(labels: _Labels, scores: _Scores, label: int, score: float) -> None:
    """Keep a label if it beats the worst one in the heap. A score of NaN or -inf is never kept.

    Args:
        labels: One row of the output, filled with -1 before the first offer.
        scores: The same row's scores, filled with -inf before the first offer.
        label: The candidate's id.
        score: The candidate's score.
    """
    rounded = scores.dtype.type(score)
    if rounded >= scores[0] and (rounded > scores[0] or label < labels[0]):
        _sift_down(labels, scores, len(labels), np.int32(label), rounded)


@_kernel
def sort_best_first(labels: _Labels, scores: _Scores) -> None:
    """Sort the heap that `offer` built, in place, so that it is a row of a ranking."""
    for size in range(len(labels) - 1, 0, -1):
        label, score = labels[size], scores[size]
        labels[size], scores[size] = labels[0], scores[0]
        _sift_down(labels, scores, size, label, score)


@_kernel
def fill_from_dense(matrix: _Scores, labels: _Labels, scores: _Scores) -> None:
    """Fill the padded `labels` and `scores` with the best of each row of a matrix."""
    for row in range(len(matrix)):
        values, best_labels, best_scores = matrix[row], labels[row], scores[row]
        for label in range(len(values)):
            if values[label] > best_scores[0]:  # labels come in order, so a tie never wins
                _sift_down(best_labels, best_scores, len(best_labels), np.int32(label), values[label])
        sort_best_first(best_labels, best_scores)


@_kernel
def fill_from_sparse(
    starts: NDArray[np.int64], ids: _Labels, values: _Scores, width: int, labels: _Labels, scores: _Scores
) -> bool:
    """As `fill_from_dense`, for a CSR matrix in any order. Returns False, unfinished, if a row repeats a column."""
    last_row = np.full(width, -1, np.int64)
    for row in range(len(labels)):
        best_labels, best_scores = labels[row], scores[row]
        for at in range(starts[row], starts[row + 1]):
            if last_row[ids[at]] == row:
                return False
            last_row[ids[at]] = row
            if values[at] >= best_scores[0]:
                offer(best_labels, best_scores, ids[at], values[at])
        sort_best_first(best_labels, best_scores)
    return True


@_kernel
def _sift_down(labels: _Labels, scores: _Scores, size: int, label: np.int32, score: float) -> None:
    """Put the label in place of the root, among the first `size` entries."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += _worse(labels[child + 1], scores[child + 1], labels[child], scores[child])
        if not _worse(labels[child], scores[child], label, score):
            break
        labels[at], scores[at] = labels[child], scores[child]
        at = child
    labels[at], scores[at] = label, score


@_kernel
def _worse(label: np.int32, score: float, other_label: np.int32, other_score: float) -> Any:
    return (score < other_score) | ((score == other_score) & (label > other_label))
