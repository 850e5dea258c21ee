import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import xbench
from tests.runner.learners import Votes
from tests.runner.support import LEARNERS, run, write_data
from tests.support import easy_dataset

GRID = f"""
datasets = ["./data", {{dataset = "data", propensity_a = 0.6}}]
reveal = [20, 40]
seeds = [0, 1]

[learners.popularity]

[learners.votes]
learner = "{LEARNERS}:Votes"
floor = [1, 2]
damping = 0.1
reveal.40.damping = 0.4
"""


def jobs(cli, *arguments):
    status, output, errors = cli("run", *arguments, "--dry-run", "--json")
    assert status == 0, errors
    return json.loads(output)


def test_a_grid_lists_its_jobs_and_which_are_cached(cli):
    write_data("project/data")
    Path("project/grid.toml").write_text(GRID)

    listed = jobs(cli, "project/grid.toml")
    assert not Path("xbench-results").exists()
    assert len(listed) == 2 * 3 * 2 * 2
    assert {(job["variant"], job["reveal"], job["params"].get("damping")) for job in listed} == {
        ("popularity", 20, None),
        ("popularity", 40, None),
        *((f"votes:floor={floor}", level, value) for floor in (1, 2) for level, value in ((20, 0.1), (40, 0.4))),
    }

    status, table, advice = cli("run", "project/grid.toml", "-d", "project/data", "-l", "popularity", "--seeds", "1")
    assert (status, "popularity" in table, "xbench report" in advice) == (0, True, True)
    cached = [(job["variant"], job["seed"]) for job in jobs(cli, "project/grid.toml") if job["cached"]]
    assert cached == [("popularity", 1)] * 2
    assert "to run" in cli("run", "project/grid.toml", "--dry-run")[1]


def test_the_most_specific_setting_wins(cli):
    write_data()
    Path("e.toml").write_text(
        'datasets = ["data", "synthetic:rows=50,labels=20"]\nreveal = [20, 40]\n'
        "[learners.wrmf]\nfactors = 1\n"
        "[learners.wrmf.datasets.data]\nfactors = 3\nreveal.40.factors = 4\n"
        "[learners.wrmf.reveal.40]\nfactors = 2\n"
    )
    assert [job["params"]["factors"] for job in jobs(cli, "e.toml")] == [3, 4, 1, 2]


def test_a_wrapped_learner_is_set_alike_by_flag_and_by_file(cli):
    write_data()
    Path("e.toml").write_text('datasets = ["data"]\n[learners.rff]\nlearner = "pdsparse"\n"learner.C" = 3\n')
    params = jobs(cli, "e.toml")[0]["params"]

    assert (params["learner"], params["learner.C"]) == ("pdsparse", 3.0)
    assert jobs(cli, "-d", "data", "-l", "rff:learner=pdsparse,learner.C=3")[0]["params"] == params


@pytest.mark.parametrize("encode", [lambda text: text.encode("utf-8-sig"), lambda text: text.encode("utf-16")])
def test_an_experiment_file_as_windows_saves_it(cli, encode):
    write_data()
    Path("clean.toml").write_text(GRID)
    Path("windows.toml").write_bytes(encode(GRID.replace("\n", "\r\n")))
    assert jobs(cli, "windows.toml") == jobs(cli, "clean.toml")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-l wrmf -l pfastrexlm", "did you mean 'pfastrexml'"),
        ("-l wrmf:factor=8", "did you mean 'factors'"),
        ("-l wrmf:factors=many", "factors='many' is not valid"),
        ("-l wrmf:factors=0", "factors='0' is not valid"),
        ("-l wrmf:factors", "NAME:param=value"),
        ("-l wrmf:n_jobs=2", "use --threads"),
        ("-l nowhere.py:Mine", "no file nowhere.py"),
        ("--reveal 100", "from 0 to 99"),
        ("--reveal 0.4", "whole percentage"),
        ("--reveal given", "--known-column"),
        ("--metrics PPS", "unknown metric 'PPS'"),
        ("-k 0", "greater than or equal to 1"),
        ("--seeds -1", "greater than or equal to 0"),
        ("--memory lots", "500M or 16G"),
        ("--memory 16", "give a unit"),
        ("--tune 2 --tune-metric PSP", "as in PSP@5"),
        ("missing.toml", "no such experiment file"),
    ],
)
def test_bad_flags_stop_the_run_before_it_trains(cli, arguments, message):
    status, output, errors = cli("run", "-d", write_data(), *arguments.split())

    assert (status, output) == (2, "")
    assert message in errors.splitlines()[-1]
    assert not Path("xbench-results").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("seed = [1]", "did you mean 'seeds'"),
        ("reveal = [20", "not valid TOML"),
        ("[learners.wrmf]\nseeds = [1, 2]", "move it above the first table"),
        ("[learners.wrmf]\nfactors = []", "from 1 to 10,000 variants"),
        ("[learners.wrmf.reveal.20]\nfactor = 3", "did you mean 'factors'"),
        ('datasets = ["data"]\n[learners.wrmf.datasets.dat]\nfactors = 3', "did you mean 'data'"),
        ("[learners.small]\ntrees = 3", "unknown learner 'small'"),
    ],
)
def test_a_bad_experiment_file_is_named_with_the_cause(cli, text, message):
    Path("e.toml").write_text(text)
    status, _, errors = cli("run", "e.toml")
    assert (status, errors.count("\n")) == (2, 1)
    assert "e.toml" in errors and message in errors


def test_learners_that_need_features_are_skipped_with_the_reason():
    easy = easy_dataset()
    results = run(
        ["pfastrexml", "popularity"], xbench.Dataset.from_arrays(None, easy.train.labels, None, easy.test.labels)
    )

    assert list(results.status) == ["skipped", "skipped", "ok", "ok"]
    assert "needs features" in results.reason[0]


def test_dense_features_and_given_labels():
    easy = easy_dataset()
    truth = easy.test.labels.toarray()
    known = truth * (np.arange(40) % 2)
    X, X_test = easy.train.features.toarray(), easy.test.features.toarray()
    results = run(Votes, xbench.Dataset.from_arrays(X, easy.train.labels, X_test, truth, known=known), reveal="given")

    votes = np.where(known, -1, X_test @ Votes().fit(xbench.Task(easy.train, easy.label_space)).votes_)
    assert results["P@1"][0] == pytest.approx(truth[np.arange(100), votes.argmax(axis=1)].mean())


def test_two_data_sets_of_one_name_are_listed_as_they_were_given(cli):
    _, listed, _ = cli("run", "-d", "synthetic:rows=50", "-d", "synthetic:rows=60", "-l", "popularity", "--dry-run")
    assert {line.split()[0] for line in listed.splitlines()[1:]} == {"synthetic:rows=50", "synthetic:rows=60"}


@pytest.mark.parametrize(
    "entry",
    [
        '"synthetic:rows=60,labels=12"',
        '{dataset = "./my rows.txt", delimiter = "tab", text_columns = ["a", "b"], label_columns = "c",'
        ' label_separator = "none", split_seed = 3, scale_rows = true, propensity_a = 0.6}',
    ],
)
def test_the_command_in_a_report_gives_the_same_results(cli, entry):
    rows = (f"word{row % 7}\tterm{row % 5}\ttag {row % 3}, too\tother{row % 2}\n" for row in range(40))
    Path("my rows.txt").write_text("a\tb\tc\td\n" + "".join(rows))
    Path("one.toml").write_text(f'datasets = [{entry}]\nlearners = ["popularity"]\nreveal = [0]')
    assert cli("run", "one.toml")[0] == 0

    command = cli("report", "--format", "markdown")[1].split("```")[1].removeprefix("sh").replace("\\\n", "")
    assert str(Path.cwd()) not in command
    assert [job["state"] for job in jobs(cli, *shlex.split(command)[2:])] == ["cached"]
