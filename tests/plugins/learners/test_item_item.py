"""`ease`, `item-knn` and `rp3beta`, against dense arithmetic and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import Ridge

import xbench
from tests.support import easy_dataset, real_dataset, scores, seeds
from xbench_plugins.learners.item_item.ease import EASE
from xbench_plugins.learners.item_item.neighbours import ItemKNN, RP3Beta

LABELS = 9


def random_labels(seed):
    """Training rows in which every pair of labels meets, and queries that each reveal something."""
    Y = (np.random.default_rng(seed).random((46, LABELS)) < 0.3).astype(float)
    Y[0] = Y[40:, 0] = 1
    return Y[:40], Y[40:]


def all_scores(learner, Y, queries):
    ranking = learner.fit(xbench.Task.from_arrays(None, Y)).rank(xbench.Rows(None, queries), Y.shape[1])
    table = np.zeros((len(queries), Y.shape[1] + 1))
    np.put_along_axis(table, ranking.labels, ranking.scores, axis=1)
    return table[:, :-1]


def assert_keeps_the_largest(found, full, keep):
    """Ties at the cut may fall either way."""
    np.fill_diagonal(full, 0)
    np.testing.assert_allclose(found, full * (found > 0), rtol=1e-5)
    np.testing.assert_allclose(np.sort(found)[:, -keep:], np.sort(full)[:, -keep:], rtol=1e-5)
    assert ((found > 0).sum(axis=1) <= keep).all()


@given(seeds, st.sampled_from([0.5, 20]), st.sampled_from([0, LABELS]))
def test_ease_is_a_ridge_regression_of_each_label_on_the_others(seed, penalty, max_dense_labels):
    Y, queries = random_labels(seed)
    expected = np.empty_like(queries)
    for label in range(LABELS):
        ridge = Ridge(penalty, fit_intercept=False).fit(np.delete(Y, label, axis=1), Y[:, label])
        expected[:, label] = ridge.predict(np.delete(queries, label, axis=1))
    learner = EASE(regularisation=penalty, max_dense_labels=max_dense_labels)
    np.testing.assert_allclose(all_scores(learner, Y, queries), expected, atol=1e-4)


def test_sparse_ease_is_exact_where_the_labels_fall_into_small_separate_groups():
    Y = np.kron(np.eye(70), random_labels(0)[0])
    dense, pruned = (EASE(regularisation=2, neighbours=LABELS - 1, max_dense_labels=limit) for limit in (1000, 0))
    np.testing.assert_allclose(all_scores(pruned, Y, np.eye(630)), all_scores(dense, Y, np.eye(630)), atol=1e-5)
    assert "sparse" in pruned.diagnostics()["note"] and "note" not in dense.diagnostics()


def test_sparse_ease_needs_no_memory_for_all_pairs_of_labels():
    Y = sparse.random_array((2000, 200_000), density=2e-5, rng=0, format="csr") > 0
    learner = EASE(regularisation=5).fit(xbench.Task.from_arrays(None, Y))
    assert 0 < learner.weights_.nnz <= (Y.T @ Y).nnz


def test_ease_chooses_the_penalty_that_is_best_on_held_out_rows():
    task = xbench.Task.of(easy_dataset(rows=600, topics=20))
    held_out, chosen = task.hold_out(), EASE().fit(task).diagnostics()["regularisation"]
    lower, at, higher = (
        held_out.score(EASE(regularisation=chosen * factor).fit(held_out.task), "nDCG@5", 50)
        for factor in (1 / 3, 1, 3)
    )
    assert at >= max(lower, higher) / 1.003


def test_ease_reaches_the_reference_on_eurlex():
    found = scores(EASE(), real_dataset("eurlex-4k-labels"), (40, 80))
    assert [found[level]["P@1"] for level in (40, 80)] == pytest.approx([38.72, 34.18], abs=1)


@given(seeds, st.integers(1, LABELS), st.sampled_from([0, 7]))
def test_item_knn_matches_brute_force(seed, neighbours, shrinkage):
    Y, queries = random_labels(seed)
    lengths = np.linalg.norm(Y, axis=0)
    learner = ItemKNN(neighbours=neighbours, shrinkage=shrinkage)
    weights = all_scores(learner, Y, np.eye(LABELS))
    assert_keeps_the_largest(weights, Y.T @ Y / (np.outer(lengths, lengths) + shrinkage), neighbours)
    np.testing.assert_allclose(all_scores(learner, Y, queries), queries @ weights, rtol=1e-5)


@given(seeds, st.integers(1, LABELS), st.sampled_from([0.4, 1, 1.5]), st.sampled_from([0, 0.6]))
def test_rp3beta_matches_brute_force(seed, neighbours, alpha, beta):
    Y, queries = random_labels(seed)
    label_to_row = Y.T / Y.sum(axis=0)[:, None]
    row_to_label = Y / np.maximum(Y.sum(axis=1), 1)[:, None]
    learner = RP3Beta(neighbours=neighbours, alpha=alpha, beta=beta)
    weights = all_scores(learner, Y, np.eye(LABELS))
    assert_keeps_the_largest(weights, label_to_row**alpha @ row_to_label**alpha / Y.sum(axis=0) ** beta, neighbours)
    np.testing.assert_allclose(all_scores(learner, Y, queries), queries @ weights, rtol=1e-5)


@pytest.mark.parametrize("learner", [EASE(), EASE(max_dense_labels=0), ItemKNN(), RP3Beta()])
def test_a_query_with_no_seen_label_is_ranked_by_popularity_and_the_table_says_so(learner):
    learner.fit(xbench.Task.from_arrays(None, [[0, 1, 0], [1, 1, 0], [0, 1, 0]]))
    assert learner.rank(xbench.Rows(None, [[0, 0, 0], [0, 0, 1]]), 2).labels.tolist() == [[1, 0], [1, 0]]
    assert "popularity" in learner.diagnostics()["note"]
