"""Pooling the sources' proposals into one list for each query, with all that the sources say of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Floats, Ids, Offsets, to_kernel
from xbench_plugins.kernels.jit import kernel
from xbench_plugins.kernels.topk import offer, padded, sort_best_first
from xbench_plugins.learners.warmtree.candidate_sources import Frequencies, Question, Source, TreeSource

BLOCK_ROWS = 512
# A source's proposal in place r, from 0, gets the credit 1 / (r + _PLACE_OFFSET).
_PLACE_OFFSET = 3
# The trees are the surest guides before any learning, and frequency should only fill the gaps.
_SAY = {TreeSource: 3.0, Frequencies: 0.1}


class Candidates(NamedTuple):
    labels: Ids
    """Rows × candidates, padded with -1. A row's known labels are not among them."""
    evidence: Floats
    """Rows × candidates × measures."""
    prior: Floats
    """The logarithm of each candidate's credit from all sources; -inf under padding."""


def gather(sources: Sequence[Source], question: Question) -> Candidates:
    """The labels with the most credit, by reciprocal rank fusion (Cormack, Clarke and Büttcher 2009)."""
    opinions = [source.consult(question) for source in sources]
    proposals = np.hstack([opinion.proposals for opinion in opinions])
    bounds = np.cumsum([0, *(opinion.proposals.shape[1] for opinion in opinions)])
    say = np.array([_SAY.get(type(source), 1.0) for source in sources], np.float32)
    labels, credit = padded(len(proposals), question.depth)
    credits = np.zeros((len(sources), *labels.shape), np.float32)
    _fuse(proposals, bounds, say, to_kernel(question.view.labels), labels, credit, credits)

    measures = [*(4 * np.sqrt(credits)), *(measure for opinion in opinions for measure in opinion.describe(labels))]
    evidence = np.empty((len(labels), len(measures), labels.shape[1]), np.float32)
    for place, measure in enumerate(measures):
        evidence[:, place] = measure
    evidence *= labels[:, None] >= 0
    prior = np.log(credit, out=credit, where=labels >= 0)
    return Candidates(labels, np.ascontiguousarray(evidence.transpose(0, 2, 1)), prior)


@kernel
def _fuse(
    proposals: Ids, bounds: Offsets, say: Floats, known: Csr, labels: Ids, credit: Floats, credits: Floats
) -> None:
    """Choose `labels`, with their `credit` in all and their `credits` from each source."""
    # A label's slot is the first column of the proposals that holds it.
    unseen, is_known = -1, -2
    slots = np.full(known.columns, unseen, np.int32)
    earned = np.zeros((proposals.shape[1], len(say)), np.float32)
    totals = np.zeros(proposals.shape[1], np.float32)
    for row in range(len(proposals)):
        for at in range(known.starts[row], known.starts[row + 1]):
            slots[known.ids[at]] = is_known
        earned[:], totals[:] = 0, 0
        for source in range(len(say)):
            place = _PLACE_OFFSET
            for column in range(bounds[source], bounds[source + 1]):
                label = proposals[row, column]
                if label >= 0 and slots[label] != is_known:
                    if slots[label] == unseen:
                        slots[label] = column
                    earned[slots[label], source] = 1 / place
                    totals[slots[label]] += say[source] / place
                    place += 1
        best, best_credit = labels[row], credit[row]
        for column in range(proposals.shape[1]):
            if totals[column] > 0:
                offer(best, best_credit, proposals[row, column], totals[column])
        sort_best_first(best, best_credit)
        for place, label in enumerate(best):
            if label >= 0:
                for source in range(len(say)):
                    credits[source, row, place] = earned[slots[label], source]
        for label in proposals[row]:
            slots[label] = unseen
        for at in range(known.starts[row], known.starts[row + 1]):
            slots[known.ids[at]] = unseen
