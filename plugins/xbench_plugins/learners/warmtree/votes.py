"""Counting votes for labels, where a voter is a similar row, a known label or a feature."""

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.csr import add_products, row_count
from xbench_plugins.kernels.jit import kernel
from xbench_plugins.kernels.scratch import zeroed_floats, zeroed_ids
from xbench_plugins.kernels.selection import make_key, write_best
from xbench_plugins.kernels.topk import padded


def best_first(ids: Ids, scores: Floats, k: int) -> tuple[Ids, Floats]:
    """Each row's k best ids, and their scores. Padding goes last, and ties to the lower id."""
    best = padded(len(ids), k)
    _best_first(ids, scores.astype(np.float32, copy=False), *best)
    return best


def as_rows(ids: Ids, values: Floats, columns: int) -> Csr:
    """A matrix with each value in its id's column, leaving out the padding."""
    filled = ids >= 0
    starts = np.zeros(len(ids) + 1, np.int64)
    np.cumsum(filled.sum(axis=1), out=starts[1:])
    return Csr(starts, ids[filled], values[filled], columns)


def entries(matrix: Csr, columns: Ids) -> Floats:
    """`matrix[i, columns[i, r]]`, or 0 under padding."""
    return _entries(matrix, columns, zeroed_floats(matrix.columns + 1))


def most_voted(voters: Csr, votes: Csr, k: int) -> Ids:
    """The k largest columns in each row of `voters @ votes`, best first."""
    labels, scores = padded(row_count(voters), k)
    _most_voted(voters, votes, zeroed_floats(votes.columns), labels, scores)
    return labels


def tally(voters: Csr, weights: Floats, votes: Csr, labels: Ids) -> tuple[Floats, Floats]:
    """For each row's labels, the sum and the largest of `weight * votes[v, label]` over the row's voters v.

    Args:
        voters: Rows × voters. Its values are not read.
        weights: Weightings × the entries of `voters`.
        votes: Voters × labels.
        labels: Rows × labels to tally, padded with -1.

    Returns:
        Two arrays of weightings × rows × labels.
    """
    return _tally(voters, weights, votes, labels, zeroed_ids(votes.columns + 1))


def drop_rows_with_no_new_label(rows: Ids, labels: Csr, known: Csr) -> None:
    """Replace by padding each of a query's rows whose `labels` are all among its `known` ones."""
    _drop_rows_with_no_new_label(rows, labels, known, zeroed_floats(known.columns))


@kernel
def _best_first(ids: Ids, scores: Floats, best_ids: Ids, best_scores: Floats) -> None:
    keys = np.empty(ids.shape[1], np.int64)
    for row in range(len(ids)):
        count = 0
        for place in range(ids.shape[1]):
            keys[count] = make_key(scores[row, place], np.int64(ids[row, place]))
            count += ids[row, place] >= 0
        write_best(keys[:count], best_ids[row], best_scores[row])


@kernel
def _entries(matrix: Csr, columns: Ids, dense: Floats) -> Floats:
    found = np.empty(columns.shape, np.float32)
    for row in range(len(columns)):
        for at in range(matrix.starts[row], matrix.starts[row + 1]):
            dense[matrix.ids[at]] = matrix.values[at]
        for slot in range(columns.shape[1]):
            found[row, slot] = dense[columns[row, slot]]  # padding reads the spare last place
        for at in range(matrix.starts[row], matrix.starts[row + 1]):
            dense[matrix.ids[at]] = 0
    return found


@kernel
def _most_voted(voters: Csr, votes: Csr, sums: Floats, labels: Ids, scores: Floats) -> None:
    for row in range(len(labels)):
        touched = add_products(voters, row, votes, sums)
        keys, count = np.empty(len(touched), np.int64), 0
        for label in touched:
            keys[count] = make_key(sums[label], np.int64(label))
            count += sums[label] != 0
            sums[label] = 0
        write_best(keys[:count], labels[row], scores[row])


@kernel
def _tally(voters: Csr, weights: Floats, votes: Csr, labels: Ids, slots: Ids) -> tuple[Floats, Floats]:
    shape = (len(weights), len(labels), labels.shape[1])
    sums, largest = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    hit_slots, hit_votes = np.empty(shape[2] + 1, np.uint32), np.empty(shape[2] + 1, np.float32)
    for row in range(len(labels)):
        for place in range(labels.shape[1]):
            slots[labels[row, place]] = place + 1
        for at in range(voters.starts[row], voters.starts[row + 1]):
            voter, hits = voters.ids[at], np.uint64(0)
            for entry in range(np.uint64(votes.starts[voter]), np.uint64(votes.starts[voter + 1])):
                slot = slots[np.uint32(votes.ids[entry])]
                hit_slots[hits], hit_votes[hits] = slot - 1, votes.values[entry]
                hits += np.uint64(slot > 0)
            for hit in range(hits):
                for weighting in range(len(weights)):
                    place, vote = hit_slots[hit], weights[weighting, at] * hit_votes[hit]
                    sums[weighting, row, place] += vote
                    largest[weighting, row, place] = max(largest[weighting, row, place], vote)
        for place in range(labels.shape[1]):
            slots[labels[row, place]] = 0
    return sums, largest


@kernel
def _drop_rows_with_no_new_label(rows: Ids, labels: Csr, known: Csr, is_known: Floats) -> None:
    for query in range(len(rows)):
        own = known.ids[known.starts[query] : known.starts[query + 1]]
        for label in own:
            is_known[label] = 1
        for place, row in enumerate(rows[query]):
            if row >= 0 and labels.starts[row + 1] - labels.starts[row] <= len(own):
                has_new_label = False
                for at in range(labels.starts[row], labels.starts[row + 1]):
                    has_new_label |= not is_known[labels.ids[at]]
                rows[query, place] = row if has_new_label else -1
        for label in own:
            is_known[label] = 0
