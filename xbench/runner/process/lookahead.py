"""Prepares a run's later jobs on idle cores, while one job starts. No fit is timed until that has ended.

Starting Python and compiling kernels each use one core, and on small data they take longer than the fits.
"""

import contextlib
import itertools
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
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
        self._begun: set[str] = set()
        """The modules of the learners that are compiled or compiling."""
        self._choosing = threading.Lock()
        self._cancelled = cancelled
        self._compilers: list[threading.Thread] = []
        self._spare: Connection | None = None

    def begin(self, job: Job) -> None:
        self._jobs_left -= 1
        self._claim(job)  # it warms up by itself

    def connect(self, log: Path, threads: int) -> Connection:
        """Take the process that was started ahead, or else a new one, and start one for the next job."""
        if self._spare and self._spare.supervisor.poll() is not None:  # it was killed while it waited
            self.close()
        connection, self._spare = self._spare or Connection(log, threads), None
        if self._idle_cores and self._jobs_left > 0:
            self._spare = Connection(Path(os.devnull), threads)
        return connection

    def compile(self) -> None:
        """Begin to warm up the later learners in other processes, for the machine code that this caches."""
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
        """One process serves learner after learner, as they share much of numba's start-up, until one fails."""
        waiting, log = self._in_turn(), Path(os.devnull)
        for job, dataset in waiting:
            with (
                contextlib.suppress(Failure, Cancelled, OSError),  # the job itself will meet it, and report it
                LearnerProcess(Connection(log, job.threads), log, job.limits, _Silence(), self._cancelled) as process,
            ):
                for each in itertools.chain([(job, dataset)], waiting):
                    _warm_up(process, *each)

    def _in_turn(self) -> Iterator[tuple[Job, Dataset]]:
        """Take the learner with the most code that no core has begun, so that the cores end together."""
        while not self._cancelled():
            with self._choosing:
                if not self._to_compile:
                    return
                job, dataset = max(self._to_compile.values(), key=lambda each: len(each[0].code.modules - self._begun))
                self._claim(job)
            yield job, dataset

    def _claim(self, job: Job) -> None:
        self._to_compile.pop(job.code.version, None)
        self._begun |= job.code.modules


def _warm_up(process: LearnerProcess, job: Job, dataset: Dataset) -> None:
    with tempfile.TemporaryDirectory(prefix="xbench-", ignore_cleanup_errors=True) as workdir:
        sample = sample_task(Task(dataset.train, dataset.label_space, workdir=Path(workdir)), Path(workdir))
        process.start(job.code, job.seed, _SECONDS)
        process.request("compile", _SECONDS, train=sample.train, label_space=sample.label_space, workdir=workdir)


class _Silence:
    def progress(self, stage: str, done: float, total: float) -> None: ...

    def point(self, step: int, values: dict[str, Any]) -> None: ...

    def warn(self, message: str) -> None: ...

    def answer(self, answer: Answer) -> None: ...
