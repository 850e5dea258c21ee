import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

import xbench
from xbench import protocol
from xbench.matrices import as_labels

label_matrices = arrays(bool, st.tuples(st.integers(1, 6), st.integers(1, 12))).map(as_labels)


def split_mix(state):
    z = (state + 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def rows_of(matrix):
    return [set(np.flatnonzero(row)) for row in matrix.toarray()]


def test_the_order_of_revealing_is_fixed():
    labels = np.zeros((2, 10))
    labels[1, [1, 3, 4, 7, 9]] = 1
    revealed = [rows_of(protocol.reveal(as_labels(labels), level, 0)[0])[1] for level in (0, 20, 40, 60, 80)]

    assert split_mix(0) == 0xE220A8397B1DCDAF
    assert revealed == [set(), {3}, {3, 1}, {3, 1, 7}, {3, 1, 7, 4}]


@given(label_matrices, st.integers(0, 99), st.integers(0, 2**32 - 1))
def test_revealing_agrees_with_brute_force(labels, level, seed):
    revealed, hidden = protocol.reveal(labels, level, seed)
    for row, (own, shown, kept) in enumerate(zip(*map(rows_of, (labels, revealed, hidden)), strict=True)):
        order = sorted(own, key=lambda label: split_mix(split_mix(split_mix(seed) ^ row) ^ int(label)))
        assert shown == set(order[: level * len(own) // 100])
        assert kept == own - shown


def test_a_filtered_label_leaves_before_the_cut():
    kept = protocol.remove(xbench.Ranking([[7, 3, 5]], [[3, 2, 1]]), as_labels([np.arange(8) == 7]), 2)
    assert (kept.labels.tolist(), kept.scores.tolist()) == ([[3, 5]], [[2, 1]])


def test_each_batch_is_asked_for_the_depth_plus_its_greatest_loss(monkeypatch):
    monkeypatch.setattr(protocol, "BATCH_ROWS", 64)
    known = np.zeros((100, 300))
    known[70, :245] = 1
    queries, asked = xbench.Rows(None, known), []

    def rank(batch, k):
        asked.append((len(batch), k))
        return xbench.Ranking.from_scores(np.zeros(batch.labels.shape), k)

    ranking = protocol.rank_in_batches(rank, queries, queries.labels, 20, "it")
    assert asked == [(64, 20), (36, 265)]
    assert ranking.labels[70].tolist() == list(range(245, 265))


@pytest.mark.parametrize(
    ("labels", "scores", "fault"),
    [
        ([1, 1], [2, 1], "repeats a label"),
        ([1, 2], [np.nan, 1], "NaN"),
        ([1, 4], [2, 1], "outside 0 to 3"),
        ([1, -2], [2, 1], "outside 0 to 3"),
        ([1, 2**32], [2, 1], "outside 0 to 3"),
        ([-1, 2], [2, 1], "after its padding"),
        ([1, 2], [1, 2], "best first"),
    ],
)
def test_a_malformed_ranking_is_refused_with_its_maker_and_row(labels, scores, fault):
    with pytest.raises(xbench.InputError, match=f"mine: row 11 .*{fault}"):
        protocol.check(xbench.Ranking([[0, -1], labels], [[1, 0], scores]), 2, 4, "mine", first_row=10)


def test_ties_go_to_the_lower_id_whatever_the_storage_order():
    backwards = sparse.csr_array(([0.5] * 4, [3, 2, 1, 0], [0, 4]), shape=(1, 4))
    assert xbench.Ranking.from_scores(backwards, 2).labels.tolist() == [[0, 1]]
    assert backwards.indices.tolist() == [3, 2, 1, 0]


def test_an_unscored_label_is_not_a_zero():
    assert xbench.Ranking.from_scores(sparse.csr_array([[0, -2.0, -1.0]]), 4).labels.tolist() == [[2, 1, -1, -1]]


@given(arrays(float, (3, 9), elements=st.sampled_from([-np.inf, -1, 0, 0.5, 2])), st.integers(1, 12))
def test_from_scores_agrees_with_sorting(scores, k):
    for row, found in zip(scores, xbench.Ranking.from_scores(scores, k).labels, strict=True):
        best = sorted((label for label in range(9) if row[label] > -np.inf), key=lambda label: -row[label])
        assert found.tolist() == (best + [-1] * k)[:k]


def test_from_scores_does_not_hide_a_nan():
    with pytest.raises(ValueError, match="row 1 has a NaN"):
        xbench.Ranking.from_scores([[1, 2], [3, np.nan]], 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_from_scores_sums_the_repeated_entries_of_an_unsorted_sparse_matrix(dtype):
    random = np.random.default_rng(0)
    values, columns = random.integers(1, 4, 600).astype(dtype), random.integers(50, size=600)
    matrix = sparse.csr_array((values, columns, np.arange(0, 601, 20)), shape=(30, 50))

    found = xbench.Ranking.from_scores(matrix, 5)

    assert np.array_equal(found.labels, np.argsort(-matrix.toarray(), axis=1, kind="stable")[:, :5])
    assert matrix.nnz == 600


def test_from_scores_tells_apart_scores_that_are_equal_as_float32():
    assert xbench.Ranking.from_scores([[1.0, 1.0 + 1e-12]], 1).labels.tolist() == [[1]]
