"""`knn`, `co-occurrence` and their kernels, against dense arithmetic."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import xbench
from tests.support import seeds
from xbench_plugins.kernels import csr
from xbench_plugins.kernels.arrays import to_kernel, to_scipy
from xbench_plugins.learners.co_occurrence import CoOccurrence
from xbench_plugins.learners.knn import NearestNeighbours

forms = st.sampled_from([np.array, sparse.csr_array])


def unit(rows):
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)


def dense_scores(ranking, labels):
    table = np.zeros((len(ranking), labels + 1))
    np.put_along_axis(table, ranking.labels, ranking.scores, axis=1)
    return table[:, :labels]


def keep_largest(values, keys, k):
    return values * (np.argsort(np.argsort(-keys, axis=1, kind="stable"), axis=1) < k)


def largest_products(left, right, k):
    """For matrices of counts. Among equals the column that is met first wins."""
    first_met = (left[:, :, None] * right > 0).argmax(axis=1)
    return keep_largest(left @ right, left @ right - first_met / len(right), k)


@given(seeds, st.integers(1, 12))
def test_largest_entries_are_the_largest_in_magnitude_with_ties_to_the_lower_column(seed, k):
    matrix = np.random.default_rng(seed).integers(-3, 4, (7, 10)).astype(np.float32)
    found = to_scipy(csr.keep_largest(to_kernel(sparse.csr_array(matrix)), k))
    assert np.array_equal(found.toarray(), keep_largest(matrix, abs(matrix), k))


@given(seeds, st.integers(1, 12))
def test_pruned_product_is_the_top_of_the_whole_product(seed, k):
    left, right = np.random.default_rng(seed).integers(0, 3, (2, 9, 9)).astype(np.float32)
    found = to_scipy(csr.largest_products(to_kernel(sparse.csr_array(left)), to_kernel(sparse.csr_array(right)), k))
    assert np.array_equal(found.toarray(), largest_products(left, right, k))


@given(seeds, st.integers(1, 40), st.sampled_from([0, 1, 3]), st.sampled_from([0, 0.5, 2]), forms, forms)
def test_knn_matches_brute_force(seed, neighbours, power, label_weight, train_form, query_form):
    random = np.random.default_rng(seed)
    X, Y = random.normal(size=(38, 5)), random.random((38, 8)) < 0.3
    Y[np.arange(30), random.integers(8, size=30)] = True
    idf = 1 + np.log(31 / (1 + Y[:30].sum(axis=0)))
    points = unit(np.hstack([unit(X), label_weight * unit(Y * idf)]))
    cosines = points[30:] @ points[:30].T
    weights = keep_largest((cosines > 0) * cosines**power, cosines, neighbours)

    learner = NearestNeighbours(neighbours=neighbours, power=power, label_weight=label_weight)
    learner.fit(xbench.Task.from_arrays(train_form(X[:30]), Y[:30]))
    ranking = learner.rank(xbench.Rows(query_form(X[30:]), Y[30:]), 8)
    expected = weights @ Y[:30] / weights.sum(axis=1)[:, None]
    ranking.scores[np.arange(8) >= np.count_nonzero(expected, axis=1)[:, None]] = 0  # the labels of further rows
    assert dense_scores(ranking, 8) == pytest.approx(expected, abs=1e-4)


@given(seeds, st.integers(1, 9))
def test_co_occurrence_matches_brute_force(seed, partners):
    Y = (np.random.default_rng(seed).random((46, 8)) < 0.4).astype(float)
    Y[40:, 0] = Y[0] = 1
    expected = Y[40:] @ (largest_products(Y[:40].T, Y[:40], partners) / Y[:40].sum(axis=0)[:, None])
    learner = CoOccurrence(partners=partners).fit(xbench.Task.from_arrays(None, Y[:40]))
    assert dense_scores(learner.rank(xbench.Rows(None, Y[40:]), 8), 8) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("learner", [NearestNeighbours, CoOccurrence])
def test_only_a_query_with_no_signal_is_ranked_by_popularity(learner):
    Y = [[1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 1, 0], [0, 1, 1, 0]]
    nothing, unseen, seen = [0, 0, 0, 0], [0, 0, 0, 1], [1, 0, 0, 0]
    ranking = learner().fit(xbench.Task.from_arrays(None, Y)).rank(xbench.Rows(None, [nothing, unseen, seen]), 3)
    assert ranking.labels.tolist() == [[2, 1, 0], [2, 1, 0], [0, 1, -1]]
