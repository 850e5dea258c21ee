"""What a pass leaves in a real MLflow store. The passes run in this process, which saves an import for each."""

import itertools
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlflow import MlflowClient
from mlflow.utils.validation import _validate_metric_name

from tests.tracking.folders import DATASET, add, client_of, history, log_point, runs_of
from xbench.results.folder import ResultsFolder
from xbench.tracking import names, reconcile, sqlite_store
from xbench.tracking.desired_state import Contents
from xbench.tracking.target import Target


class FromAnywhere(Target):
    @property
    def uri(self):
        return f"sqlite:///{self.sqlite_path}"


def mirrored(folder, closing=False):
    reconcile.mirror(FromAnywhere.of(folder), closing)
    assert sqlite_store.is_current(Target.of(folder), Contents.of(folder))
    return runs_of(client_of(folder))


def test_a_series_is_one_run_with_all_its_levels(tmp_path):
    results = [add(tmp_path, "alpha", level, params={"trees": 5, "C": level, "learner": "inner"}) for level in (0, 40)]
    add(tmp_path, "alpha", seed=1)
    add(tmp_path, "beta", status="timeout", reason="too slow", fit_seconds=None)
    run, other_seed, failed = mirrored(tmp_path)

    for key, name in (("P@1", "P_at_1"), ("PSP@5", "PSP_at_5")):
        assert history(client_of(tmp_path), run, name) == [(each.reveal, each.metrics[key]) for each in results]
        assert run.data.metrics[f"reveal_40/{name}"] == results[1].metrics[key]
    assert run.data.metrics["reveal_0/cost/fit_seconds"] == 1.5
    expected = {"learner": "alpha", "param.learner": "inner", "trees": "5", "reveal_0/C": "0", "reveal_40/C": "40"}
    assert expected.items() <= run.data.params.items()
    assert run.data.params["fingerprint"] == run.inputs.dataset_inputs[0].dataset.digest == DATASET.fingerprint
    assert (tmp_path / run.data.tags["reveal_40/ranking"]).is_file()
    assert (run.info.status, other_seed.data.params["seed"]) == ("FINISHED", "1")
    assert (failed.info.status, failed.data.tags["reason"], failed.data.metrics) == ("FAILED", "too slow", {})


def test_a_new_level_joins_its_run_and_a_replaced_result_is_held_once(tmp_path):
    add(tmp_path)
    (first,) = mirrored(tmp_path)
    add(tmp_path, reveal=40)
    assert not sqlite_store.is_current(Target.of(tmp_path), Contents.of(tmp_path))
    (grown,) = mirrored(tmp_path)
    assert grown.info.run_id == first.info.run_id
    assert [step for step, _ in history(client_of(tmp_path), grown, "P_at_1")] == [0, 40]

    results = [add(tmp_path, reveal=level, params={"trees": 9}) for level in (0, 40)]
    (run,) = mirrored(tmp_path)
    assert run.data.params["trees"] == "9"
    assert history(client_of(tmp_path), run, "PSP_at_5") == [(each.reveal, each.metrics["PSP@5"]) for each in results]

    add(tmp_path, params={"trees": 9}, fit_seconds=7.0)  # as --force leaves it
    (run,) = mirrored(tmp_path)
    assert history(client_of(tmp_path), run, "cost/fit_seconds") == [(0, 7.0), (40, 1.5)]


def test_curves_show_before_any_result_and_survive_a_torn_line(tmp_path):
    ResultsFolder.create(tmp_path)
    path = log_point(tmp_path, 0, {"loss": 3.0})
    with path.open("a") as file:
        file.write('{"level": null, "step": 1, "time": 1.7e9, "val')
    (live,) = mirrored(tmp_path)
    assert (live.info.status, live.data.metrics) == ("RUNNING", {"training/loss": 3.0})
    assert mirrored(tmp_path, closing=True)[0].info.status == "KILLED"

    with path.open("a") as file:
        file.write("\n")
    log_point(tmp_path, 2, {"loss": 1.0, "odd": float("nan")})
    log_point(tmp_path, 0, {"loss": 5.0}, level=40)
    add(tmp_path)
    (run,) = mirrored(tmp_path)
    assert (run.info.run_id, run.info.status) == (live.info.run_id, "FINISHED")
    assert history(client_of(tmp_path), run, "training/loss") == [(0, 3.0), (2, 1.0)]
    assert run.data.metrics["training/reveal_40/loss"] == 5.0

    path.unlink()
    log_point(tmp_path, 0, {"loss": 4.0}, time=1.8e9)
    (run,) = mirrored(tmp_path)
    assert history(client_of(tmp_path), run, "training/loss") == [(0, 4.0)]


def test_trials_stay_out_of_the_comparison(tmp_path):
    add(tmp_path)
    (tmp_path / "trials/abc").mkdir(parents=True)
    series = {"dataset": "easy", "fingerprint": "f", "learner": "alpha", "variant": "alpha", "seed": 0}
    for number, (value, status) in enumerate([(0.41, "ok"), (None, "failed")]):
        trial = {"study": "abc", "number": number, "levels": [0], "metric": "PSP@5", "settings": {"C": number}}
        outcome = {"value": value, "status": status, "reason": None}
        (tmp_path / f"trials/abc/{number}.json").write_text(json.dumps(series | trial | outcome))
    (tmp_path / "trials/abc/2.json").write_text("{")
    assert len(mirrored(tmp_path)) == 1
    good, bad = runs_of(client_of(tmp_path), "xbench trials")
    assert (good.data.metrics, good.data.params["C"]) == ({"validation/PSP_at_5": 0.41}, "0")
    assert (bad.data.metrics, bad.info.status) == ({}, "FAILED")


def test_hostile_names_cost_no_data(tmp_path):
    hostile = ["<script>", "=1+1", "a_b%c&", "../x", "it's `q`", "", "é" * 400, "nul\0"]
    add(tmp_path, "'; DROP TABLE runs --", params=dict.fromkeys(hostile, "x" * 7000), dataset="<b>\udce9" * 200)
    log_point(tmp_path, 0, {name: number for number, name in enumerate(hostile)}, variant="'; DROP TABLE runs --")
    (run,) = mirrored(tmp_path)
    assert run.data.params["variant"] == "'; DROP TABLE runs --"
    assert sorted(value for name, value in run.data.metrics.items() if name.startswith("training/")) == [*range(8)]


@given(st.text() | st.text("./@1_ "), st.text("./@1_ "))
def test_any_name_becomes_a_legal_one_of_its_own(name, other):
    _validate_metric_name(names.of_curve(40, name))
    assert (names.key(name) == names.key(other)) == (name == other)


def test_a_pass_that_stops_after_any_write_is_completed_by_the_next(tmp_path, monkeypatch):
    start = tmp_path / "start"
    add(start, params={"trees": 1})
    mirrored(start)
    results = [add(start, reveal=level) for level in (0, 40)]
    log_point(start, 0, {"loss": 1.0})

    class Stopping(MlflowClient):
        def __getattribute__(self, name):
            is_write = name.startswith(("create_", "log_", "set_", "delete_", "update_"))
            if is_write and next(writes) == 0:
                raise KeyboardInterrupt
            return super().__getattribute__(name)

    folder = tmp_path / "folder"
    for allowed in itertools.count():
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(start, folder)
        writes = itertools.count(-allowed)
        try:
            with monkeypatch.context() as patch:
                patch.setattr(reconcile, "MlflowClient", Stopping)
                reconcile.mirror(FromAnywhere.of(folder), False)
            break
        except KeyboardInterrupt:
            (run,) = mirrored(folder)
        assert history(client_of(folder), run, "P_at_1") == [(each.reveal, each.metrics["P@1"]) for each in results]
        assert history(client_of(folder), run, "training/loss") == [(0, 1.0)]
        assert (run.info.status, len(run.inputs.dataset_inputs)) == ("FINISHED", 1)
    assert allowed > 6


@pytest.mark.parametrize("loss", ["run", "experiment", "store", "garbage", "other schema"])
def test_what_mlflow_loses_is_noticed_and_comes_back_once(tmp_path, loss):
    add(tmp_path, params={"trees": 1})
    mirrored(tmp_path)
    add(tmp_path)  # restoring an experiment also restores the run that this replaces
    (run,) = mirrored(tmp_path)
    path, client = tmp_path / "mlflow.db", client_of(tmp_path)
    match loss:
        case "run":
            client.delete_run(run.info.run_id)
        case "experiment":
            client.delete_experiment(run.info.experiment_id)
        case "store":
            path.unlink()
        case "garbage":
            path.write_bytes(b"not a database" * 100)
        case "other schema":
            sqlite_store._query(path, "UPDATE alembic_version SET version_num = 'old'")
            add(tmp_path, fit_seconds=2.0)
    assert not sqlite_store.is_current(Target.of(tmp_path), Contents.of(tmp_path))
    assert [run.data.params["trees"] for run in mirrored(tmp_path)] == ["50"]


def test_folders_share_one_experiment_without_touching_each_other(tmp_path, monkeypatch):
    uri = f"sqlite:///{tmp_path}/shared.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "team")
    monkeypatch.chdir(tmp_path)
    first, second = tmp_path / "a/results", tmp_path / "b/results"
    for trees, folder in enumerate([first, second]):
        add(folder, params={"trees": trees})
        reconcile.mirror(Target.of(folder), False)
    before = {run.info.run_id for run in runs_of(MlflowClient(uri), "team")}
    reconcile.mirror(Target.of(first.rename(tmp_path / "moved")), False)
    after = runs_of(MlflowClient(uri), "team")
    assert len(before) == 2
    assert {run.info.run_id for run in after} == before
    assert str(tmp_path / "moved/rankings") in {run.data.tags["rankings"] for run in after}
