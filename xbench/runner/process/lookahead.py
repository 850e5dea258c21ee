"""Prepares a run's later jobs on idle cores, while one job starts. No fit is timed until that has ended.

Starting Python and compiling kernels each use one core, and on small data they take longer than the fits.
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
from xbench.runner.process.handle import Connection, Failure, LearnerProcess
from xbench.runner.process.resources import usable_cores
from xbench.runner.process.warm_up import sample_task
from xbench.task import Task

_MAX_PROCESSES = 8
_SECONDS = 60  # for all that is not compiling


class Lookahead:
    """For these jobs, which run one at a time."""

    def __init__(self, jobs: Sequence[tuple[Job, Dataset]], cancelled: Callable[[], bool]) -> None:
        self._idle_cores = usable_cores() - 1 if jobs else 0
        self._jobs_left = len(jobs)
        self._to_compile = {job.code.version: (job, dataset) for job, dataset in jobs}
        self._cancelled = cancelled
        self._compilers: list[threading.Thread] = []
        self._spare: Connection | None = None

    def begin(self, job: Job) -> None:
        self._jobs_left -= 1
        self._to_compile.pop(job.code.version, None)  # it warms up by itself

    def connect(self, log: Path, threads: int) -> Connection:
        """Take the process that was started ahead, or else a new one, and start one for the next job."""
        if self._spare and self._spare.supervisor.poll() is not None:  # it was killed while it waited
            self.close()
        connection, self._spare = self._spare or Connection(log, threads), None
        if self._idle_cores and self._jobs_left > 0:
            self._spare = Connection(Path(os.devnull), threads)
        return connection

    def compile(self) -> None:
        """Begin to warm up the later learners, each in a process of its own, for the machine code that this caches."""
        if not self._compilers:
            count = min(self._idle_cores, len(self._to_compile), _MAX_PROCESSES)
            self._compilers = [threading.Thread(target=self._compile_all) for _ in range(count)]
            for thread in self._compilers:
                thread.start()

    def wait(self) -> None:
        """Help with what is left to compile, and return once the other cores are idle again."""
        if self._compilers:
            self._compile_all()
        while self._compilers:
            self._compilers.pop().join()
        if self._spare and not self._spare.wait_until_ready(_SECONDS):
            self.close()

    def close(self) -> None:
        if self._spare:
            self._spare.close()
            self._spare = None

    def _compile_all(self) -> None:
        while not self._cancelled():
            try:
                # From the far end, as neighbours in a list of learners tend to share kernels.
                _, (job, dataset) = self._to_compile.popitem()
            except KeyError:
                return
            with contextlib.suppress(Failure, Cancelled, OSError):  # the job itself will meet it, and report it
                self._warm_up(job, dataset)

    def _warm_up(self, job: Job, dataset: Dataset) -> None:
        log = Path(os.devnull)
        with (
            tempfile.TemporaryDirectory(prefix="xbench-", ignore_cleanup_errors=True) as workdir,
            LearnerProcess(Connection(log, job.threads), log, job.limits, _Silence(), self._cancelled) as process,
        ):
            sample = sample_task(Task(dataset.train, dataset.label_space, workdir=Path(workdir)), Path(workdir))
            process.start(job.code, job.seed, _SECONDS)
            process.request("compile", _SECONDS, train=sample.train, label_space=sample.label_space, workdir=workdir)


class _Silence:
    def progress(self, stage: str, done: float, total: float) -> None: ...

    def point(self, step: int, values: dict[str, Any]) -> None: ...

    def warn(self, message: str) -> None: ...

    def answer(self, answer: Answer) -> None: ...
