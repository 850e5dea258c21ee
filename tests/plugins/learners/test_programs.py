import json
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize

import xbench
from tests.support import easy_dataset, real_dataset
from xbench import protocol
from xbench.testing import check_learner
from xbench_plugins.learners.programs.command import Command
from xbench_plugins.learners.programs.pecos import Pecos

PAGE = Path(__file__).parents[3] / "docs" / "programs.md"
# Reads the Repository's format without NumPy, so that it starts quickly. A label scores its features' counts.
COUNTER = """
import collections, json, sys

def rows(path):
    for line in open(path).read().splitlines()[1:]:
        labels, _, features = line.partition(" ")
        yield [label for label in labels.split(",") if label], [pair.split(":")[0] for pair in features.split()]

if sys.argv[1] == "fit":
    counts = collections.defaultdict(collections.Counter)
    for labels, features in rows(sys.argv[2]):
        for feature in features:
            counts[feature].update(labels)
    json.dump(counts, open(sys.argv[3], "w"))
else:
    counts = json.load(open(sys.argv[2]))
    with open(sys.argv[4], "w") as scores:
        for _, features in rows(sys.argv[3]):
            total = collections.Counter()
            for feature in features:
                total.update(counts.get(feature, {}))
            print(*(f"{label}:{score}" for label, score in total.items()), file=scores)
"""


def counter(folder, ending="", **parameters):
    (folder / "count.py").write_text(COUNTER + ending)
    fit, rank = "{python} count.py fit {train} {model}", "{python} count.py rank {model} {queries} {scores}"
    return Command(fit_command=fit, rank_command=rank, folder=folder, **parameters)


def fitted(learner):
    dataset = easy_dataset(rows=60, test_rows=20)
    return learner.fit(xbench.Task.of(dataset)), dataset


def test_the_example_in_the_docs_gives_a_row_of_the_table(cli, tmp_path):
    script, experiment, command = re.findall(r"```\w+\n(.*?)```", PAGE.read_text(), re.DOTALL)[:3]
    (tmp_path / "my tools").mkdir()
    (tmp_path / "my tools" / "centroids.py").write_text(script)
    (tmp_path / "experiment.toml").write_text(experiment)
    status, out, err = cli(*shlex.split(command)[1:])
    assert status == 0 and "centroids" in out, err

    dataset = xbench.load_dataset("synthetic")
    scores = dataset.test.features @ normalize(dataset.train.labels.T @ dataset.train.features).T
    expected = xbench.evaluate(xbench.Ranking.from_scores(scores, 5), dataset, metrics=["P@5"])["P@5"]
    table = xbench.load_results("xbench-results").table.set_index("variant")
    assert table.loc["centroids", "P@5"] == pytest.approx(expected)


def test_a_command_passes_the_conformance_suite(tmp_path):
    check_learner(counter(tmp_path))


def test_a_command_sees_only_the_revealed_labels(tmp_path):
    learner = counter(tmp_path, "    json.dump([labels for labels, _ in rows(sys.argv[3])], open('seen.json', 'w'))")
    dataset = easy_dataset(rows=60, test_rows=20)
    xbench.run(datasets=[dataset], learners=[learner], reveal=[50], seeds=[0], out=tmp_path / "results")
    revealed = protocol.trial(dataset, 50, 0).queries.labels
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert [list(map(int, row)) for row in seen] == sparse.lil_array(revealed).rows.tolist()
    assert 0 < revealed.nnz < dataset.test.labels.nnz


def test_a_run_counts_the_time_and_memory_of_a_grandchild_and_fits_again_after_an_edit(tmp_path):
    work = "import time; x = b'1' * 400_000_000\\nwhile time.process_time() < 1: pass\\ntime.sleep(0.3)"
    options = {"datasets": [easy_dataset(rows=60, test_rows=20)], "reveal": [0], "out": tmp_path / "results"}

    def run(ending):
        fitting = "\nif sys.argv[1] == 'fit':\n    open('fits', 'a').write('x')\n"
        return xbench.run(learners=[counter(tmp_path, fitting + ending)], **options).iloc[0]

    light, _ = run(""), run("")
    assert (tmp_path / "fits").read_text() == "x"
    heavy = run(f'    import subprocess; subprocess.run([sys.executable, "-c", "{work}"], check=True)')
    assert (tmp_path / "fits").read_text() == "xx"
    assert heavy["fit_cpu_seconds"] >= 1
    assert heavy["peak_memory_bytes"] > 400e6 > light["peak_memory_bytes"]


def test_a_failure_shows_the_programs_last_output(tmp_path):
    with pytest.raises(RuntimeError, match=r"status 3: .*no licence key"):
        fitted(counter(tmp_path, "print('no licence key'); sys.exit(3)"))


@pytest.mark.parametrize("file", ["sys.argv[2]", "sys.argv[2] + '.notes'"])
def test_one_level_cannot_leave_anything_in_the_model_for_the_next(tmp_path, file):
    ending = f"    notes = open({file}, 'a+'); notes.seek(0); assert '\\t' not in notes.read(); notes.write('\\t')"
    dataset = easy_dataset(rows=60, test_rows=20)
    table = xbench.run([dataset], [counter(tmp_path, ending)], reveal=[0, 50], out=tmp_path / "results")
    assert table["status"].tolist() == ["ok", "ok"]


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        ({"rank_command": "tool {queries}"}, "must use {scores}"),
        ({"rank_command": "tool {queries} > {scores}"}, "not run by a shell"),
        ({"rank_command": "tool '{queries} {scores}"}, "close its quotes"),
        ({"rank_command": "tool {queries} {scores}", "fit_command": "tool {train} {queries}"}, "cannot use {queries}"),
    ],
)
def test_a_command_that_cannot_work_is_refused_before_it_runs(commands, message):
    with pytest.raises(xbench.InputError, match=re.escape(message)):
        Command(**commands)


def test_a_model_from_another_account_runs_its_command_only_with_consent(tmp_path, monkeypatch):
    monkeypatch.setenv("XBENCH_CACHE", str(tmp_path / "mine"))
    learner, dataset = fitted(counter(tmp_path))
    (tmp_path / "saved").mkdir()
    learner.save(tmp_path / "saved")
    monkeypatch.setenv("XBENCH_CACHE", str(tmp_path / "theirs"))
    with pytest.raises(xbench.InputError, match="XBENCH_TRUST=command"):
        Command.load(tmp_path / "saved")
    monkeypatch.setenv("XBENCH_TRUST", "command")
    loaded = Command.load(tmp_path / "saved")
    assert np.array_equal(loaded.rank(dataset.test, 3).labels, learner.rank(dataset.test, 3).labels)


@pytest.mark.parametrize("pins", ["UV_CONSTRAINT", "UV_OVERRIDE"])
def test_requirements_go_in_a_python_without_xbench_or_its_pins(tmp_path, monkeypatch, pins):
    (tmp_path / "pins.txt").write_text("theirs==2\n")
    monkeypatch.setenv(pins, str(tmp_path / "pins.txt"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("XBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    with zipfile.ZipFile(tmp_path / "theirs-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("theirs.py", "")
        wheel.writestr("theirs-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: theirs\nVersion: 1\n")
        wheel.writestr("theirs-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("theirs-1.dist-info/RECORD", "")
    ending = "import theirs, importlib.util; assert not importlib.util.find_spec('xbench')"
    learner, dataset = fitted(counter(tmp_path, ending, requirements=("theirs-1-py3-none-any.whl",)))
    assert (learner.rank(dataset.test, 3).labels >= 0).all()
    assert subprocess.run([sys.executable, "-c", "import theirs"], capture_output=True).returncode


@pytest.mark.skipif(sys.platform != "linux", reason="libpecos runs on Linux only")
def test_pecos_reaches_the_figure_of_its_own_command_line_after_saving(tmp_path):
    dataset = real_dataset("bibtex")
    Pecos().fit(xbench.Task.of(dataset)).save(tmp_path)
    ranking = Pecos.load(tmp_path).rank(dataset.test, 5)
    assert xbench.evaluate(ranking, dataset, metrics=["P@1"])["P@1"] == pytest.approx(0.6382, abs=0.015)
