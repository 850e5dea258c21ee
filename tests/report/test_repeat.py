"""The command that a report gives to repeat itself."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.report import made
from xbench.experiment.toml import read_experiment
from xbench.report.analysis.selection import Selection
from xbench.report.sections import reproduce

LEARNER = """
import numpy as np
import xbench

class Mine(xbench.Learner):
    noise: float = 0.0
    warm_up = False

    def fit(self, task):
        self.counts_ = np.asarray(task.train.labels.sum(axis=0), float)
        return self

    def rank(self, queries, k):
        scores = self.counts_ + self.noise * np.random.default_rng(self.random_state).random(len(self.counts_))
        return xbench.Ranking.from_scores(np.tile(scores, (len(queries), 1)), k)
"""
EXPERIMENT = """
[learners."it's noisy"]
learner = "my learner.py:Mine"
noise = 50
"""


def script_of(folder, **options):
    return reproduce.commands(Selection(**options).boards(folder, folder.results()))


def words_of(script):
    return [shlex.split(line) for line in script.replace("\\\n", "").splitlines() if line.startswith("xbench run")]


def test_in_a_new_folder_it_gives_the_same_table(cli, tmp_path):
    rows = (f"word{row % 7} other{row % 3};tag{row % 7}+kind{row % 3}+rare{row % 11};{row // 2}" for row in range(160))
    files = {"my rows.csv": "\n".join(["body;topics;shop", *rows]), "my learner.py": LEARNER}
    for name, text in (files | {"noisy.toml": EXPERIMENT}).items():
        (tmp_path / name).write_text(text)
    data = ["-d", "my rows.csv", "--text-column", "body", "--label-column", "topics", "--label-separator", "+"]
    options = [*data, "--split", "group:shop", "--reveal", "0,40", "--seeds", "3", "--metrics", "R,P@2", "-k", "4"]
    assert cli("run", *options, "-l", "my learner.py:Mine:noise=9", "--rank-by", "R@4", "--timeout", "99")[0] == 0
    assert cli("run", "noisy.toml", *options, "--rank-by", "R@4")[0] == 0
    script = re.search(r"```sh\n(.*)\n```", cli("report", "--format", "markdown")[1], re.DOTALL)[1]
    assert "-l 'my learner.py:Mine:noise=9'" in script
    assert "--timeout 99" in script

    (tmp_path / "new").mkdir()
    for name in files:
        shutil.copy(tmp_path / name, tmp_path / "new")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", "-ec", script], cwd=tmp_path / "new", env=os.environ | {"PATH": path}, check=True)

    def table(folder):
        lines = made.csv_lines(cli("report", folder, "--format", "csv")[1])
        return [
            {name: value for name, value in line.items() if not name.endswith(("seconds", "bytes"))} for line in lines
        ]

    assert len(table("xbench-results")) == 8
    assert table("new/xbench-results") == table("xbench-results")


def test_a_record_without_a_spec_has_its_parameters_spelled_out_at_each_level(folder):
    data = made.dataset(test_rows=40)
    made.add(folder, data, "a", levels=(0, 40), params={"C": 1, "limit": None})
    made.add(folder, data, "a", levels=(80,), params={"C": 32, "limit": None})
    settings = {words[words.index("--reveal") + 1]: words[-1] for words in words_of(script_of(folder))}
    assert settings == {"0,40": "a:C=1,limit=null", "80": "a:C=32,limit=null"}


def test_a_suite_has_one_command_and_its_tuned_learners_another(folder):
    for seed in (0, 1):
        data, suite = made.dataset(f"set{seed}", 40, seed=seed), {"suite": "core@1"}
        made.add(folder, data, "knn", spec="knn", run_options=suite)
        made.add(folder, data, "leml", spec="leml", run_options=suite, status="timeout")
        made.add(folder, data, "knn-tuned", learner="knn", spec="knn", run_options=suite | {"tune": 9, "latency": True})
    script = script_of(folder, rank_by="P@1")
    default, tuned = map(" ".join, words_of(script))
    assert default.startswith("xbench run -d set0 -d set1 --suite core@1 --reveal 0")
    assert default.endswith("--rank-by P@1 -l knn -l leml")
    assert "--tune 9 --latency" in tuned
    assert 'learners."knn-tuned" = {"learner" = "knn"}' in script


def test_a_named_variant_is_read_back_from_the_experiment_file(folder, tmp_path):
    data = made.dataset(test_rows=40)
    specs = {"rff: wide": "rff:learner=dismec,learner.C=2", "rff": "rff:learner=knn", made.HOSTILE[3]: "dismec:C=3"}
    for variant, spec in specs.items():
        made.add(folder, data, variant, learner=spec.partition(":")[0], spec=spec)
    params = {"learner": "dismec", "learner.C": 4.0}
    made.add(folder, data, "from Python", learner="rff", code="1", params=params)
    text = re.search(r"<<'END'\n(.*)\nEND\n", script_of(folder), re.DOTALL)[1]
    assert tomllib.loads(text)["learners"].keys() == {*specs, "from Python"}
    (tmp_path / "repeat.toml").write_text(text, encoding="utf-8")
    learners = {variant.name: variant.learner for variant in read_experiment(tmp_path / "repeat.toml")[1]}
    assert (learners["rff: wide"].learner.C, learners[made.HOSTILE[3]].C) == (2, 3)
    assert learners["from Python"].learner.C == 4
    assert type(learners["rff"].learner).__name__ == "NearestNeighbours"


def test_it_keeps_the_groups_that_an_earlier_run_gave(folder):
    grouped = made.dataset(test_rows=40, test_groups=[row // 2 for row in range(40)])
    made.add(folder, grouped, "earlier", source="t.csv", read_options={"group_column": "shop"})
    made.add(folder, made.dataset(test_rows=40), "later", source="t.csv")
    assert "--group-column shop" in script_of(folder)


def test_results_made_elsewhere_stay_out_of_the_command(cli, folder):
    data = made.dataset(test_rows=40)
    made.add(folder, data, "knn", spec="knn")
    made.add(folder, data, "scored", diagnostics={"predictions": "scores.npz"})
    made.add(folder, data, "theirs", spec="command:fit=their-script", source="their.csv", merged_from="elsewhere")
    assert not re.search("their|scored", script_of(folder))
    assert "Made elsewhere, so not in the command: scored and theirs." in cli("report", "--format", "markdown")[1]
