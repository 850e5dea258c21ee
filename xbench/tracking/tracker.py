"""Syncs from the run's process. Whatever MLflow does, it costs the run at most one warning and a bounded wait."""

import contextlib
import json
import logging
import os
import subprocess
import threading
from pathlib import Path
from typing import Any, Self

from xbench.results.folder import ResultsFolder
from xbench.storage.atomic import atomic_write
from xbench.tracking.desired_state import DesiredState
from xbench.tracking.target import Target, environment
from xbench.util.subprocesses import Child

SERVER_SECONDS, FILE_SECONDS = 30, 300
"""The time limit of a run's last sync, to a server and to a SQLite file."""
_MIN_PAUSE, _MAX_PAUSE = 2.0, 60.0
_PAUSE_PER_CPU_SECOND = 50

logger = logging.getLogger(__name__)


class Tracker:
    """A context manager that syncs in the background after each `notify`, and once more on a normal exit."""

    def __init__(self, folder: ResultsFolder | str | Path) -> None:
        self._folder = (folder.path if isinstance(folder, ResultsFolder) else Path(folder)).resolve()
        self._changed, self._stopped = threading.Event(), threading.Event()
        self._starting = threading.Lock()
        self._background: Child | None = None
        self._warned = False

    def __enter__(self) -> Self:
        if not _is_off():
            self.notify()
            threading.Thread(target=self._follow, name="xbench-tracking", daemon=True).start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        with self._starting:
            self._stopped.set()
            self._changed.set()
        # The last sync gets a new worker: a process cannot raise its priority again, and could starve.
        if self._background:
            self._background.__exit__(None, None, None)
        if kind is None and not _is_off():
            self.sync(closing=True)

    def notify(self) -> None:
        """Signal that the folder has a new result, curve point or trial. Any thread may call it."""
        self._changed.set()

    def sync(self, *, closing: bool = False, on_demand: bool = False) -> str | None:
        """Sync now, with the HTML report. A failure is logged as a warning.

        Args:
            closing: Whether the run is over, so that fits without a result are marked as killed.
            on_demand: Whether to sync even if nothing seems to have changed, and with no time limit.

        Returns:
            The MLflow experiment's id, or None if the sync was not needed or failed.
        """
        try:
            target, state = Target.of(self._folder), DesiredState.of(self._folder)
            if not on_demand and _is_up_to_date(target, state):
                return None
            seconds = FILE_SECONDS if target.sqlite_path else SERVER_SECONDS
            with _start_worker(target, "foreground") as worker:
                _render_report(target, state)
                answer = _request_sync(worker, closing, None if on_demand else seconds)
            self._warn_about(target, answer)
            return answer.get("experiment")
        except Exception as error:
            self._warn(f"the results are saved, but cannot be synced to MLflow: {error}")
            return None

    def _follow(self) -> None:
        # The last sync meets any error again, and reports it.
        with contextlib.suppress(Exception):
            target = Target.of(self._folder)
            while self._changed.wait() and not self._stopped.is_set():
                self._changed.clear()
                pause = self._sync_in_background(target)
                self._stopped.wait(pause)

    def _sync_in_background(self, target: Target) -> float:
        """Return the seconds to pause afterwards, which keep tracking to a small share of a core."""
        is_first = self._background is None
        if is_first and _is_up_to_date(target, DesiredState.of(self._folder)):
            return _MIN_PAUSE
        with self._starting:
            if self._stopped.is_set():
                return 0
            if self._background is None or self._background.poll() is not None:
                self._background = _start_worker(target, "background")
        answer = _request_sync(self._background, closing=False, seconds=None)
        if self._stopped.is_set():
            return 0
        self._warn_about(target, answer)
        if "error" in answer:
            self.notify()
            return _MAX_PAUSE
        pause = 0 if is_first else _PAUSE_PER_CPU_SECOND * answer["cpu_seconds"]  # the first sync also loads code
        return min(max(pause, _MIN_PAUSE), _MAX_PAUSE)

    def _warn_about(self, target: Target, answer: dict[str, Any]) -> None:
        if "error" in answer:
            self._warn(
                f"cannot sync to MLflow at {target} ({answer['error']}); "
                "the results are saved, and the next run fills in what is missing"
            )
        elif answer["missing"]:
            first, *others = answer["missing"]
            more = f", and {len(others)} more" if others else ""
            self._warn(
                f"MLflow at {target} did not take {first}{more}; the rest is synced, and the next run tries again"
            )
        elif answer["restored"]:
            self._warn(f"the MLflow experiment '{answer['name']}' had been deleted, and is now restored")

    def _warn(self, message: str) -> None:
        if not self._warned:
            self._warned = True
            logger.warning("%s", message)


def sync(folder: ResultsFolder | str | Path) -> None:
    """Bring MLflow up to date with a results folder, unless `$XBENCH_MLFLOW` is off. A failure is only a warning."""
    if not _is_off():
        Tracker(folder).sync()


def _is_off() -> bool:
    return os.environ.get("XBENCH_MLFLOW", "").strip().casefold() in ("off", "0", "false", "no")


def _is_up_to_date(target: Target, state: DesiredState) -> bool:
    """Tell without importing MLflow, which takes longer than a run that reuses all its results."""
    if not (state.series or state.trials):
        return True
    return target.is_synced(state.stamp) and _has_report(target, state)


def _has_report(target: Target, state: DesiredState) -> bool:
    return not state.results or target.report_path(state.report_stamp).exists()


def _start_worker(target: Target, priority: str) -> Child:
    """A separate process can be stopped at any moment, and leaves the user's own MLflow state alone."""
    # Without a connection pool, a store that was deleted and made again is not written to in its old place.
    settings = environment() | {"MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool", "OPENBLAS_NUM_THREADS": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "bufsize": 0}
    return Child("xbench.tracking.worker", target.folder, priority, env=settings, **pipes)


def _request_sync(worker: Child, closing: bool, seconds: float | None) -> dict[str, Any]:
    assert worker.stdin
    try:
        worker.stdin.write(b"closing\n" if closing else b"running\n")
        return dict(json.loads(worker.read_line(seconds)))
    except TimeoutError:
        return {"error": f"it took more than {seconds} seconds"}
    except (OSError, ValueError):
        return {"error": "its client stopped"}


def _render_report(target: Target, state: DesiredState) -> None:
    """Write the page where the worker looks for it."""
    if _has_report(target, state):
        return
    try:
        from xbench.report import render_html

        page = render_html(ResultsFolder(target.folder))
    except Exception as error:
        logger.warning("MLflow gets no report, as none could be made: %s", error)
        return
    for outdated in target.files.glob("report-*.html"):
        outdated.unlink(missing_ok=True)
    with atomic_write(target.report_path(state.report_stamp)) as file:
        file.write(page.encode(errors="backslashreplace"))
