import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_limits

import xbench
from tests.support import easy_dataset, real_dataset, scores
from xbench_plugins.kernels.arrays import to_kernel
from xbench_plugins.learners.factors.bpr import BPR
from xbench_plugins.learners.factors.svdpp import SVDPlusPlus
from xbench_plugins.learners.factors.weighted_als import improve_side, new_side
from xbench_plugins.learners.factors.wrmf import WRMF
from xbench_plugins.learners.popularity import Popularity


def implicit_als(**settings):
    with threadpool_limits(1, "blas"):
        return pytest.importorskip("implicit.cpu.als").AlternatingLeastSquares(num_threads=1, **settings)


def test_wrmf_reaches_the_published_figures_on_eurlex():
    published = {20: 22.71, 40: 28.77, 60: 27.80, 80: 22.11}
    found = scores(WRMF(), real_dataset("eurlex-4k-labels"), published)
    for level, bar in published.items():
        assert found[level]["P@1"] >= bar


def test_a_half_step_gives_implicits_exact_solution_and_the_true_loss():
    ones = easy_dataset().train.labels
    held = np.random.default_rng(0).standard_normal((ones.shape[1], 12), np.float32)
    oracle = implicit_als(factors=12, alpha=40, regularization=3)
    oracle.item_factors = held
    start = np.ones((ones.shape[0], 12), np.float32)
    side, loss = improve_side(to_kernel(ones), new_side(start, 1), new_side(held, 1), 40.0, 3.0, 50, 1)
    vectors = side.coordinates @ side.basis
    expected = oracle.recalculate_user(np.arange(ones.shape[0]), sparse.csr_matrix(ones))
    np.testing.assert_allclose(vectors, expected, atol=1e-3)
    Y = ones.toarray()
    errors = (1 + 39 * Y) * (Y - vectors @ held.T) ** 2
    assert loss == pytest.approx(errors.sum() + 3 * ((vectors**2).sum() + (held**2).sum()), rel=1e-3)


def test_wrmf_converges_on_the_scores_of_implicit():
    dataset, losses = easy_dataset(), []
    task = xbench.Task(dataset.train, dataset.label_space, log=lambda step, loss: losses.append(loss))
    ranking = WRMF(factors=10, iterations=100).fit(task).rank(dataset.test, 5)
    assert (np.diff(losses) < 1e-5 * losses[-1]).all()

    oracle = implicit_als(factors=10, iterations=100, alpha=40, regularization=10, use_cg=False, random_state=0)
    with threadpool_limits(1, "blas"):
        oracle.fit(sparse.csr_matrix(dataset.train.labels), show_progress=False)
    queries = oracle.recalculate_user(np.arange(len(dataset.test)), sparse.csr_matrix(dataset.test.labels))
    expected = np.take_along_axis(queries @ oracle.item_factors.T, ranking.labels, axis=1)
    warm = dataset.test.labels.sum(axis=1) > 0
    np.testing.assert_allclose(ranking.scores[warm], expected[warm], atol=0.02)


@pytest.mark.parametrize("confidence", [1, 1e6])
@pytest.mark.parametrize("regularisation", [1e-6, 1e9])
def test_wrmf_is_finite_at_the_bounds_with_more_factors_than_labels(confidence, regularisation):
    dataset = easy_dataset()
    model = WRMF(confidence=confidence, regularisation=regularisation)
    model.fit(xbench.Task(dataset.train, dataset.label_space))
    assert np.isfinite(model.rank(dataset.test, 5).scores).all()


@pytest.mark.parametrize("learner", [BPR(), SVDPlusPlus()], ids=["bpr", "svdpp"])
def test_sampled_learners_are_far_above_popularity_on_eurlex(learner):
    dataset = real_dataset("eurlex-4k-labels")
    found, floor = scores(learner, dataset, (40, 80)), scores(Popularity(), dataset, (40, 80))
    for level in (40, 80):
        assert found[level]["P@1"] > 4 * floor[level]["P@1"]


def test_bpr_folds_in_nearly_as_well_as_implicit_ranks_rows_that_it_trained_on():
    bpr = pytest.importorskip("implicit.cpu.bpr")

    class Oracle(xbench.Learner):
        transductive = True

        def fit(self, task):
            settings = {"factors": 16, "learning_rate": 0.05, "iterations": 200, "num_threads": 1, "random_state": 0}
            self.model = bpr.BayesianPersonalizedRanking(**settings)
            self.model.fit(sparse.csr_matrix(sparse.vstack([task.train.labels, task.queries.labels])), False)
            return self

        def rank(self, queries, k):
            return xbench.Ranking.from_scores(self.model.user_factors[-len(queries) :] @ self.model.item_factors.T, k)

    dataset = easy_dataset(rows=2000, test_rows=1000, topics=40)
    ours, theirs = (scores(learner, dataset, (60,), ["R@3"])[60]["R@3"] for learner in (BPR(factors=16), Oracle()))
    assert theirs > 40
    assert ours > theirs - 3


def test_steps_that_diverge_are_refused():
    task = xbench.Task.from_arrays(None, np.random.default_rng(0).random((200, 100)) < 0.5)
    with pytest.raises(xbench.InputError, match="lower learning_rate"):
        SVDPlusPlus(learning_rate=1, regularisation=0, row_regularisation=0).fit(task)
