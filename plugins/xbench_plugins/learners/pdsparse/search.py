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

    Scores come from `samples` of the row's features, or from as many more as are cheap beside the rest of its visit.
    Returns the cost, in weights read.
    """
    scores = np.zeros(weights.columns, np.float32)
    drawn, factors = np.empty(features.columns, np.int32), np.empty(features.columns, np.float32)
    cost = 0
    for place, row in enumerate(rows):
        span = slice(features.starts[row], features.starts[row + 1])
        ids, values = features.ids[span], features.values[span]
        budget = 2 * len(ids) * (duals.sizes[row] + found.shape[1])
        draws = max(samples, len(ids) * budget // (1 + _cost_of_lists(weights, ids)))
        count, spacing = _draw(ids, values, draws, stream, drawn, factors)
        for at in range(count):  # making up for the features left out keeps the scores unbiased
            factors[at] = np.copysign(max(abs(factors[at]), spacing), factors[at])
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


@fast_kernel
def thinned(weights: Csr, longest: int, stream: Stream) -> Csr:
    """W with a sample in place of each list that costs over `longest` reads, so that many labels cannot slow a search.

    The weights drawn keep their size: scaled up, the light ones would crowd the true rivals out.
    """
    starts = np.zeros_like(weights.starts)
    ids, values = np.empty_like(weights.ids), np.empty_like(weights.values)
    for feature in range(len(starts) - 1):
        span, end = slice(weights.starts[feature], weights.starts[feature + 1]), starts[feature]
        length = span.stop - span.start
        draws = length if _list_cost(length, weights.columns) <= longest else longest
        count, _ = _draw(weights.ids[span], weights.values[span], draws, stream, ids[end:], values[end:])
        starts[feature + 1] = end + count
    return Csr(starts, ids[: starts[-1]], values[: starts[-1]], weights.columns)


@inline_kernel
def _list_cost(length: int, labels: int) -> int:
    return length // _FULL_LIST_DISCOUNT if length == labels else length


@inline_kernel
def _cost_of_lists(weights: Csr, features: Ids) -> int:
    starts, cost = weights.starts, 0
    for feature in features:
        cost += _list_cost(starts[feature + 1] - starts[feature], weights.columns)
    return cost


@fast_kernel
def _draw(ids: Ids, values: Floats, draws: int, stream: Stream, kept_ids: Ids, kept: Floats) -> tuple[int, float]:
    """Keep up to `draws` entries, with chances in proportion to their size, or all if there are no more.

    The draws are evenly spaced, so none repeats. Returns their count and spacing, the size that is sure to be drawn.
    """
    spacing = 0.0
    if draws < len(ids):
        for value in values:
            spacing += abs(value) / draws
    count, ahead = 0, next_uniform(stream) * spacing
    for at, value in enumerate(values):
        ahead -= min(abs(value), spacing)
        if ahead <= 0:
            kept_ids[count], kept[count] = ids[at], value
            count, ahead = count + 1, ahead + spacing
    return count, spacing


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
                offer(found, best, ids[at], scores[label])
                floor = max(floor, best[0])
            scores[label] = 0
