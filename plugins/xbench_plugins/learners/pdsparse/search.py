"""The search: the sparse W finds the labels that a row should make active."""

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.jit import fast_kernel, inline_kernel
from xbench_plugins.kernels.randomness import Stream, next_below, next_uniform
from xbench_plugins.kernels.topk import offer
from xbench_plugins.learners.pdsparse.duals import Duals

# A list of all labels is added by SIMD, at about this fraction of the cost of a label in a sparse list.
_FULL_LIST_DISCOUNT = 8


@fast_kernel
def search(
    features: Csr, weights: Csr, duals: Duals, rows: Ids, samples: int, stream: Stream, found: Ids, best: Floats
) -> int:
    """Fill each row's line of `found` and `best`, which start padded, with its best inactive labels and their scores.

    Scores come from `samples` of the row's features. Returns the cost, in weights read.
    """
    scores = np.zeros(weights.columns, np.float32)
    drawn, factors = np.empty(features.columns, np.int32), np.empty(features.columns, np.float32)
    cost = 0
    for place, row in enumerate(rows):
        span = slice(features.starts[row], features.starts[row + 1])
        count = _draw(features.ids[span], features.values[span], samples, stream, drawn, factors)
        sparse_reads, full_lists = _add_lists(weights, drawn[:count], factors, scores)
        active = duals.labels[duals.starts[row] : duals.starts[row] + duals.sizes[row]]
        for label in active:
            scores[label] = -np.inf
        if full_lists or 2 * (sparse_reads + len(active)) > len(scores):
            _take_from_all(scores, found[place], best[place])
        else:
            _take_unscored(scores, duals.positives[row], stream, found[place], best[place])
            _take_from_lists(weights, drawn[:count], scores, found[place], best[place])
            for label in active:
                scores[label] = 0
        cost += sparse_reads + full_lists * len(scores) // _FULL_LIST_DISCOUNT
    return cost


@inline_kernel
def _draw(ids: Ids, values: Floats, samples: int, stream: Stream, drawn: Ids, factors: Floats) -> int:
    """Draw features with chances in proportion to |x|, and factors that leave the scores unbiased; return how many.

    The draws are evenly spaced, so none repeats, and a feature that is sure to be drawn keeps its own value.
    """
    spacing = 0.0
    if samples < len(ids):
        for value in values:
            spacing += abs(value) / samples
    count, ahead = 0, next_uniform(stream) * spacing
    for at, value in enumerate(values):
        ahead -= min(abs(value), spacing)
        if ahead <= 0:
            drawn[count], factors[count] = ids[at], np.copysign(max(abs(value), spacing), value)
            count, ahead = count + 1, ahead + spacing
    return count


@inline_kernel
def _add_lists(weights: Csr, drawn: Ids, factors: Floats, scores: Floats) -> tuple[int, int]:
    starts, ids, values, labels = weights
    sparse_reads, full_lists = 0, 0
    for place, feature in enumerate(drawn):
        first, last, factor = starts[feature], starts[feature + 1], factors[place]
        if last - first == labels:
            full_lists += 1
            for label in range(labels):
                scores[label] += factor * values[np.uint64(first + label)]
        else:
            sparse_reads += last - first
            for at in range(np.uint64(first), np.uint64(last)):
                scores[np.uint32(ids[at])] += factor * values[at]
    return sparse_reads, full_lists


@inline_kernel
def _take_from_all(scores: Floats, found: Ids, best: Floats) -> None:
    floor = best[0]
    for label in range(len(scores)):
        if scores[label] > floor:
            offer(found, best, label, scores[label])
            floor = best[0]
    scores[:] = 0


@inline_kernel
def _take_unscored(scores: Floats, count: int, stream: Stream, found: Ids, best: Floats) -> None:
    """Offer a few of the labels that score zero, which are at least half of all, and as good as one another."""
    for _ in range(min(count, len(found))):
        label = next_below(stream, len(scores))
        while scores[label] != 0:
            label = next_below(stream, len(scores))
        if label not in found:
            offer(found, best, label, 0.0)


@inline_kernel
def _take_from_lists(weights: Csr, drawn: Ids, scores: Floats, found: Ids, best: Floats) -> None:
    """Offer the labels that score above zero, and clear the scores."""
    starts, ids, floor = weights.starts, weights.ids, np.float32(0)
    for feature in drawn:
        for at in range(np.uint64(starts[feature]), np.uint64(starts[feature + 1])):
            label = np.uint32(ids[at])
            if scores[label] > floor:
                offer(found, best, label, scores[label])
                floor = max(floor, best[0])
            scores[label] = 0
