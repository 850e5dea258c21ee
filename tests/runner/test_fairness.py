"""The five rules that make a comparison fair."""

import ast
import os
import shutil
from importlib.metadata import entry_points

import numpy as np
import pytest

import xbench
from tests.runner.learners import Parrot, Spy, entries
from tests.runner.support import run, write_data
from tests.support import ROOT, easy_dataset
from xbench import protocol, scoring
from xbench.registry.discovery import KINDS, Registry
from xbench.results.folder import ResultsFolder


def test_1_a_learner_sees_a_task_and_each_level_in_turn(monkeypatch):
    path = write_data("secret-folder")
    monkeypatch.setenv("XBENCH_DATA", path)
    run(Spy(diary="diary"), path, reveal=[80, 0, 40])

    (seen,) = entries("diary", "seen")
    assert seen["pid"] != os.getpid()
    assert (seen["datasets"], seen["rows"], seen["queries"]) == (0, [400], None)
    assert "secret-folder" not in seen["surroundings"]
    expected = [protocol.trial(easy_dataset(), level, 0).queries.labels.indices.tolist() for level in (0, 40, 80)]
    assert [entry["labels"] for entry in entries("diary", "queries")] == expected


def test_1_a_transductive_learner_gets_one_level_in_each_process():
    results = run(Spy(diary="diary", transductive=True), reveal=[40, 80])

    fits = entries("diary", "seen")
    assert [fit["queries"] for fit in fits] == [entry["labels"] for entry in entries("diary", "queries")]
    assert len({fit["pid"] for fit in fits}) == 2
    assert results.transductive.all()


def test_2_the_protocol_removes_revealed_and_excluded_labels():
    excluded = np.zeros((100, 40))
    excluded[:, 0] = 1
    dataset = easy_dataset(excluded=excluded)
    run(Parrot, dataset, reveal=[80])

    folder = ResultsFolder("xbench-results")
    gone = protocol.trial(dataset, 80, 0).queries.labels.toarray() + excluded
    expected = [np.flatnonzero(row == 0)[:20].tolist() for row in gone]
    assert folder.ranking(folder.results()[0]).labels.tolist() == expected


def test_3_every_learner_gets_the_same(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "64")
    run([Spy(diary="a"), Spy(diary="b", damping=1.0, n_jobs=7, random_state=9)], threads=1, seeds=[3])

    def told(diary):
        return [{key: entry[key] for key in entry.keys() - {"pid", "surroundings"}} for entry in entries(diary)]

    assert told("a") == told("b")
    assert (entries("b", "fit")[0]["threads"], entries("b", "fit")[0]["seed"]) == (1, 3)
    assert set(entries("a", "seen")[0]["pools"]) == {1}
    assert entries("a", "seen")[0]["weights"] == easy_dataset().label_space.inverse_propensities.tolist()


def test_4_the_results_folder_alone_gives_every_figure():
    results = run(Spy, easy_dataset(label_names=[f"tag {n}" for n in range(40)]))
    shutil.move("xbench-results", "moved")

    folder = ResultsFolder("moved")
    rescored = {each.reveal: scoring.score(folder.outcome(each), list(each.metrics)) for each in folder.results()}
    assert [rescored[level] for level in results.reveal] == list(results.metrics)
    assert folder.dataset(results.fingerprint[0]).label_names[3] == "tag 3"


@pytest.mark.parametrize("kind", KINDS)
def test_5_built_ins_come_only_through_the_hooks(kind):
    assert Registry([]).names(kind) == []
    assert Registry(entry_points(group="xbench", name="builtin")).names(kind)


def test_5_plugins_use_only_public_names():
    used = set()
    for file in [*ROOT.glob("plugins/xbench_plugins/**/*.py"), *ROOT.glob("plugins/example/**/*.py")]:
        for node in ast.walk(ast.parse(file.read_text())):
            match node:
                case ast.Attribute(value=ast.Name(id="xbench"), attr=name):
                    used.add(name)
                case ast.ImportFrom(module="xbench", names=names):
                    used |= {alias.name for alias in names}
    assert "Learner" in used
    assert used <= {*xbench.__all__, "testing", "__file__"}
