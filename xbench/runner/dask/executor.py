"""Runs jobs on an existing Dask cluster, with no shared file system.

The runner places each job itself, rather than leave that to the scheduler: so a worker runs no more than `--jobs`
fits at once, and gets each data set once, as Dask would drop and copy scattered data as it saw fit.
"""

import contextlib
import logging
import threading
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from xbench.dataset import Dataset
from xbench.errors import InputError
from xbench.results.folder import JobFiles
from xbench.runner.dask import worker as remote
from xbench.runner.job import Answer, Cancelled, Job, Listener
from xbench.runner.process import messages

ATTEMPTS = 3
_POLL_SECONDS = 0.2

logger = logging.getLogger(__name__)


class ClusterExecutor:
    slots = 256

    def __init__(self, address: str, jobs_per_worker: int, cancel: threading.Event) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--scheduler needs Dask; install it with `pip install distributed`") from None
        try:
            self._client: Any = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address} ({error}); start `dask scheduler`") from error
        self._address, self._jobs_per_worker, self._cancel = address, jobs_per_worker, cancel
        self._run = uuid.uuid4().hex
        self._busy: Counter[str] = Counter()
        self._placing, self._counting = threading.Lock(), threading.Lock()
        self._sending: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._sent: set[tuple[str, str]] = set()

    def default_threads(self) -> int:
        if not self._workers():
            logger.info("Waiting for a worker to join %s.", self._address)
        while not (workers := self._workers()):
            self._pause()
        return max(1, min(workers.values()) // self._jobs_per_worker)

    def execute(self, job: Job, dataset: Dataset, files: JobFiles, listener: Listener) -> None:
        unanswered = list(job.levels)
        for _ in range(ATTEMPTS):
            with self._free_worker() as worker:
                try:
                    self._run_on(worker, replace(job, levels=tuple(unanswered)), dataset, files, listener, unanswered)
                    return
                except _WorkerLost as error:
                    reason = f"the worker {worker} was lost ({error})"
            if not unanswered:
                return
            logger.warning("%s is run again, as %s", job.name, reason)
            self._pause(1)  # for the scheduler to remove the worker
        for level in unanswered:
            listener.answer(Answer(level, "failed", f"{reason}, on the last of {ATTEMPTS} attempts"))

    def close(self) -> None:
        with contextlib.suppress(Exception):
            self._client.run(remote.delete_run, self._run, on_error="ignore", callback_timeout=1)
        self._client.close(timeout=1)

    def _run_on(
        self, worker: str, job: Job, dataset: Dataset, files: JobFiles, listener: Listener, unanswered: list[Any]
    ) -> None:
        """Start the job on the worker, and pass on what it reports until it ends."""
        task_key = f"xbench-{job.fit_key}-{uuid.uuid4().hex[:8]}"
        try:
            data_name = self._send_dataset(worker, dataset)
        except _Unusable as error:
            while unanswered:
                listener.answer(Answer(unanswered.pop(0), "failed", f"the worker {worker} {error}"))
            return
        request = messages.dumps((job, remote.read_folder(files.model)))
        future = self._client.submit(
            remote.run_job, self._run, data_name, task_key, request, key=task_key, workers=[worker]
        )
        try:
            while True:
                self._pause()
                ended = future.done()
                for report in self._call(worker, remote.collect, task_key):
                    match messages.loads(report):
                        case "answer", answer:
                            unanswered.remove(answer.level)
                            listener.answer(self._with_sharing(answer, worker))
                        case "files", log, model:
                            files.log.parent.mkdir(exist_ok=True)
                            files.log.write_bytes(log)
                            remote.write_folder(files.model, model)
                        case method, *arguments:
                            getattr(listener, method)(*arguments)
                if ended and unanswered:
                    raise _WorkerLost(repr(future.exception()) if future.status == "error" else future.status)
                if ended:
                    return
        finally:
            future.release()  # which is also how the worker learns to stop

    def _send_dataset(self, worker: str, dataset: Dataset) -> str:
        name = f"{dataset.fingerprint}-{dataset.propensity_a}-{dataset.propensity_b}"
        with self._sending[worker]:
            if (worker, name) not in self._sent:
                if not self._call(worker, _has_xbench()):
                    raise _Unusable("lacks xbench; install it there")
                data = messages.dumps(replace(dataset, featuriser=None, read_options={}))
                self._call(worker, remote.store_dataset, self._run, name, data)
                self._sent.add((worker, name))
        return name

    def _call(self, worker: str, function: Any, *arguments: Any) -> Any:
        try:
            if worker not in self._workers():
                raise ConnectionError("it has left the cluster")
            return self._client.run(function, *arguments, workers=[worker])[worker]
        except InputError:
            raise
        except Exception as error:
            self._sent -= {sent for sent in list(self._sent) if sent[0] == worker}
            raise _WorkerLost(" ".join(str(error).split())[:200]) from error

    def _with_sharing(self, answer: Answer, worker: str) -> Answer:
        """Timings are shared if the worker's machine has another worker, or runs several jobs."""
        host = worker.rpartition(":")[0]
        neighbours = any(other != worker and other.rpartition(":")[0] == host for other in list(self._busy))
        return replace(answer, measured=answer.measured | {"shared_timings": neighbours or self._jobs_per_worker > 1})

    @contextlib.contextmanager
    def _free_worker(self) -> Iterator[str]:
        with self._placing:
            while not (free := [each for each in self._workers() if self._busy[each] < self._jobs_per_worker]):
                self._pause()
            worker = min(free, key=lambda each: self._busy[each])
            with self._counting:
                self._busy[worker] += 1
        try:
            yield worker
        finally:
            with self._counting:
                self._busy[worker] -= 1

    def _workers(self) -> dict[str, int]:
        """Each worker's thread count, by its address."""
        if self._cancel.is_set():
            raise Cancelled
        try:
            return dict(self._client.nthreads())
        except Exception as error:
            fix = "finished results are kept, so start it and run again"
            raise InputError(f"the scheduler at {self._address} no longer answers; {fix}") from error

    def _pause(self, seconds: float = _POLL_SECONDS) -> None:
        if self._cancel.wait(seconds):
            raise Cancelled


class _WorkerLost(Exception):
    pass


class _Unusable(Exception):
    pass


def _has_xbench() -> Any:
    """A nested function is sent by value, so it runs where xbench cannot be imported."""

    def check() -> bool:
        import importlib.util

        return importlib.util.find_spec("xbench") is not None

    return check
