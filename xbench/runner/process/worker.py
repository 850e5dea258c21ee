"""The learner's process. It answers the runner's requests one by one, and sees only a `Task` and queries."""

import contextlib
import math
import numbers
import os
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from xbench.dataset import LabelSpace, Rows
from xbench.errors import Unsupported
from xbench.learner import Task, ignore
from xbench.ranking import Ranking
from xbench.runner.code.bundle import Code
from xbench.runner.process import messages, resources
from xbench.runner.process.warm_up import sample_queries, warm_up, watching_compiler
from xbench.specs.parse import learners_within


class Worker:
    """Each public method is a request. While one runs, it may send notices: progress, curve points and compiling."""

    def __init__(self, channel: socket.socket) -> None:
        self._requests, self._replies = channel.makefile("rb"), channel.makefile("wb")
        self._sending = threading.Lock()
        self._last_progress = 0.0

    def serve(self) -> None:
        while True:
            request, arguments = messages.receive(self._requests)
            try:
                self._send("ok", getattr(self, request)(**arguments))
            except Unsupported as reason:
                self._send("skipped", str(reason))
            except (Exception, SystemExit) as error:
                traceback.print_exc()
                status = "out-of-memory" if isinstance(error, MemoryError) else "failed"
                self._send(status, f"{type(error).__name__}: {' '.join(str(error).split())[:500]}")

    def start(self, code: Code, search_path: list[str], seed: int, threads: int) -> None:
        sys.path += [folder for folder in search_path if folder not in sys.path]
        self._packages = code.packages
        self._learner = code.load_learner()
        for learner in learners_within(self._learner):
            learner.random_state, learner.n_jobs = seed, threads

    def prepare(self, train: Rows, label_space: LabelSpace, queries: Rows | None, workdir: str) -> None:
        self._task = Task(
            train,
            label_space,
            queries=queries,
            progress=_Notifier(self._progress),
            log=_Notifier(self._log),
            workdir=Path(workdir),
        )

    def warm_up(self, workdir: str) -> dict[str, Any]:
        if self._learner.warm_up:
            try:
                with watching_compiler(lambda compiling: self._send("compiling", compiling)):
                    warm_up(self._learner, self._task, Path(workdir))
            except Exception as error:
                print(f"The warm-up on a few rows failed, so the times may include compilation: {error!r}")
        return {
            "resting_memory_bytes": resources.resting_memory(),
            "versions": resources.versions(self._packages),
            "hardware": resources.hardware(),
        }

    def fit(self) -> dict[str, Any]:
        with resources.measuring() as spent:
            self._learner.fit(self._task)
        return spent

    def save(self, folder: str) -> None:
        self._learner.save(Path(folder))

    def check_saved(self, folder: str) -> None:
        queries, loaded = sample_queries(self._task.train), type(self._learner).load(Path(folder))
        k = min(20, self._task.label_space.size)
        if not np.array_equal(loaded.rank(queries, k).labels, self._learner.rank(queries, k).labels):
            raise ValueError("it ranks differently once loaded; end the name of all that fit() learns in _")

    def load(self, folder: str) -> None:
        threads = self._learner.n_jobs
        self._learner = type(self._learner).load(Path(folder))
        self._learner.n_jobs = threads

    def rank(self, queries: Rows, k: int) -> tuple[Ranking, dict[str, Any]]:
        with resources.measuring() as spent:
            ranking = self._learner.rank(queries, k)
        if not isinstance(ranking, Ranking):
            raise TypeError(f"rank() gave a {type(ranking).__name__}, not a Ranking; use xbench.Ranking.from_scores")
        return replace(ranking), spent

    def diagnostics(self) -> dict[str, Any]:
        return {str(name): _plain(value) for name, value in self._learner.diagnostics().items()}

    def _progress(self, done: int, total: int) -> None:
        if time.monotonic() - self._last_progress > 0.1:
            self._last_progress = time.monotonic()
            self._send("progress", (float(done), float(total)))

    def _log(self, step: int, **values: float) -> None:
        numbers = {name: float(value) for name, value in values.items()}
        self._send("point", (int(step), {name: value for name, value in numbers.items() if math.isfinite(value)}))

    def _send(self, kind: str, content: Any) -> None:
        with self._sending:
            messages.send(self._replies, (kind, content))


class _Notifier:
    """A callback of the task. When pickled for a learner's own child process, as by joblib, it does nothing."""

    def __init__(self, notify: Callable[..., None]) -> None:
        self._notify = notify

    def __call__(self, *arguments: Any, **values: Any) -> None:
        self._notify(*arguments, **values)

    def __reduce__(self) -> Any:
        return partial, (ignore,)


def _plain(value: Any) -> float | str:
    """A diagnostic as strict JSON can hold it."""
    if isinstance(value, numbers.Integral):
        return int(value)
    return float(value) if isinstance(value, numbers.Real) and math.isfinite(value) else str(value)


if __name__ == "__main__":
    descriptor = int(sys.argv.pop())
    os.set_inheritable(descriptor, False)
    with contextlib.suppress(EOFError, ConnectionError):
        Worker(socket.socket(fileno=descriptor)).serve()
