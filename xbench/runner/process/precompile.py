"""Compiles the kernels of a run's later learners on idle cores, while an earlier learner compiles its own.

Numba compiles on one core, and in a first run that takes longer than the fits. No fit is timed until this has ended.
"""

import contextlib
import os
import tempfile
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from xbench.dataset import Dataset
from xbench.runner.job import Answer, Cancelled, Job
from xbench.runner.process.handle import Failure, LearnerProcess
from xbench.runner.process.resources import usable_cores
from xbench.runner.process.warm_up import sample_task
from xbench.task import Task

_MAX_PROCESSES = 8
_SECONDS = 60  # for all but compiling


class Precompiler:
    """Warms up each of these jobs' learners in a process of its own, for the machine code that this leaves on disk."""

    def __init__(self, jobs: Sequence[tuple[Job, Dataset]], cancelled: Callable[[], bool]) -> None:
        self._pending = {job.code.version: (job, dataset) for job, dataset in jobs}
        self._cancelled = cancelled
        self._threads: list[threading.Thread] = []

    def skip(self, job: Job) -> None:
        """Leave out a job that has begun, as it warms up by itself."""
        self._pending.pop(job.code.version, None)

    def start(self) -> None:
        if not self._threads:
            count = min(usable_cores() - 1, len(self._pending), _MAX_PROCESSES)
            self._threads = [threading.Thread(target=self._work) for _ in range(count)]
            for thread in self._threads:
                thread.start()

    def finish(self) -> None:
        """If it was started, help with the rest and wait for the end."""
        if self._threads:
            self._work()
        while self._threads:
            self._threads.pop().join()

    def _work(self) -> None:
        while not self._cancelled():
            try:
                # From the far end, as neighbours in a list of learners tend to share kernels.
                _, (job, dataset) = self._pending.popitem()
            except KeyError:
                return
            with contextlib.suppress(Failure, Cancelled, OSError):  # the job itself will meet it, and report it
                self._warm_up(job, dataset)

    def _warm_up(self, job: Job, dataset: Dataset) -> None:
        with (
            tempfile.TemporaryDirectory(prefix="xbench-", ignore_cleanup_errors=True) as workdir,
            LearnerProcess(Path(os.devnull), job.threads, job.limits, _Silence(), self._cancelled) as process,
        ):
            sample = sample_task(Task(dataset.train, dataset.label_space, workdir=Path(workdir)), Path(workdir))
            process.start(job.code, job.seed, _SECONDS)
            process.request("compile", _SECONDS, train=sample.train, label_space=sample.label_space, workdir=workdir)


class _Silence:
    def progress(self, stage: str, done: float, total: float) -> None: ...

    def point(self, step: int, values: dict[str, Any]) -> None: ...

    def warn(self, message: str) -> None: ...

    def answer(self, answer: Answer) -> None: ...
