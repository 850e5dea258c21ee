"""WarmTree as a whole: that each kind of evidence is really used, and that odd data does no harm."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import xbench
from tests.support import easy_dataset, scores
from xbench import protocol
from xbench_plugins.learners.warmtree.learner import WarmTree


def one_hot(ids, size):
    return np.eye(size, dtype=np.float32)[ids]


def test_known_labels_are_used_where_there_are_no_features():
    easy = easy_dataset()
    found = scores(WarmTree(), xbench.Dataset.from_arrays(None, easy.train.labels, None, easy.test.labels), (0, 60))
    assert found[0]["P@1"] < 20
    assert found[60]["P@1"] > 50


def test_label_features_find_labels_that_no_training_row_has():
    words = sparse.random_array((500, 300), density=0.03, rng=0, format="csr")
    Y = np.eye(500)
    dataset = xbench.Dataset.from_arrays(words[:400], Y[:400], words[400:], Y[400:], label_features=words)
    assert scores(WarmTree(), dataset)[0]["P@1"] > 95


def test_only_the_transductive_form_learns_from_the_other_queries():
    # Families of five rows share a feature and four labels, and no family is on both sides of the split.
    family = np.arange(600) // 5
    X, Y = one_hot(family, 120), one_hot(family, 120).repeat(4, axis=1)
    dataset = xbench.Dataset.from_arrays(X[:400], Y[:400], X[400:], Y[400:])
    assert scores(WarmTree(transductive=True), dataset, (60,))[60]["P@1"] > 90

    trial = protocol.trial(dataset, 60, 0)
    tasks = [xbench.Task(dataset.train, dataset.label_space, queries=queries) for queries in (None, trial.queries)]
    alone, offered = (WarmTree().fit(task).rank(trial.queries, 5) for task in tasks)
    assert np.array_equal(alone.scores, offered.scores)


def test_the_network_learns_to_ignore_sources_that_mislead():
    # The features are noise, and most sources read them. The labels come in pairs.
    random = np.random.default_rng(0)
    X, Y = random.normal(size=(1200, 20)), one_hot(random.integers(150, size=1200), 150).repeat(2, axis=1)
    dataset = xbench.Dataset.from_arrays(X[:1000], Y[:1000], X[1000:], Y[1000:])
    pooled, learnt = (scores(WarmTree(passes=passes), dataset, (50,))[50]["P@1"] for passes in (0, 5))
    assert learnt > 98 > pooled


def test_the_network_learns_from_the_validation_rows_where_there_are_any():
    # In them, and in the test rows, the label is the second commonest of those that came with the feature in training.
    feature = np.arange(1200) % 60
    X, usual, rare = one_hot(feature, 60), one_hot(feature, 120), one_hot(feature + 60, 120)
    dataset = xbench.Dataset.from_arrays(X, np.vstack([usual[:900], rare[900:]]), X[:60], rare[:60])
    learner = WarmTree().fit(xbench.Task.of(replace(dataset, validation=xbench.Rows(X, rare))))
    assert np.array_equal(learner.rank(protocol.trial(dataset, 0, 0).queries, 1).labels[:, 0], np.arange(60, 120))
    assert scores(WarmTree(), dataset)[0]["P@1"] < 20


def test_raw_dense_multiclass_features_with_a_curved_boundary():
    X = np.random.default_rng(0).normal(size=(800, 2))
    Y = one_hot(np.digitize(np.linalg.norm(X, axis=1), [0.9, 1.5]), 3)
    X = X * [1000, 0.01] + [5000, -3]
    assert scores(WarmTree(), xbench.Dataset.from_arrays(X[:600], Y[:600], X[600:], Y[600:]))[0]["P@1"] > 85


def test_the_exponent_multiplies_the_shares_and_the_scores_follow_the_order():
    dataset = easy_dataset()
    task, queries = xbench.Task(dataset.train, dataset.label_space), protocol.trial(dataset, 0, 0).queries
    plain, boosted = (WarmTree(propensity_exponent=power).fit(task) for power in (0, 2))
    ranking = boosted.rank(queries, 10)
    assert (np.diff(ranking.scores) < 0).all()

    plain.confidence_ = None  # its scores are then the network's shares
    shares = plain.rank(queries, 40)
    assert shares.scores.sum(axis=1) == pytest.approx(1, abs=1e-5)
    order = np.argsort(-shares.scores * dataset.label_space.inverse_propensities[shares.labels] ** 2)[:, :10]
    assert np.array_equal(ranking.labels, np.take_along_axis(shares.labels, order, 1))


def test_many_sure_labels_score_above_one_doubtful_label():
    # A row of the first ten topics has all six of its topic's labels. Any other has one of two, at random.
    topic, coin = np.arange(1200) % 20, np.random.default_rng(0).integers(2, size=1200)
    Y = np.where(topic[:, None] < 10, one_hot(topic, 20).repeat(6, axis=1), one_hot(6 * topic + coin, 120))
    X = one_hot(topic, 20)
    best = WarmTree().fit(xbench.Task.from_arrays(X, Y)).rank(xbench.Rows(X[:20], 0 * Y[:20]), 6).scores
    assert best[:10].min() > 0.9
    assert best[10:, 0] == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("transductive", [False, True])
def test_threads_batches_and_saving_do_not_change_a_ranking(transductive, tmp_path):
    dataset = easy_dataset(rows=200, test_rows=530, topics=40, label_features=np.eye(160))
    queries = protocol.trial(dataset, 40, 0).queries
    task = xbench.Task(dataset.train, dataset.label_space, queries=queries)
    one, two = (WarmTree(transductive=transductive, n_jobs=threads).fit(task) for threads in (1, 2))
    two.save(tmp_path)
    expected, loaded = one.rank(queries, 10), WarmTree.load(tmp_path)
    for rows in (slice(None), slice(7, 8), slice(501, 530)):
        found = loaded.rank(queries.take(rows), 10)
        assert np.array_equal(found.labels, expected.labels[rows])
        assert np.array_equal(found.scores, expected.scores[rows])


ODD_DATA = {
    "identity": (np.eye(10), np.eye(10)),
    "three rows": (np.eye(3), np.eye(3)),
    "equal rows": (np.ones((12, 4)), np.ones((12, 3))),
    "one label": (np.eye(8), np.ones((8, 1))),
    "no label on any row": (np.eye(8), np.zeros((8, 3))),
    "empty rows": (np.zeros((9, 5)), np.eye(9, 4)),
    "no features": (None, np.tri(9, 6)),
    "huge and tiny values": (np.diag([1e38, -1e38, 1e-38, 1, 1, 1]), np.tri(6)),
    "huge dense values": (np.tri(6) * 6e38 - 3e38, np.tri(6)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("transductive", [False, True])
@pytest.mark.parametrize("name", ODD_DATA)
def test_odd_data_gives_every_unknown_label_a_finite_score(name, transductive):
    X, Y = ODD_DATA[name]
    known = Y * (np.arange(len(Y)) % 2)[:, None]
    queries, labels = xbench.Rows(X, known), Y.shape[1]
    learner = WarmTree(transductive=transductive).fit(xbench.Task.from_arrays(X, Y, queries=queries))
    ranking = learner.rank(queries, labels + 3)
    protocol.check(ranking, len(Y), labels, "warmtree")
    assert np.array_equal(np.isfinite(ranking.scores).sum(axis=1), labels - known.sum(axis=1))
    assert len(learner.rank(queries.take(slice(0)), 2)) == 0
