"""Pooling the sources' proposals into one list for each query, with the evidence of every source."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Floats, Ids, Offsets
from xbench_plugins.kernels.jit import kernel
from xbench_plugins.kernels.scratch import zeroed_ids
from xbench_plugins.kernels.selection import make_key, write_best
from xbench_plugins.kernels.topk import padded
from xbench_plugins.learners.warmtree.candidate_sources import Frequencies, Proposals, QueryBatch, Source, TreeSource
from xbench_plugins.learners.warmtree.local_ridge import LocalRidge

BLOCK_ROWS = 256
# A source's proposal at rank r, from 0, scores 1 / (r + _RANK_OFFSET).
_RANK_OFFSET = 3
# The trees and the ridge are the most accurate sources, and frequency should only fill the gaps.
_SOURCE_WEIGHTS = {TreeSource: 3.0, LocalRidge: 3.0, Frequencies: 0.1}
_KNOWN = -1


class Candidates(NamedTuple):
    labels: Ids
    """Rows × candidates, padded with -1. A row's known labels are not among them."""
    evidence: Floats
    """Rows × evidence columns × candidates."""
    prior: Floats
    """The logarithm of each candidate's fused score; -inf under padding."""


def gather(sources: Sequence[Source], batch: QueryBatch, ready: Mapping[int, Proposals] = {}) -> Candidates:
    """The labels with the best fused score, by reciprocal rank fusion (Cormack, Clarke and Büttcher 2009).

    `ready` holds the proposals of the sources that have been asked already, by their places in `sources`.
    """
    proposed = [ready[place] if place in ready else source.propose(batch) for place, source in enumerate(sources)]
    proposals = np.concatenate([each.labels for each in proposed], axis=1)
    bounds = np.cumsum([0, *(each.labels.shape[1] for each in proposed)])
    weights = np.array([_SOURCE_WEIGHTS.get(type(source), 1.0) for source in sources], np.float32)
    labels, fused = padded(len(proposals), batch.depth)
    known = batch.view.labels
    reciprocal_ranks = _fuse(proposals, bounds, weights, known, zeroed_ids(known.columns + 1), labels, fused)

    columns = [column for each in proposed for column in each.describe(labels)]
    evidence = np.empty((len(labels), len(sources) + len(columns), labels.shape[1]), np.float32)
    evidence[:, : len(sources)] = 4 * np.sqrt(reciprocal_ranks)
    for place, column in enumerate(columns, len(sources)):
        evidence[:, place] = column
    if labels[:, -1].min() < 0:
        evidence *= labels[:, None] >= 0
    return Candidates(labels, evidence, np.log(fused, out=fused, where=labels >= 0))


@kernel
def _fuse(
    proposals: Ids, bounds: Offsets, weights: Floats, known: Csr, slots: Ids, labels: Ids, fused: Floats
) -> Floats:
    """Choose `labels`, with their `fused` scores. Returns rows × sources × labels: their reciprocal ranks."""
    width, sources = proposals.shape[1], len(weights)
    reciprocal_ranks = np.zeros((len(labels), sources, labels.shape[1]), np.float32)
    # A proposed label gets the next slot, from 1.
    in_slot, totals = np.empty(width + 2, np.int32), np.zeros(width + 2, np.float32)
    by_source, keys = np.zeros((width + 2, sources), np.float32), np.empty(width, np.int64)
    for row in range(len(proposals)):
        own = known.ids[known.starts[row] : known.starts[row + 1]]
        for label in own:
            slots[label] = _KNOWN
        count = 0
        for source in range(sources):
            rank = _RANK_OFFSET
            for label in proposals[row, bounds[source] : bounds[source + 1]]:
                if label >= 0 and slots[label] != _KNOWN:
                    is_new = slots[label] == 0
                    in_slot[count + 1] = label
                    count += is_new
                    slots[label] += is_new * count
                    by_source[slots[label], source] = 1 / rank
                    totals[slots[label]] += weights[source] / rank
                    rank += 1
        for slot in range(1, count + 1):
            keys[slot - 1] = make_key(totals[slot], np.int64(in_slot[slot]))
        write_best(keys[:count], labels[row], fused[row])
        for place, label in enumerate(labels[row, :count]):
            for source in range(sources):
                reciprocal_ranks[row, source, place] = by_source[slots[label], source]
        for slot in range(1, count + 1):
            slots[in_slot[slot]], totals[slot] = 0, 0
            for source in range(sources):
                by_source[slot, source] = 0
        for label in own:
            slots[label] = 0
    return reciprocal_ranks
