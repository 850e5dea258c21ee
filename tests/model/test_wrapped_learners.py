import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import xbench
from tests.support import easy_dataset, run_cli
from xbench.specs.parse import build_learner

DATA = easy_dataset(rows=80, test_rows=10)


class Favourite(xbench.Learner):
    """Keeps its state where the default `save` would not find it."""

    label: int = 0

    def fit(self, task):
        self.scores = np.eye(task.label_space.size)[self.label]
        return self

    def rank(self, queries, k):
        return xbench.Ranking.from_scores(np.tile(self.scores, (len(queries), 1)), k)

    def save(self, folder):
        Path(folder, "state.json").write_text(json.dumps([self.label, self.scores.tolist()]))

    @classmethod
    def load(cls, folder):
        label, scores = json.loads(Path(folder, "state.json").read_text())
        learner = cls(label=label)
        learner.scores = np.array(scores)
        return learner


class Committee(xbench.Learner):
    learners: list[xbench.Learner]
    notes: Path = Path("notes.txt")

    def fit(self, task):
        self.members_ = [replace(learner).fit(task) for learner in self.learners]
        self.seen_ = {1, 2}
        return self

    def rank(self, queries, k):
        return self.members_[0].rank(queries, k)


@pytest.mark.parametrize("inner", ["omikuji:trees=1", "napkinxc", "sklearn", "rff:frequencies=4,learner=sklearn"])
def test_a_wrapped_learner_with_its_own_format_is_saved(inner, tmp_path):
    pytest.importorskip({"rff": "sklearn"}.get(inner.partition(":")[0], inner.partition(":")[0]))
    model = xbench.Model.train(replace(build_learner("rff:frequencies=8"), learner=build_learner(inner)), DATA)
    model.save(tmp_path / "model")
    assert xbench.load_model(tmp_path / "model").predict(DATA.test.features) == model.predict(DATA.test.features)


def test_a_list_of_learners_survives_two_saves(tmp_path):
    members = [Favourite(label=3), build_learner("popularity"), Favourite(label=5)]
    fitted = Committee(learners=members, notes=Path("a b.txt")).fit(xbench.Task(DATA.train, DATA.label_space))
    fitted.save(tmp_path / "first")
    Committee.load(tmp_path / "first").save(tmp_path / "second")
    loaded = Committee.load(tmp_path / "second")

    assert (loaded.notes, loaded.seen_, loaded.learners[2].label) == (Path("a b.txt"), {1, 2}, 5)
    for before, after in zip(fitted.members_, loaded.members_, strict=True):
        assert (before.rank(DATA.test, 3).labels == after.rank(DATA.test, 3).labels).all()


def test_a_wrapped_learner_from_a_file_loads_when_its_class_is_named(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from xbench_plugins.learners.popularity import Popularity\nclass OnlyInThisFile(Popularity): pass\n"
    )
    model = xbench.Model.train(f"rff:frequencies=2,learner={tmp_path}/mine.py:OnlyInThisFile", DATA)
    model.save(tmp_path / "model")
    predict = "predict", "model", "--known", "0"

    assert "FILE.py:OnlyInThisFile" in run_cli(*predict, cwd=tmp_path).stderr
    loaded = xbench.load_model(tmp_path / "model", f"{tmp_path}/mine.py:OnlyInThisFile")
    assert loaded.predict(known=[[0]]) == model.predict(known=[[0]])
