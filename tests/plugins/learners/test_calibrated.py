from dataclasses import replace

import numpy as np
import pytest

import xbench
from tests.support import easy_dataset, scores
from xbench.specs.parse import build_learner
from xbench_plugins.learners.calibrated import Calibrated

DATA = easy_dataset(rows=3000, test_rows=2000)


class Distorted(xbench.Learner):
    """Each feature is the true chance of one label, which this scores on a scale of its own."""

    def fit(self, task):
        return self

    def rank(self, queries, k):
        return xbench.Ranking.from_scores(50 * queries.features.toarray() ** 3 - 20, k)


def test_it_recovers_the_true_probabilities():
    random = np.random.default_rng(0)
    chances = random.random((10_000, 8))
    learner = Calibrated(learner=Distorted()).fit(
        xbench.Task.from_arrays(chances, random.random((10_000, 8)) < chances)
    )
    ranking = learner.rank(xbench.Rows(chances[:500], np.zeros((500, 8))), 8)
    assert np.abs(ranking.scores - np.take_along_axis(chances[:500], ranking.labels, 1)).mean() < 0.02


@pytest.mark.parametrize("inner", ["dismec", "co-occurrence"])
def test_it_is_calibrated_at_every_level_and_keeps_the_ranking(inner):
    levels, keys = [0, 35, 50, 80], ["P@1", "P@5", "ECE@1", "ECE@5"]
    plain = scores(build_learner(inner), DATA, levels, keys)
    calibrated = scores(Calibrated(learner=build_learner(inner)), DATA, levels, keys)
    for level in levels:
        assert [calibrated[level][key] for key in keys[:2]] == [plain[level][key] for key in keys[:2]]
        assert calibrated[level]["ECE@5"] < 3 and calibrated[level]["ECE@1"] < 6
    assert max(plain[level]["ECE@5"] for level in levels) > 6


def test_a_transductive_learner_is_calibrated_for_its_own_level():
    learner = Calibrated(learner=build_learner("swiftxml:trees=5"))
    assert learner.transductive and scores(learner, DATA, [60], ["ECE@5"])[60]["ECE@5"] < 3


def test_validation_rows_spare_the_second_fit():
    fits = []

    class Counted(Distorted):
        def fit(self, task):
            fits.append(len(task.train))
            return self

        def rank(self, queries, k):
            return xbench.Ranking.from_scores(np.ones(queries.labels.shape), k)

    for dataset, refit in ((replace(DATA, validation=DATA.test), True), (DATA, False), (DATA, True)):
        Calibrated(learner=Counted(), refit=refit).fit(xbench.Task.of(dataset))
    assert fits == [3000, 2400, 2400, 3000]


def test_a_saved_model_gives_the_same_probabilities(tmp_path):
    model = xbench.Model.train(Calibrated(learner=build_learner("knn")), easy_dataset())
    model.save(tmp_path / "model")
    features, known = DATA.test.features[:2], [[], [3]]
    predicted = xbench.load_model(tmp_path / "model", Calibrated).predict(features, known)
    assert predicted == model.predict(features, known)
    assert all(0 < score < 1 for row in predicted for _, score in row)
