"""Real scheduler and worker processes, on loopback."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tests.runner.learners import Faulty, Votes, entries
from tests.runner.support import alive, run, wait_until, write_data
from tests.support import run_cli

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address and two workers, each in a folder of its own."""
    processes = []

    def start(name, *arguments):
        (tmp_path / name).mkdir()
        command = [sys.executable, "-m", "distributed.cli." + arguments[0], *arguments[1:], "--host", "127.0.0.1"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with (tmp_path / f"{name}.log").open("w") as log:
            processes.append(subprocess.Popen(command, cwd=tmp_path / name, stdout=log, stderr=log))

    try:
        start("scheduler", "dask_scheduler", "--port", "0", "--scheduler-file", "address.json")
        file = tmp_path / "scheduler" / "address.json"
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        for name in ("one", "two"):
            start(name, "dask_worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", ".")
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_what_a_local_run_does_under_the_same_limits(cluster, tmp_path):
    address, _ = cluster
    diary = str(tmp_path / "diary")
    learners = {"plain": Votes(diary=diary), "warm": Votes(transductive=True), "built-in": "popularity"}
    faulty = {"hangs": Faulty(fault="hangs", diary=diary), "greedy": Faulty(fault="eats memory")}
    remote = run(learners | faulty, scheduler=address, timeout=8, memory="500M", keep_models=True)

    assert list(remote.status) == ["ok"] * 6 + ["timeout"] * 2 + ["out-of-memory"] * 2, list(remote.reason)
    assert alive(entries(diary, "children")[0]["pids"]) == []
    assert "time limit" in Path("xbench-results", remote.log[6]).read_text()
    assert [Path(f"{name}.log").read_text().count("received the data set") for name in ("one", "two")] == [1, 1]
    assert run(learners["plain"], scheduler=address, reveal=[60]).status[0] == "ok"
    assert len(entries(diary, "fit")) == 1
    assert list(remote.metrics[:6]) == list(run(learners, out="local").metrics)

    site = tmp_path / "site"
    (site / "only_here-1.dist-info").mkdir(parents=True)
    (site / "only_here-1.dist-info/METADATA").write_text("Name: only-here\nVersion: 1\n")
    (site / "only_here-1.dist-info/entry_points.txt").write_text("[xbench]\nonly-here = only_here\n")
    (site / "only_here.py").write_text(
        "import xbench\nclass Here(xbench.Learner): pass\n"
        "@xbench.hookimpl\ndef xbench_learners(): return {'here': Here}"
    )
    arguments = ["run", "-d", write_data(), "-l", "here", "--reveal", "0", "--scheduler", address, "--json"]
    search_path = os.pathsep.join([str(site), os.environ.get("PYTHONPATH", "")])
    (record,) = json.loads(run_cli(*arguments, env={"PYTHONPATH": search_path}).stdout)
    assert "lacks the plugin package 'only_here'" in record["reason"]


def test_a_job_on_a_killed_worker_is_run_again(cluster, tmp_path):
    address, workers = cluster
    diary = str(tmp_path / "diary")
    learners = [Votes(diary=diary, pause=3.0, floor=floor) for floor in (1, 8)]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run, learners, scheduler=address)
        victim = wait_until(lambda: entries(diary, "fit"))[0]["pid"]
        ancestors = {each.pid for each in psutil.Process(victim).parents()}
        next(worker for worker in workers if worker.pid in ancestors).kill()
        remote = running.result(timeout=200)

    assert (len(entries(diary, "fit")), alive([victim])) == (3, [])
    assert list(remote.metrics) == list(run([Votes(floor=1), Votes(floor=8)], out="local").metrics)


def loopback_cluster(**options):
    return distributed.LocalCluster(
        host="127.0.0.1", dashboard_address=None, threads_per_worker=2, local_directory=".", **options
    )


class Waits(Votes):
    """Fits only once two fits run."""

    def fit(self, task):
        self.note("waiting")
        wait_until(lambda: len(entries(self.diary, "waiting")) >= 2)
        return super().fit(task)


def test_an_adaptive_cluster_that_starts_empty_grows_with_the_jobs(tmp_path):
    learners = [Waits(diary=str(tmp_path / "diary"), floor=floor) for floor in (1, 2)]
    with loopback_cluster(n_workers=0, processes=False, protocol="tcp://") as cluster:
        cluster.adapt(minimum=0, maximum=2, interval="200ms", wait_count=15)
        results = run(learners, scheduler=cluster.scheduler_address, reveal=[0])
        wait_until(lambda: not cluster.scheduler.tasks)

    assert (list(results.status), list(results.threads)) == (["ok", "ok"], [2, 2])


def test_a_cluster_with_tls_is_joined_by_its_files_or_its_object(cli):
    security = distributed.Security.temporary()
    Path("cert.pem").write_text(security.tls_client_cert)
    Path("key.pem").write_text(security.tls_client_key)
    with loopback_cluster(n_workers=1, processes=False, protocol="tls://", security=security) as cluster:
        assert run(Votes, scheduler=cluster, reveal=[0]).status[0] == "ok"
        arguments = ["run", "-d", write_data(), "-l", "popularity", "--reveal", 0]
        arguments += ["--scheduler", cluster.scheduler_address]
        status, _, errors = cli(*arguments)
        assert (status, "--tls-ca-file" in errors) == (2, True)
        assert cli(*arguments, "--tls-ca-file", "cert.pem", "--tls-cert", "cert.pem", "--tls-key", "key.pem")[0] == 0
