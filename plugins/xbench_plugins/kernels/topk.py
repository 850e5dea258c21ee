"""Keeping the k best labels of a row, with ties going to the lower id.

A row of the output is the working space: a heap with the worst label at its root, which starts full of padding.
`offer` each candidate, then `sort_best_first`.
"""

from collections.abc import Callable

import numpy as np

import xbench
from xbench_plugins.kernels.arrays import Floats, Ids
from xbench_plugins.kernels.jit import inline_kernel, kernel
from xbench_plugins.kernels.threads import map_ranges


def rank_rows(
    fill: Callable[[int, int, Ids, Floats], None], rows: int, k: int, threads: int, size: int = 128
) -> xbench.Ranking:
    """Build a ranking on several threads, a range of rows at a time.

    Args:
        fill: Called as `fill(start, stop, labels, scores)`, it writes rows `start` to `stop` - 1 of the two arrays,
            which are `rows` × `k` and start as padding.
        rows: The number of rows to rank.
        k: The number of labels to keep for each row.
        threads: The number of threads.
        size: The number of rows in a range.

    Returns:
        The ranking that `fill` wrote.

    Raises:
        ValueError: If k is below 1.
    """
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}")
    labels, scores = padded(rows, k)
    map_ranges(lambda start, stop: fill(start, stop, labels, scores), rows, threads, size)
    return xbench.Ranking(labels, scores)


def padded(rows: int, k: int) -> tuple[Ids, Floats]:
    return np.full((rows, k), -1, np.int32), np.full((rows, k), -np.inf, np.float32)


@inline_kernel
def offer(labels: Ids, scores: Floats, label: int, score: float) -> None:
    """Keep a label if it beats the worst one kept so far. Ties go to the lower id; NaN and -inf are never kept.

    Args:
        labels: One row of the labels that `rank_rows` passes to `fill`. It is a heap until `sort_best_first`.
        scores: The same row of the scores.
        label: The label's id. Offer each label at most once for a row.
        score: Its score, which is rounded to float32.
    """
    rounded = np.float32(score)
    if rounded >= scores[0] and (rounded > scores[0] or label < labels[0]):
        _sift_down(labels, scores, len(labels), np.int32(label), rounded)


@kernel
def sort_best_first(labels: Ids, scores: Floats) -> None:
    """Sort a row in place, after its last `offer`: the best label first, and the padding last.

    Args:
        labels: The row of labels that `offer` filled.
        scores: The same row of the scores.
    """
    for size in range(len(labels) - 1, 0, -1):
        label, score = labels[size], scores[size]
        labels[size], scores[size] = labels[0], scores[0]
        _sift_down(labels, scores, size, label, score)


@kernel
def _sift_down(labels: Ids, scores: Floats, size: int, label: np.int32, score: np.float32) -> None:
    """Put the label in place of the root, among the first `size` entries."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and _worse(labels[child + 1], scores[child + 1], labels[child], scores[child]):
            child += 1
        if not _worse(labels[child], scores[child], label, score):
            break
        labels[at], scores[at] = labels[child], scores[child]
        at = child
    labels[at], scores[at] = label, score


@kernel
def _worse(label: np.int32, score: np.float32, other_label: np.int32, other_score: np.float32) -> np.bool_:
    return (score < other_score) | ((score == other_score) & (label > other_label))
