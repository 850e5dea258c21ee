"""Pooling the sources' proposals into one list for each query, with the evidence of every source."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Floats, Ids, Offsets, to_kernel
from xbench_plugins.kernels.jit import kernel
from xbench_plugins.kernels.topk import offer, padded, sort_best_first
from xbench_plugins.learners.warmtree.candidate_sources import Frequencies, QueryBatch, Source, TreeSource

BLOCK_ROWS = 512
# A source's proposal at rank r, from 0, scores 1 / (r + _RANK_OFFSET).
_RANK_OFFSET = 3
# The trees are the most accurate sources, and frequency should only fill the gaps.
_SOURCE_WEIGHTS = {TreeSource: 3.0, Frequencies: 0.1}


class Candidates(NamedTuple):
    labels: Ids
    """Rows × candidates, padded with -1. A row's known labels are not among them."""
    evidence: Floats
    """Rows × candidates × evidence columns."""
    prior: Floats
    """The logarithm of each candidate's fused score; -inf under padding."""


def gather(sources: Sequence[Source], batch: QueryBatch) -> Candidates:
    """The labels with the best fused score, by reciprocal rank fusion (Cormack, Clarke and Büttcher 2009)."""
    proposed = [source.propose(batch) for source in sources]
    proposals = np.hstack([each.labels for each in proposed])
    bounds = np.cumsum([0, *(each.labels.shape[1] for each in proposed)])
    weights = np.array([_SOURCE_WEIGHTS.get(type(source), 1.0) for source in sources], np.float32)
    labels, fused = padded(len(proposals), batch.depth)
    reciprocal_ranks = np.zeros((len(sources), *labels.shape), np.float32)
    _fuse(proposals, bounds, weights, to_kernel(batch.view.labels), labels, fused, reciprocal_ranks)

    columns = [*(4 * np.sqrt(reciprocal_ranks)), *(column for each in proposed for column in each.describe(labels))]
    evidence = np.empty((len(labels), len(columns), labels.shape[1]), np.float32)
    for place, column in enumerate(columns):
        evidence[:, place] = column
    evidence *= labels[:, None] >= 0
    prior = np.log(fused, out=fused, where=labels >= 0)
    return Candidates(labels, np.ascontiguousarray(evidence.transpose(0, 2, 1)), prior)


@kernel
def _fuse(
    proposals: Ids, bounds: Offsets, weights: Floats, known: Csr, labels: Ids, fused: Floats, reciprocal_ranks: Floats
) -> None:
    """Choose `labels`, with their `fused` scores and their `reciprocal_ranks` in each source."""
    # A label's slot is the first column of the proposals that holds it.
    unseen, is_known = -1, -2
    slots = np.full(known.columns, unseen, np.int32)
    by_source = np.zeros((proposals.shape[1], len(weights)), np.float32)
    totals = np.zeros(proposals.shape[1], np.float32)
    for row in range(len(proposals)):
        for at in range(known.starts[row], known.starts[row + 1]):
            slots[known.ids[at]] = is_known
        by_source[:], totals[:] = 0, 0
        for source in range(len(weights)):
            rank = _RANK_OFFSET
            for column in range(bounds[source], bounds[source + 1]):
                label = proposals[row, column]
                if label >= 0 and slots[label] != is_known:
                    if slots[label] == unseen:
                        slots[label] = column
                    by_source[slots[label], source] = 1 / rank
                    totals[slots[label]] += weights[source] / rank
                    rank += 1
        best, best_fused = labels[row], fused[row]
        for column in range(proposals.shape[1]):
            if totals[column] > 0:
                offer(best, best_fused, proposals[row, column], totals[column])
        sort_best_first(best, best_fused)
        for place, label in enumerate(best):
            if label >= 0:
                for source in range(len(weights)):
                    reciprocal_ranks[source, row, place] = by_source[slots[label], source]
        for label in proposals[row]:
            slots[label] = unseen
        for at in range(known.starts[row], known.starts[row + 1]):
            slots[known.ids[at]] = unseen
