"""What runs inside a Dask worker: it keeps the data sets, supervises the learner's process, and queues its reports."""

import logging
import shutil
from collections import defaultdict, deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xbench.results.folder import JobFiles
from xbench.runner.job import Answer, Cancelled
from xbench.runner.process import messages
from xbench.runner.process.executor import LocalExecutor
from xbench.storage.atomic import atomic_folder

_MAX_LOG_BYTES = 2**20
_reports: dict[str, deque[bytes]] = defaultdict(deque)

logger = logging.getLogger("distributed.xbench")


def store_dataset(run: str, name: str, data: bytes, dask_worker: Any) -> None:
    path = _run_folder(dask_worker, run) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    logger.info("xbench received the data set %s (%d bytes)", name, len(data))


def delete_run(run: str, dask_worker: Any) -> None:
    shutil.rmtree(_run_folder(dask_worker, run), ignore_errors=True)


def run_job(run: str, data_name: str, task_key: str, request: bytes) -> None:
    from distributed import get_worker

    worker, reports = get_worker(), _ReportQueue(_reports[task_key])
    job, model, gpu = messages.loads(request)

    def is_cancelled() -> bool:
        # Dask cannot stop a running task. It only marks it, once its client releases it or is gone.
        task = worker.state.tasks.get(task_key)
        return task is None or task.state == "cancelled"

    with (_run_folder(worker, run) / data_name).open("rb") as file:
        dataset = messages.receive(file)
    # Outside the run's folder, so that a later run finds the workdir.
    files = JobFiles(Path(worker.local_directory) / "xbench", job.fit_key)
    write_folder(files.model, model)
    try:
        executor = LocalExecutor(1, is_cancelled, [] if gpu is None else [gpu], f"the worker {worker.address}")
        executor.execute(job, dataset, files, reports)
        reports.put("files", files.log.read_bytes()[-_MAX_LOG_BYTES:], {} if model else read_folder(files.model))
    except Cancelled:
        _reports.pop(task_key, None)
    finally:
        shutil.rmtree(files.model, ignore_errors=True)


def collect(task_key: str) -> list[bytes]:
    """What the job has reported since the last call."""
    queue = _reports.get(task_key, deque())
    return [queue.popleft() for _ in range(len(queue))]


def read_folder(folder: Path) -> dict[str, bytes]:
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def write_folder(folder: Path, contents: dict[str, bytes]) -> None:
    if not contents:
        return
    with atomic_folder(folder) as staged:
        for name, data in contents.items():
            path = (staged / name).resolve()
            if not path.is_relative_to(staged):
                raise ValueError(f"the model's file {name} lies outside its folder")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)


@dataclass(frozen=True)
class _ReportQueue:
    queue: deque[bytes]

    def put(self, *report: Any) -> None:
        self.queue.append(messages.dumps(report))

    def progress(self, stage: str, done: float, total: float) -> None:
        self.put("progress", stage, done, total)

    def point(self, step: int, values: dict[str, float]) -> None:
        self.put("point", step, values)

    def warn(self, message: str) -> None:
        self.put("warn", message)

    def answer(self, answer: Answer) -> None:
        self.put("answer", answer)


def _run_folder(worker: Any, run: str) -> Path:
    return Path(worker.local_directory) / "xbench" / run
