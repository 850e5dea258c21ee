"""What the benchmarks share: running learners, the yardstick, the peers' figures, and printing."""

import os
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import pandas as pd
from scipy import sparse

import xbench

DATASETS = ("bibtex", "citeulike-tags", "debian-deps")
THREADS = 2
PEERS = pd.read_csv(Path(__file__).with_name("peers.csv")).set_index(["dataset", "peer", "reveal"]).sort_index()


@dataclass
class Bench:
    data: Path
    out: Path
    scratch: Path
    _time_ratios: dict[str, float] = field(default_factory=dict)

    def path(self, name: str) -> Path:
        if not (self.data / name).exists():
            raise SystemExit(f"{name} is not in {self.data}; give the folder that holds it with --data")
        return self.data / name

    def run(self, dataset: Any, learners: Any, reveal: Iterable[int], **settings: Any) -> pd.DataFrame:
        """As `xbench run` measures them: each fit in its own warmed-up process, with nothing beside it."""
        settings = {"threads": THREADS, "out": self.out, "keep_models": "out" not in settings, **settings}
        with mock.patch.dict(os.environ, XBENCH_MLFLOW="off"):
            results = xbench.run(dataset, learners, reveal=list(reveal), force=True, **settings)
        for failed in results[results.status != "ok"].itertuples():
            print(f"{failed.variant} at {failed.reveal}%: {failed.status}: {failed.reason}")
        return results

    def time_ratio(self, name: str) -> float:
        """What turns a time in peers.csv into one on this machine: napkinXC's fit time now, over its time there."""
        if name not in self._time_ratios:
            from napkinxc.models import PLT

            train = xbench.load_dataset(self.path(name)).train
            X, Y = sparse.csr_matrix(train.features, copy=True), sparse.csr_matrix(train.labels, copy=True)

            def fit_and_load() -> None:
                model = PLT(str(self.scratch / "yardstick"), threads=THREADS, seed=0)
                model.fit(X, Y)
                model.load()

            now = median_seconds(fit_and_load, 3, time.process_time)
            self._time_ratios[name] = now / PEERS.fit_cpu_seconds[name, "napkinxc", 0]
            print(f"\nThe yardstick takes {now:.2f} CPU s on {name}: {self._time_ratios[name]:.2f} × peers.csv.")
        return self._time_ratios[name]


def median_seconds(work: Callable[[], object], repeats: int, clock: Callable[[], float] = time.perf_counter) -> float:
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return statistics.median(times)


def beside(ours: float, theirs: float) -> str:
    """Our fraction as a percentage, and how far it lies from their percentage."""
    return f"{100 * ours:.2f} ({100 * ours - theirs:+.2f})"


def show(rows: list[dict[str, Any]]) -> None:
    def cell(value: Any) -> str:
        if not isinstance(value, float):
            return str(value)
        return "" if pd.isna(value) else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    lines = [list(rows[0]), ["---"] * len(rows[0]), *([cell(value) for value in row.values()] for row in rows)]
    print("", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)
