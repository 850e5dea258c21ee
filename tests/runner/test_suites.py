"""Runs of a suite, and of folds."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import xbench
from tests.runner.learners import Votes, entries
from tests.runner.support import LEARNERS, run, write_data
from tests.support import easy_dataset
from xbench.experiment.suites import find_suite


@pytest.fixture
def suite(monkeypatch):
    """The suite `small`, of the folder `data` and of a data set that would have to be fetched."""
    datasets = {
        "data": xbench.load_dataset(write_data()).fingerprint,
        "tib-sid": find_suite("core").datasets["tib-sid"],
    }
    small = xbench.Suite(name="small", version=3, datasets=datasets, reveal=[0, 40], metrics=["P"], k=[1, 2], threads=1)
    for module in ("xbench.experiment", "xbench.experiment.toml"):
        monkeypatch.setattr(f"{module}.find_suite", lambda name: small)
    monkeypatch.setenv("XBENCH_DATA", str(Path.cwd()))


def test_an_experiment_file_runs_a_suite_with_default_and_tuned_variants(suite, cli):
    votes = f'learner = "{LEARNERS}:Votes"\ndiary = "diary"'
    Path("e.toml").write_text(
        f'suite = "small"\n[learners.tuned]\n{votes}\ntune = 2\n[learners.plain]\n{votes}\ndatasets.data.floor = 9'
    )
    records = json.loads(cli("run", "e.toml", "-d", "data", "--json")[1])

    assert [(each["variant"], each["reveal"], each["run_options"].get("tune")) for each in records] == [
        ("tuned", 0, 2),
        ("tuned", 40, 2),
        ("plain", 0, None),
        ("plain", 40, None),
    ]
    assert {(each["suite"], each["threads"], *each["metrics"]) for each in records} == {("small@3", 1, "P@1", "P@2")}
    assert records[2]["params"]["floor"] == 9

    status, output, _ = cli("run", "e.toml", "-d", "data", "--rank-by", "R@3")
    assert (status, "R@3" in output) == (0, True)
    assert [fit["rows"] for fit in entries("diary", "fit")] == [400, 320, 320, 400]


def test_a_dry_run_says_what_it_would_fetch(suite, cli):
    status, output, errors = cli("run", "--suite", "small", "-l", "popularity", "--dry-run")

    assert (status, "2 to run, 2 to fetch" in output + errors, "tib-sid" in errors) == (0, True, True)
    assert not Path("xbench-results").exists()


def test_fewer_threads_than_the_suites_keep_results_marked(suite, monkeypatch):
    wider = replace(xbench.experiment.find_suite("small"), threads=2)
    monkeypatch.setattr("xbench.experiment.find_suite", lambda name: wider)
    result = xbench.run("data", Votes, suite="small", threads=1, reveal=[0], progress=False).iloc[0]

    assert (result.suite, result.threads) == ("small@3", 1)


def test_other_limits_than_the_suites_leave_results_unmarked(suite, caplog):
    result = xbench.run("data", Votes, suite="small", threads=2, reveal=[0], progress=False).iloc[0]

    assert (result.suite, "with your --threads" in caplog.text) == (None, True)
    result = xbench.run("data", Votes, suite="small", reveal=[0], progress=False).iloc[0]
    assert (result.suite, result.threads, result.reused) == ("small@3", 1, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--suite", "small", "-d", "bibtex"], "not in the suite small@3"),
        (["--suite", "small", "--split", "time:a"], "leave out --split"),
        (["typo.toml"], "did you mean 'data'"),
    ],
)
def test_what_a_suite_lacks_is_refused(suite, cli, arguments, message):
    Path("typo.toml").write_text('suite = "small"\n[learners.knn]\ndatasets.dta.neighbours = 1')
    status, _, errors = cli("run", *arguments)

    assert (status, message in " ".join(errors.split())) == (2, True)


def test_folds_test_every_row_once():
    results = run(Votes(diary="diary"), reveal=[0], folds=2)

    assert [fit["rows"] for fit in entries("diary", "fit")] == [250, 250]
    assert (list(results.fold), results.folds_of.nunique(), results.fingerprint.nunique()) == ([0, 1], 1, 2)
    assert np.isclose(results["P@1"].mean(), run(Votes, reveal=[0])["P@1"][0], atol=0.1)


def test_doubts_about_the_data_are_printed_and_recorded(caplog):
    train = easy_dataset().train
    twice = xbench.Dataset.from_arrays(train.features, train.labels, train.features[:50], train.labels[:50])
    result = run(Votes, twice, reveal=[0]).iloc[0]

    assert "duplicate a training row" in result.doubts[0]
    assert result.doubts[0] in caplog.text
