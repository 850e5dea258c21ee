"""The source that learns what it means for a row to have, or to lack, each term of a label's text.

A cosine weighs terms by their rarity alone. But a row must name a place to be about it, and need not say "fiction" to
be a novel. So each term's weights come from the training rows, as relevance weights do (Robertson and Spärck Jones
1976). Labels share their terms, and so the weights also serve the labels that no row has.

The evidence is five sums over a label's terms, for each of the reader's groups of terms:

- gain: the log odds that a term adds if the query has it;
- precise gain: its gain, times the chance that a row with the term has some label with it;
- own gain: its gain, less where other leading candidates have the term too;
- loss: the log odds that a term takes away if the query lacks it;
- support: how much of the label's text the other leading candidates share.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

import xbench
from xbench_plugins.kernels.arrays import Csr, Doubles, Floats, Ids
from xbench_plugins.kernels.csr import column_sizes, row_sizes, take_rows
from xbench_plugins.kernels.jit import fast_kernel, kernel
from xbench_plugins.kernels.scratch import zeroed_floats, zeroed_ids
from xbench_plugins.learners.warmtree.candidate_sources import Evidence, Proposals, QueryBatch
from xbench_plugins.learners.warmtree.search import Index, Packed
from xbench_plugins.learners.warmtree.views import Flags

_GAIN, _PRECISE_GAIN, _OWN_GAIN, _LOSS, _SUPPORT = range(5)
# The candidate at rank r, from 0, leads with the weight 1 / (r + 2). A weight of 1 / _SHARING halves another's gain.
_LEADERS, _SHARING = 16, 8
# A term's own counts are added to this many of the average for terms of its kind.
_SMOOTHING = 1.5
_BANDS = 8

Groups = NDArray[np.uint8]


@xbench.stored_as("warmtree.TermMatches")
class TermMatches(NamedTuple):
    """Gives the five sums for each candidate. It proposes none of its own."""

    texts: Packed
    """Labels × terms."""
    weights: Floats
    """Each term's gain, precise gain and loss."""
    groups: Groups

    @classmethod
    def of(cls, index: Index, groups: Groups, rows: Csr, labels: Csr, is_seen: Flags) -> Self:
        """Learn from the rows that are seen. The index holds the labels' texts."""
        texts = index.rows(np.arange(labels.columns, dtype=np.int32))
        counts = column_sizes(take_rows(labels, np.flatnonzero(is_seen)))
        # Common labels count for less, as other sources know them well.
        shares = 1 / np.sqrt(counts.clip(1))
        sought = np.bincount(texts.ids, (counts * shares).repeat(row_sizes(texts)), texts.columns)
        in_rows, found, right = _count_matches(rows, labels, is_seen, texts, shares, zeroed_ids(texts.columns))
        # Terms are of one kind if they share a group, and about as many labels and rows have them.
        kinds = (groups * np.intp(_BANDS) + _band(column_sizes(texts), 2)) * _BANDS + _band(in_rows + 1, 4)
        recall, chance = _smoothed(found, sought, kinds).clip(0.01, 0.99), (in_rows + 0.5) / (is_seen.sum() + 1)
        gain, loss = np.log(recall / chance).clip(0), np.log((1 - chance) / (1 - recall)).clip(0)
        weights = np.column_stack([gain, gain * _smoothed(right, in_rows, kinds), loss]).astype(np.float32)
        return cls(index.items, weights, groups)

    def propose(self, batch: QueryBatch) -> Proposals:
        queries = batch.view.space("text")

        def describe(candidates: Ids) -> Evidence:
            sums = np.zeros((5, int(self.groups.max(initial=0)) + 1, *candidates.shape), np.float32)
            _compare(queries, self, candidates, zeroed_floats(2 * len(self.weights)).reshape(-1, 2), sums)
            return [*np.log1p(sums[:_SUPPORT]).reshape(-1, *candidates.shape) / 1.5, *3 * np.sqrt(sums[_SUPPORT])]

        return Proposals(np.empty((batch.view.size, 0), np.int32), describe)


def _band(counts: NDArray[np.floating], ratio: int) -> NDArray[np.intp]:
    return np.searchsorted(ratio ** np.arange(1, _BANDS), counts, side="right")


def _smoothed(hits: Doubles, trials: NDArray[Any], kinds: NDArray[np.intp]) -> Doubles:
    """Each term's share of hits, drawn towards that of its kind, in which no term counts for more than one trial."""
    usual = (np.bincount(kinds, hits / (trials + 1)) + 0.3) / (np.bincount(kinds, trials / (trials + 1)) + 1)
    return (hits + _SMOOTHING * usual[kinds]) / (trials + _SMOOTHING)


@kernel
def _count_matches(rows: Csr, labels: Csr, is_seen: Flags, texts: Csr, shares: Floats, marks: Ids) -> Doubles:
    """For each term: the rows that have it, the shares of their labels that have it too, and the rows with any such."""
    counts = np.zeros((3, texts.columns))
    for row in range(len(is_seen)):
        if is_seen[row]:
            own = rows.ids[rows.starts[row] : rows.starts[row + 1]]
            for term in own:
                marks[term] = 1
            for label in labels.ids[labels.starts[row] : labels.starts[row + 1]]:
                for term in texts.ids[texts.starts[label] : texts.starts[label + 1]]:
                    if marks[term]:
                        counts[1, term] += shares[label]
                        marks[term] = 2
            for term in own:
                counts[0, term] += 1
                counts[2, term] += marks[term] == 2
                marks[term] = 0
    return counts


@fast_kernel
def _compare(queries: Csr, source: TermMatches, candidates: Ids, scratch: Floats, sums: Floats) -> None:
    """Fill `sums`, which is the five sums × groups × rows × candidates.

    For each term, `scratch` holds whether the query has it, and the weight of the leading candidates that have it.
    """
    (starts, entries, id_bits, scale, _), weights, groups = source
    mask = (1 << id_bits) - 1
    for row, labels in enumerate(candidates):
        own = queries.ids[queries.starts[row] : queries.starts[row + 1]]
        for term in own:
            scratch[term, 0] = 1
        for rank, label in enumerate(labels[:_LEADERS]):
            for at in range(starts[max(label, 0)], starts[label + 1]):
                scratch[entries[at] & mask, 1] += np.float32(1 / (rank + 2))
        for rank, label in enumerate(labels):
            itself = np.float32((rank < _LEADERS) / (rank + 2))
            for at in range(starts[max(label, 0)], starts[label + 1]):
                term, value = np.uint32(entries[at] & mask), np.float32((entries[at] >> id_bits) * scale)
                group, others = groups[term], max(scratch[term, 1] - itself, np.float32(0))
                if scratch[term, 0]:
                    sums[_GAIN, group, row, rank] += weights[term, 0]
                    sums[_PRECISE_GAIN, group, row, rank] += weights[term, 1]
                    sums[_OWN_GAIN, group, row, rank] += weights[term, 0] / (1 + _SHARING * others)
                else:
                    sums[_LOSS, group, row, rank] += weights[term, 2]
                sums[_SUPPORT, group, row, rank] += value * value * np.sqrt(others)
        for label in labels[:_LEADERS]:
            for at in range(starts[max(label, 0)], starts[label + 1]):
                scratch[entries[at] & mask, 1] = 0
        for term in own:
            scratch[term, 0] = 0
