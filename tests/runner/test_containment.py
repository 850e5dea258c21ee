import json
import signal
from pathlib import Path

import pytest

from tests.runner.learners import Faulty, SlowToStart, Votes, entries
from tests.runner.support import LEARNERS, alive, run, start_cli, wait_until, write_data
from tests.support import run_cli

FAULTS = {
    "crashes": ("failed", "Segmentation fault"),
    "exits": ("failed", "exited with status 0"),
    "raises": ("failed", "RuntimeError: no luck"),
    "declines": ("skipped", "it needs a GPU"),
    "eats memory": ("out-of-memory", "500 MiB"),
    "feeds a child": ("out-of-memory", "500 MiB"),
    "repeats": ("failed", "repeats: row 7 of the ranking repeats a label"),
    "nan": ("failed", "nan: row 7 of the ranking has a NaN score"),
    "past the end": ("failed", "past the end: row 7 of the ranking has a label id outside 0 to 39"),
    "short": ("failed", "short ranked 99 rows of 100"),
    "no ranking": ("failed", "gave a ndarray, not a Ranking"),
}


def test_each_fault_costs_its_own_rows_and_says_why():
    learners = {fault: Faulty(fault=fault) for fault in FAULTS} | {"sound": Votes}
    results = run(learners, reveal=[0], memory="500M").set_index("variant")

    assert results.status["sound"] == "ok"
    for fault, (status, reason) in FAULTS.items():
        assert (results.status[fault], reason in results.reason[fault]) == (status, True), results.reason[fault]
        assert reason in Path("xbench-results", results.log[fault]).read_text()
    assert "in fit" in Path("xbench-results", results.log["crashes"]).read_text()


def test_a_hang_is_ended_with_its_children():
    results = run(Faulty(fault="hangs", diary="diary"), timeout=3)

    assert list(results.status) == ["timeout", "timeout"]
    (started,) = entries("diary", "children")
    assert alive([started["pid"], *started["pids"]]) == []


def test_children_do_not_outlive_a_fit_that_succeeds():
    assert list(run(Faulty(fault="leaves children", diary="diary")).status) == ["ok", "ok"]
    assert alive(entries("diary", "children")[0]["pids"]) == []


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_nothing_outlives_a_stopped_run(stop, status):
    hanging = f"{LEARNERS}:Faulty:fault=hangs,diary=diary"
    parent = start_cli("run", "-d", write_data(), "-l", f"{LEARNERS}:Votes", "-l", hanging, "--reveal", "0")
    (started,) = wait_until(lambda: entries("diary", "children"))
    parent.send_signal(stop)
    _, errors = parent.communicate(timeout=60)

    assert parent.returncode == status
    assert "Traceback" not in errors
    wait_until(lambda: not alive([started["pid"], *started["pids"]]), seconds=20)
    assert run(f"{LEARNERS}:Votes", reveal=[0]).reused.all()


def test_standard_output_holds_only_results_and_a_failure_gives_status_1():
    learners = [word for fault in ("prints", "raises") for word in ("-l", f"{LEARNERS}:Faulty:fault={fault}")]
    done = run_cli("run", "-d", write_data(), *learners, "--reveal", "0", "--json")

    chatty, failed = json.loads(done.stdout)
    assert (done.returncode, chatty["status"], failed["status"]) == (1, "ok", "failed")
    assert b"native chatter" in Path(chatty["log"]).read_bytes()


def test_a_level_that_fails_spares_the_others():
    assert list(run(Faulty(fault="fails warm")).status) == ["ok", "failed"]


def test_a_model_that_cannot_be_saved_has_no_size():
    results = run([Faulty(fault="cannot save"), Votes, Faulty(fault="dies saving")], reveal=[0])

    assert list(results.status) == ["ok", "ok", "ok"]
    assert list(results.model_bytes.isna()) == [True, False, True]
    assert results.model_bytes[1] > 60 * 40 * 4


def test_the_warm_up_takes_the_first_call_and_diagnostics_stay_json():
    results = run(SlowToStart(diary="diary"), reveal=[0])

    assert [fit["rows"] for fit in entries("diary", "fit")] == [200, 400]
    assert results.diagnostics[0] == {"paid_for_compiling": 0, "loss": 0.5, "gap": "inf"}
