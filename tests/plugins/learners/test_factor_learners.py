"""What holds for every learner with dense factors."""

from dataclasses import replace

import numpy as np
import pytest

import xbench
from tests.support import easy_dataset
from xbench import protocol
from xbench.testing import check_learner
from xbench_plugins.learners.factors.bpr import BPR
from xbench_plugins.learners.factors.imc import IMC
from xbench_plugins.learners.factors.leml import LEML
from xbench_plugins.learners.factors.matchbox import Matchbox
from xbench_plugins.learners.factors.svdpp import SVDPlusPlus
from xbench_plugins.learners.factors.wrmf import WRMF
from xbench_plugins.learners.popularity import Popularity
from xbench_plugins.learners.sleec.learner import SleecLite

FOLDING_IN = [WRMF(factors=15, iterations=3), BPR(factors=15, iterations=3), SVDPlusPlus(factors=15, iterations=3)]
WITH_FEATURES = [
    LEML(factors=40, iterations=2),
    IMC(factors=40, iterations=2),
    Matchbox(factors=15, iterations=2),
    SleecLite(dimensions=40, gradient_steps=2),
    SleecLite(dimensions=15, gradient_steps=2, clusters=4, learners=2),
]
every_learner = pytest.mark.parametrize("learner", FOLDING_IN + WITH_FEATURES, ids=lambda each: type(each).__name__)
folding_in = pytest.mark.parametrize("learner", FOLDING_IN, ids=lambda each: type(each).__name__)


def fitted(learner, dataset, **changes):
    return replace(learner, **changes).fit(xbench.Task(dataset.train, dataset.label_space))


def test_sleec_conforms_with_several_clusters():
    check_learner(WITH_FEATURES[-1])


@every_learner
def test_neither_threads_nor_batches_change_a_ranking(learner):
    # Large enough to be cut into several blocks of rows and groups of labels.
    dataset = easy_dataset(rows=2200, test_rows=300, topics=40)
    queries = protocol.trial(dataset, 60, 0).queries
    expected = fitted(learner, dataset).rank(queries, 8)
    threaded = fitted(learner, dataset, n_jobs=3)
    for rows in (slice(None), slice(7, 8), slice(101, 140)):
        found = threaded.rank(queries.take(rows), 8)
        np.testing.assert_array_equal(found.labels, expected.labels[rows])
        np.testing.assert_array_equal(found.scores, expected.scores[rows])
    assert len(threaded.rank(queries.take(slice(0)), 8)) == 0


@every_learner
def test_training_rows_with_no_label_at_all(learner):
    task = xbench.Task.from_arrays(np.eye(5), np.zeros((5, 3)))
    if isinstance(learner, SleecLite):
        with pytest.raises(xbench.Unsupported, match="both features and labels"):
            replace(learner).fit(task)
    else:
        assert np.isfinite(replace(learner).fit(task).rank(xbench.Rows(np.eye(5), np.eye(5, 3)), 3).scores).all()


@folding_in
def test_the_note_describes_the_level_just_ranked(learner):
    dataset = easy_dataset()
    model, cold = fitted(learner, dataset), protocol.trial(dataset, 0, 0).queries
    np.testing.assert_array_equal(model.rank(cold, 5).labels, fitted(Popularity(), dataset).rank(cold, 5).labels)
    assert "popularity" in model.diagnostics()["note"]
    assert "note" in model.diagnostics()

    # The next level's last batch happens to reveal nothing.
    warm = dataset.test.take(np.flatnonzero(dataset.test.labels.sum(axis=1))[:30])
    model.rank(warm, 5)
    model.rank(cold.take(slice(10)), 5)
    assert model.diagnostics() == {"share_ranked_by_popularity": 0.25}


@folding_in
def test_a_revealed_label_that_training_never_saw_carries_no_signal(learner):
    model = replace(learner).fit(xbench.Task.from_arrays(None, [[0, 1, 0], [1, 1, 0], [0, 1, 0]]))
    assert model.rank(xbench.Rows(None, [[0, 0, 1]]), 2).labels.tolist() == [[1, 0]]
    assert "note" in model.diagnostics()
