import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

import xbench
from tests.support import easy_dataset, real_dataset, scores
from xbench_plugins.learners.linear.multiclass_svm import MulticlassSVM
from xbench_plugins.learners.linear.one_vs_all import DiSMEC, OneVsAll
from xbench_plugins.learners.pdsparse.learner import PDSparse


def liblinear(X, Y, **options):
    """A column of weights for each label, with the intercept last."""
    fits = [LinearSVC(dual=False, tol=1e-10, **options).fit(X, column) for column in Y.T]
    return np.array([[*fit.coef_[0], fit.intercept_[0] / fit.intercept_scaling] for fit in fits]).T


@pytest.fixture(scope="module")
def task():
    """More rows than the descent starts on, and labels for one block and a part of another."""
    dataset = easy_dataset(rows=2500, topics=5)
    return xbench.Task(dataset.train, dataset.label_space)


@pytest.mark.parametrize(("cost", "bias"), [(0.05, 1.0), (1.0, 2.0)])
def test_one_vs_all_gives_the_weights_of_liblinear(task, cost, bias):
    learner = OneVsAll(C=cost, bias=bias, tolerance=1e-4, passes=10_000).fit(task)
    expected = liblinear(task.train.features.toarray(), task.train.labels.toarray(), C=cost, intercept_scaling=bias)
    np.testing.assert_allclose(learner.weights_.toarray(), expected, atol=1e-3)
    assert "note" not in learner.diagnostics()


def test_dismec_scales_the_rows_and_drops_the_small_weights(task):
    learner = DiSMEC(tolerance=1e-4).fit(task)
    X = normalize(task.train.features.toarray())
    found, expected = learner.weights_.toarray(), liblinear(X, task.train.labels.toarray())
    assert np.abs(learner.weights_.data).min() > 0.01 and (found == 0).any()
    assert np.abs(expected[found == 0]).max() < 0.011
    np.testing.assert_allclose(found[found != 0], expected[found != 0], atol=1e-3)
    ranking = learner.rank(xbench.Rows(task.train.features * 7, task.train.labels), 20)
    np.testing.assert_allclose(ranking.scores, -np.sort(-(X @ found[:-1] + found[-1])), atol=1e-5)


@pytest.mark.parametrize(("learner", "floor"), [(OneVsAll(), 62), (DiSMEC(), 63)], ids=["one-vs-all", "dismec"])
def test_bibtex(learner, floor):
    assert scores(learner, real_dataset("bibtex"))[0]["P@1"] >= floor


def test_the_default_cost_follows_the_scale_of_the_features(task):
    X, Y = task.train.features, task.train.labels
    small, large = (OneVsAll(bias=0).fit(xbench.Task.from_arrays(X * scale, Y)) for scale in (1, 64))
    np.testing.assert_allclose(large.weights_.toarray() * 64, small.weights_.toarray(), atol=1e-5)


def test_a_fit_that_is_cut_short_says_so(task):
    assert "did not converge" in OneVsAll(C=100, passes=2).fit(task).diagnostics()["note"]


def test_a_slow_descent_still_sees_every_row():
    """Only rows that the descent does not start on show that the second feature counts against the label."""
    X, Y = np.zeros((3000, 2)), np.zeros((3000, 1))
    X[:, 0], X[1::4, 1], Y[::8] = np.random.default_rng(0).normal(30, size=3000), 30, 1
    learner = OneVsAll(C=100, passes=100).fit(xbench.Task.from_arrays(X, Y))
    assert learner.weights_[1, 0] < 0


def test_threads_do_not_change_the_weights(task):
    assert (OneVsAll().fit(task).weights_ != OneVsAll(n_jobs=3).fit(task).weights_).nnz == 0


@pytest.mark.parametrize(("Y", "expected"), [(np.eye(3)[[0, 2, 2]], [0, 2, -1]), (np.zeros((3, 3)), [-1, -1, -1])])
def test_a_label_with_no_training_row_is_not_ranked(Y, expected):
    task = xbench.Task.from_arrays(np.eye(3), Y)
    assert OneVsAll().fit(task).rank(task.train, 3).labels[0].tolist() == expected


def test_features_whose_squares_overflow_are_declined():
    with pytest.raises(xbench.Unsupported, match="scale the rows"):
        OneVsAll().fit(xbench.Task.from_arrays(1e30 * np.eye(3), np.eye(3)))


@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")  # it stalls near the optimum, short of its tolerance
@pytest.mark.parametrize("intercept", [False, True], ids=["pdsparse", "multiclass-svm"])
def test_one_label_a_row_with_no_penalty_is_crammer_and_singers_svm(intercept):
    X, classes = make_classification(300, 12, n_informative=8, n_classes=6, random_state=0)
    X = normalize(X)
    options = {"C": 0.5, "tolerance": 1e-6, "passes": 2000}
    learner = MulticlassSVM(**options) if intercept else PDSparse(l1=0, **options)
    task = xbench.Task.from_arrays(sparse.csr_array(X), np.eye(6)[classes])
    peer = LinearSVC(C=0.5, multi_class="crammer_singer", fit_intercept=intercept, tol=2e-4, random_state=0)
    peer.fit(X, classes)
    expected = np.vstack([peer.coef_.T, peer.intercept_]) if intercept else peer.coef_.T
    np.testing.assert_allclose(learner.fit(task).weights_.toarray(), expected, atol=5e-3)
    # Scores and not labels, as a row's support labels tie at the optimum.
    np.testing.assert_allclose(learner.rank(task.train, 6).scores, -np.sort(-peer.decision_function(X)), atol=5e-3)
