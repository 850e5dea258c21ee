"""Kills a grid at random moments, and checks that it ends as an undisturbed one does. Also times Ctrl-C."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import median

import psutil

from benchmarks.common import Bench, show

KILLS, INTERRUPTS = 50, 20
GRID = f"""
datasets = ["synthetic:rows=400,labels=100,features=300"]
learners = ["popularity", "knn", "co-occurrence", "wrmf:factors=8"]
seeds = {list(range(25))}
reveal = [0, 40]
jobs = 2
"""
LONG_RUN = """
datasets = ["synthetic:rows=20000"]
learners = ["popularity", "wrmf", "pfastrexml:trees=1000"]
"""


def soak(bench: Bench) -> None:
    grid = bench.scratch / "grid.toml"
    grid.write_text(GRID)
    undisturbed, killed = bench.scratch / "undisturbed", bench.scratch / "killed"
    started = time.monotonic()
    expected = _figures(_start(grid, undisturbed, XBENCH_MLFLOW="off"))
    job_seconds = (time.monotonic() - started) / 100

    moments, kills, survivors, lost, stored = random.Random(0), 0, 0, 0, set()
    for _ in range(KILLS):
        run = _start(grid, killed)
        # Half the kills fall anywhere in the start, and half soon after a new result, so that the grid lasts.
        if moments.random() < 0.5:
            time.sleep(moments.uniform(0, 1.5))
        else:
            while run.poll() is None and _records(killed) <= stored:
                time.sleep(0.002)
            time.sleep(moments.expovariate(1 / job_seconds))
        kills += run.poll() is None
        descendants = psutil.Process(run.pid).children(recursive=True) if run.poll() is None else []
        run.kill()
        run.communicate()
        survivors += _still_running(descendants)
        lost += len(stored - _records(killed))
        stored = _records(killed)

    found = _figures(_start(grid, killed))
    copies = _mlflow_copies(killed)
    outcome = {
        "kills": kills,
        "results stored by the last kill": len(stored),
        "results lost": lost,
        "processes left": survivors,
        "results equal": f"{sum(one == other for one, other in zip(expected, found, strict=True))} of {len(expected)}",
        "MLflow runs": sum(copies.values()),
        "held once and finished": sum(count == 1 and status == "FINISHED" for (_, status), count in copies.items()),
    }
    show([outcome])
    if lost or survivors or found != expected or not outcome["MLflow runs"] == outcome["held once and finished"] == 100:
        raise SystemExit("The soak failed.")


def interrupts(bench: Bench) -> None:
    """Seconds from Ctrl-C to the exit, at random moments of a long run that has results to mirror."""
    grid = bench.scratch / "long.toml"
    grid.write_text(LONG_RUN)
    moments, waits, survivors = random.Random(0), [], 0
    for attempt in range(INTERRUPTS):
        run = _start(grid, bench.scratch / f"interrupted-{attempt}")
        time.sleep(moments.uniform(0.2, 8))
        descendants = psutil.Process(run.pid).children(recursive=True)
        pressed = time.monotonic()
        run.send_signal(signal.SIGINT)
        run.communicate()
        waits.append(time.monotonic() - pressed)
        survivors += _still_running(descendants)
    show([{"presses": len(waits), "median s": median(waits), "longest s": max(waits), "processes left": survivors}])


def _start(grid: Path, out: Path, **environment: str) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "xbench", "run", str(grid), "--out", str(out), "--json"]
    inherited = {name: value for name, value in os.environ.items() if "MLFLOW" not in name}
    return subprocess.Popen(command, env=inherited | environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def _figures(run: subprocess.Popen[bytes]) -> list[tuple]:
    records = json.loads(run.communicate()[0])
    assert run.returncode == 0
    return [(record["key"], record["status"], record["metrics"]) for record in records]


def _records(out: Path) -> set[str]:
    return {path.name for path in out.glob("results/*.json")}


def _still_running(descendants: list[psutil.Process]) -> int:
    def runs(process: psutil.Process) -> bool:
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 3
    while (count := sum(map(runs, descendants))) and time.monotonic() < deadline:
        time.sleep(0.02)
    return count


def _mlflow_copies(out: Path) -> Counter[tuple[str, str]]:
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{out / 'mlflow.db'}")
    runs = client.search_runs([client.get_experiment_by_name("xbench").experiment_id])
    return Counter((run.data.tags["xbench.id"], run.info.status) for run in runs)
