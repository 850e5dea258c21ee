import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import norm

import xbench
from tests.support import easy_dataset, real_dataset, scores
from xbench_plugins.learners.factors.filtering import _observe
from xbench_plugins.learners.factors.imc import IMC
from xbench_plugins.learners.factors.leml import LEML
from xbench_plugins.learners.factors.matchbox import Matchbox


def all_scores(learner, rows):
    ranking = learner.rank(rows, rows.labels.shape[1])
    return np.take_along_axis(ranking.scores, np.argsort(ranking.labels, axis=1), axis=1)


def unit(matrix):
    return matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-30)


def as_fitted(rows):
    return np.column_stack([unit(csr_array(rows.features).toarray()), np.ones(len(rows))])


def best_of_rank(matrix, rank):
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    return left[:, :rank] * values[:rank] @ right[:rank]


def planted(rows=1500, labels=150):
    """A row has the labels whose scores, by a model of rank 3, are in the top tenth. Returns those scores too."""
    random = np.random.default_rng(0)
    X, Z = unit(random.standard_normal((rows, 20))), unit(random.standard_normal((labels, 12)))
    truth = X @ random.standard_normal((20, 3)) @ random.standard_normal((3, 12)) @ Z.T
    return X, Z, truth, truth > np.quantile(truth, 0.9)


def test_leml_reaches_the_closed_form():
    # With no penalty, the best scores of rank k are the truncated SVD of Y projected on the columns of X.
    train = easy_dataset().train
    X, Y = as_fitted(train), train.labels.toarray()
    model = LEML(factors=10, regularisation=1e-4, iterations=30, solver_steps=30)
    model.fit(xbench.Task.from_arrays(train.features, Y))
    np.testing.assert_allclose(all_scores(model, train), best_of_rank(X @ np.linalg.pinv(X) @ Y, 10), atol=2e-3)


def test_imc_reaches_the_closed_form_and_logs_its_falling_loss():
    X, Z, _, Y = planted(300, 60)
    task, losses = xbench.Task.from_arrays(X, Y, label_features=Z), []
    task = xbench.Task(task.train, task.label_space, log=lambda step, loss: losses.append(loss))
    model = IMC(factors=3, regularisation=1e-4, iterations=30, label_ids=False).fit(task)
    X = as_fitted(task.train)
    expected = best_of_rank(X @ np.linalg.pinv(X) @ Y @ Z @ np.linalg.pinv(Z), 3)
    np.testing.assert_allclose(all_scores(model, task.train), expected, atol=2e-3)
    assert (np.diff(losses) < 1e-5 * losses[-1]).all()
    assert losses[-1] == pytest.approx(((Y - expected) ** 2).sum(), rel=1e-3)


def test_leml_is_within_two_points_of_the_published_figure_on_bibtex():
    assert scores(LEML(), real_dataset("bibtex"))[0]["P@1"] == pytest.approx(62.54, abs=2)


@pytest.mark.parametrize(
    "learner", [IMC(factors=4, label_ids=False), Matchbox(factors=6, label_ids=False)], ids=["imc", "matchbox"]
)
def test_a_planted_model_is_recovered_on_new_rows(learner):
    X, Z, truth, Y = planted()
    learner.fit(xbench.Task.from_arrays(X[:1200], Y[:1200], label_features=Z))
    found = all_scores(learner, xbench.Rows(X[1200:], np.zeros_like(Y[1200:])))
    assert np.median([np.corrcoef(pair)[0, 1] for pair in zip(found, truth[1200:], strict=True)]) > 0.9


def test_imc_scores_labels_that_training_never_saw_by_their_features():
    X, Z, truth, Y = planted()
    Y[:, -20:] = False
    model = IMC(factors=4, label_ids=False).fit(xbench.Task.from_arrays(X, Y, label_features=Z))
    found = all_scores(model, xbench.Rows(X, np.zeros_like(Y)))
    assert np.corrcoef(found[:, -20:].ravel(), truth[:, -20:].ravel())[0, 1] > 0.85


def test_matchbox_gains_from_revealed_labels_where_features_say_nothing():
    easy = easy_dataset(rows=1000, test_rows=400)
    blind = xbench.Dataset.from_arrays(np.ones((1000, 1)), easy.train.labels, np.ones((400, 1)), easy.test.labels)
    with_own, without = (scores(Matchbox(row_variance=each), blind, (60,))[60]["P@1"] for each in (0.3, 0))
    assert with_own > 3 * without


@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_an_observation_gives_the_moments_of_the_sampled_posterior(sign):
    # Where t is certain, the score is Gaussian and the update is exact.
    s, t = np.float32([[0.5, -1], [0.7, 0.3]]), np.float32([[1.5, 0.4], [0, 0]])
    samples = np.random.default_rng(0).normal(s[0], np.sqrt(s[1]), (400_000, 2))
    chances = norm.cdf(sign * samples @ t[0])
    mean = np.average(samples, axis=0, weights=chances)
    loss = _observe(s, t, sign, np.float32(0))
    np.testing.assert_allclose(s, [mean, np.average((samples - mean) ** 2, axis=0, weights=chances)], atol=0.01)
    assert loss == pytest.approx(-np.log(chances.mean()), abs=0.01)
