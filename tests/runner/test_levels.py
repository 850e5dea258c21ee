"""A level's figure does not depend on which other levels ran, whatever the learner keeps."""

import random
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import xbench
from tests.runner.learners import Faulty, Votes, entries
from tests.runner.support import run
from tests.support import easy_dataset

SEEN = []


class Remembers(Votes):
    """Puts first every label that it was ever shown for a row."""

    where: str = "attribute"
    busy: bool = False
    saves: bool = True

    def fit(self, task):
        if self.busy:
            threading.Thread(target=time.sleep, args=[600], daemon=True).start()
        self.seen_, self.file_ = [], str(task.workdir / "seen")
        if self.where == "old file":
            Path(self.file_).touch()
        return super().fit(task)

    def rank(self, queries, k):
        if len(queries) != 100:  # the check of a saved model
            return super().rank(queries, k)
        shown = queries.labels.toarray()
        if "file" in self.where:
            with Path(self.file_).open("ab") as file:
                file.write(shown.tobytes())
            seen = np.fromfile(self.file_, shown.dtype).reshape(-1, *shown.shape)
        else:
            seen = SEEN if self.where == "module" else self.seen_
            seen.append(shown)
        return xbench.Ranking.from_scores(queries.features @ self.votes_ + 1000 * np.sum(seen, axis=0), k)

    def save(self, folder):
        if not self.saves:
            raise TypeError("it cannot be saved")
        super().save(folder)


def with_given_labels():
    return easy_dataset(known=easy_dataset().test.labels.toarray() * (np.arange(40) % 4 == 0))


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    return run(Votes, with_given_labels(), reveal="given", out=tmp_path_factory.mktemp("honest")).metrics[0]


@pytest.mark.parametrize(
    ("settings", "fits"),
    [
        ({"where": "attribute", "saves": False}, 1),
        ({"where": "module"}, 1),
        ({"where": "new file"}, 1),
        ({"where": "old file"}, 2),
        ({"where": "module", "busy": True}, 1),
        ({"where": "attribute", "busy": True, "saves": False}, 2),
    ],
)
def test_labels_shown_at_one_level_do_not_reach_the_next(honest, settings, fits):
    results = run(Remembers(diary="diary", **settings), with_given_labels(), reveal="80,given")

    assert results.metrics[1] == honest
    assert results.fit_seconds[0] == results.fit_seconds[1]
    assert len(entries("diary", "fit")) == fits or sys.platform != "linux"


class Draws(xbench.Learner):
    warm_up = False

    def __post_init__(self):
        super().__post_init__()
        self.generator = np.random.default_rng(self.random_state)

    def fit(self, task):
        random.seed(0)
        return self

    def rank(self, queries, k):
        scores = self.generator.random((len(queries), 40)) + np.array([random.random() for _ in range(40)]) / 2
        return xbench.Ranking.from_scores(scores, k)


def test_random_draws_follow_the_seed_alone():
    together = run(Draws, reveal=[0, 40, 80], seeds=[0, 1]).set_index(["seed", "reveal"]).metrics

    assert together[1, 40] == run(Draws, reveal=[40], seeds=[1], out="alone").metrics[0]
    assert together[0, 0] != together[1, 0]


class UsesOpenMP(Votes):
    def fit(self, task):
        from sklearn.cluster import KMeans

        self.clusters = KMeans(2, random_state=0).fit(np.random.default_rng(0).random((2000, 3)))
        return super().fit(task)

    def rank(self, queries, k):
        self.clusters.predict(np.zeros((2000, 3)))
        return super().rank(queries, k)


def test_a_fork_does_not_wait_for_openmp_threads_that_it_lacks():
    assert list(run(UsesOpenMP, threads=2, timeout=60).status) == ["ok", "ok"]


def test_a_crash_at_one_level_spares_the_next():
    results = run(Faulty(fault="crashes cold"))

    assert list(results.status) == ["failed", "ok"]
    assert "Segmentation fault" in results.reason[0]


def test_data_with_one_label_a_row_runs_cold_only(caplog):
    easy = easy_dataset()
    one_each = [np.eye(40)[rows.labels.argmax(axis=1)] for rows in (easy.train, easy.test)]
    dataset = xbench.Dataset.from_arrays(easy.train.features, one_each[0], easy.test.features, one_each[1])

    assert list(run(Votes, dataset, reveal=[20, 80])[["reveal", "status"]].itertuples(index=False)) == [(0, "ok")]
    assert "runs cold only" in caplog.text
