"""Runs a job on this machine: starts the learner's process, has it fit, and takes it through the levels."""

import contextlib
import json
import math
import shutil
import sys
import time
from collections.abc import Callable
from typing import Any

from xbench import protocol
from xbench.dataset import Dataset, Rows
from xbench.ranking import Ranking
from xbench.results.folder import JobFiles
from xbench.runner.job import Answer, Job, Listener
from xbench.runner.process.handle import Failure, LearnerProcess
from xbench.runner.process.resources import usable_cores
from xbench.storage.atomic import replace_folder, write_json

# Imports, reading the task and saving the model are not the learner's work, so they get this much on top of its limit.
_GRACE_SECONDS = 60


class LocalExecutor:
    def __init__(self, slots: int, cancelled: Callable[[], bool], place: str = "this machine") -> None:
        self.slots, self._cancelled, self._place = slots, cancelled, place

    def default_threads(self) -> int:
        return max(1, usable_cores() // self.slots)

    def execute(self, job: Job, dataset: Dataset, files: JobFiles, listener: Listener) -> None:
        files.note(f"--- {time.strftime('%F %T')}: {job.name} on {dataset.name}, seed {job.seed}")
        if mismatch := job.code.mismatch():
            files.note(f"{self._place} {mismatch}")
            for level in job.levels:
                listener.answer(Answer(level, "failed", f"{self._place} {mismatch}"))
            return
        try:
            self._attempt(job, dataset, files, listener, saves=True)
        except _CrashedWhileSaving as crash:
            files.note(f"Saving the model ended the process, so it is fitted again and not saved: {crash}")
            self._attempt(job, dataset, files, listener, saves=False)

    def _attempt(self, job: Job, dataset: Dataset, files: JobFiles, listener: Listener, saves: bool) -> None:
        shutil.rmtree(files.scratch, ignore_errors=True)
        for folder in (files.workdir, files.scratch / "warm-up", files.scratch / "model"):
            folder.mkdir(parents=True, exist_ok=True)
        process = LearnerProcess(files.log, job.threads, job.limits, listener, self._cancelled)
        try:
            finished = _Execution(job, dataset, files, listener, process).run(saves)
        finally:
            process.close()
            shutil.rmtree(files.scratch, ignore_errors=True)
        if finished:
            shutil.rmtree(files.workdir, ignore_errors=True)


class _CrashedWhileSaving(Exception):
    """Saving killed the process. The result must not be lost for that."""


class _Execution:
    def __init__(self, job: Job, dataset: Dataset, files: JobFiles, listener: Listener, process: LearnerProcess):
        self.job, self.dataset, self.files, self.listener, self.process = job, dataset, files, listener, process
        self.limit = job.limits.seconds or math.inf

    def run(self, saves: bool) -> bool:
        """Answer for every level. Returns whether there is nothing left to retry."""
        try:
            measured = self._start()
            costs = self._load_model()
            if not costs:
                costs = self._fit()
                costs = self._save(costs) if saves else costs
        except Failure as failure:
            answers = [self._give(self._failed(level, failure)) for level in self.job.levels]
        else:
            answers = [self._give(self._rank(level, measured | costs)) for level in self.job.levels]
        return all(status in ("ok", "skipped") for status in answers)

    def _start(self) -> dict[str, Any]:
        job, dataset, request = self.job, self.dataset, self.process.request
        self.listener.progress("warming up", 0, 0)
        seconds = self.limit + _GRACE_SECONDS
        request(
            "start", seconds, code=job.code, search_path=list(map(str, sys.path)), seed=job.seed, threads=job.threads
        )
        request(
            "prepare",
            seconds,
            train=dataset.train,
            label_space=dataset.label_space,
            queries=protocol.trial(dataset, job.levels[0], job.seed).queries if job.transductive else None,
            workdir=str(self.files.workdir.resolve()),
        )
        return request("warm_up", self.limit + 2, workdir=str((self.files.scratch / "warm-up").resolve()))

    def _fit(self) -> dict[str, Any]:
        self.listener.progress("fitting", 0, 0)
        self.process.peak_bytes = 0
        spent = self.process.request("fit", self.limit)
        return {
            "fit_seconds": spent["seconds"],
            "fit_cpu_seconds": spent["cpu_seconds"],
            "peak_memory_bytes": max(spent["peak_bytes"], self.process.peak_bytes),
        }

    def _save(self, costs: dict[str, Any]) -> dict[str, Any]:
        """Add the model's size to the costs, and keep the model if that was asked for and it ranks the same."""
        saved, seconds = self.files.scratch / "model", self.limit + _GRACE_SECONDS
        try:
            self.process.request("save", seconds, folder=str(saved.resolve()))
            costs = costs | {"model_bytes": sum(file.stat().st_size for file in saved.rglob("*") if file.is_file())}
            if self.job.keep_model:
                self.process.request("check_saved", seconds, folder=str(saved.resolve()))
                write_json(saved / "fit-costs.json", costs)
                replace_folder(saved, self.files.model)
        except Failure as failure:
            if self.process.exit_reason:
                raise _CrashedWhileSaving(failure.reason) from None
            self.files.note(f"The model could not be saved: {failure.reason}")
        return costs

    def _load_model(self) -> dict[str, Any] | None:
        """Load a kept model, and return what its fit cost. None if there is none that loads."""
        if not self.files.model.exists():
            return None
        try:
            costs: dict[str, Any] = json.loads((self.files.model / "fit-costs.json").read_bytes())
            self.process.request("load", self.limit + _GRACE_SECONDS, folder=str(self.files.model.resolve()))
        except (Failure, OSError, ValueError) as error:
            self.files.note(f"The kept model could not be loaded, so the learner is fitted again: {error}")
            return None
        return costs

    def _rank(self, level: protocol.Level, fitted: dict[str, Any]) -> Answer:
        trial = protocol.trial(self.dataset, level, self.job.seed)
        measured = fitted | {"rank_seconds": 0.0, "rank_cpu_seconds": 0.0}
        stage = "ranking" if level == "given" else f"ranking at {level}%"
        ranked = self.process.peak_bytes = 0

        def rank(queries: Rows, k: int) -> Ranking:
            nonlocal ranked
            self.listener.progress(stage, ranked, len(trial.queries))
            left = self.limit - measured["fit_seconds"] - measured["rank_seconds"]
            ranking, spent = self.process.request("rank", left, queries=queries, k=k)
            measured["rank_seconds"] += spent["seconds"]
            measured["rank_cpu_seconds"] += spent["cpu_seconds"]
            peaks = (measured["peak_memory_bytes"], spent["peak_bytes"], self.process.peak_bytes)
            measured["peak_memory_bytes"] = max(peaks)
            ranked += len(queries)
            return ranking

        try:
            ranking = protocol.rank_in_batches(rank, trial.queries, trial.removed, self.job.depth, self.job.name)
        except protocol.InvalidRanking as error:
            return self._failed(level, Failure("failed", str(error)))
        except Failure as failure:
            rows = f" from row {ranked:,}, counted here from 0" if ranked else ""
            reason = f"{self.job.name}, ranking the test rows{rows}: {failure.reason}"
            return self._failed(level, Failure(failure.status, reason) if failure.status == "failed" else failure)
        with contextlib.suppress(Failure):  # its traceback is in the log, and the ranking is still good
            measured["diagnostics"] = self.process.request("diagnostics", self.limit + _GRACE_SECONDS)
        return Answer(level, "ok", ranking=ranking, measured=measured)

    def _failed(self, level: protocol.Level, failure: Failure) -> Answer:
        self.files.note(f"Level {level}, {failure.status}: {failure.reason}")
        return Answer(level, failure.status, failure.reason)

    def _give(self, answer: Answer) -> str:
        self.listener.answer(answer)
        return answer.status
