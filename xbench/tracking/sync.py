"""The run's side of the mirror. Whatever MLflow does, it costs the run one warning and a bounded wait."""

import contextlib
import json
import logging
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, Self

from xbench.results.folder import ResultsFolder
from xbench.storage.atomic import atomic_write
from xbench.tracking import sqlite_store
from xbench.tracking.desired_state import Contents
from xbench.tracking.target import Target, environment

SERVER_SECONDS, FILE_SECONDS = 30, 300
"""The longest that a pass may take."""
_SHORTEST_REST, _LONGEST_REST = 2.0, 60.0
_REST_PER_CPU_SECOND = 50

logger = logging.getLogger(__name__)


class Mirror:
    """Within a `with` block, mirrors in the background after each `notify`. Leaving it normally makes a last pass."""

    def __init__(self, folder: ResultsFolder | str | Path) -> None:
        self._folder = (folder.path if isinstance(folder, ResultsFolder) else Path(folder)).resolve()
        self._changed, self._stopped = threading.Event(), threading.Event()
        self._starting = threading.Lock()
        self._background: _Worker | None = None
        self._warned = False

    def __enter__(self) -> Self:
        if not is_off():
            self.notify()
            threading.Thread(target=self._follow, name="xbench-mirror", daemon=True).start()
        return self

    def notify(self) -> None:
        """Say that the folder has a new result, curve point or trial. Any thread may call it."""
        self._changed.set()

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        with self._starting:
            self._stopped.set()
            self._changed.set()
        # A process cannot get its priority back, and on a busy machine the last pass would starve.
        if self._background:
            self._background.close()
        if kind is None and not is_off():
            self.finish(closing=True)

    def finish(self, *, closing: bool = False, on_demand: bool = False) -> str | None:
        """One pass, with the report. Returns the experiment's id if MLflow was asked.

        A pass `on_demand` always asks, and takes as long as it needs.
        """
        try:
            target, contents = Target.of(self._folder), Contents.of(self._folder)
            if (
                not on_demand
                and sqlite_store.is_current(target, contents, settled=closing)
                and sqlite_store.has_report(target, contents)
            ):
                return None
            with contextlib.closing(_Worker(target, "foreground")) as worker:
                _render_report(target, contents)
                return self._heed(target, worker.one_pass(closing, bounded=not on_demand)).get("experiment")
        except Exception as error:
            self._warn(f"the results are saved, but cannot be mirrored to MLflow: {error}")
            return None

    def _follow(self) -> None:
        # Whatever goes wrong here, the last pass meets it again and reports it.
        with contextlib.suppress(Exception):
            target = Target.of(self._folder)
            while self._changed.wait() and not self._stopped.is_set():
                self._changed.clear()
                self._stopped.wait(self._background_pass(target))

    def _background_pass(self, target: Target) -> float:
        """Returns the seconds to rest, which keep the mirror to a small share of a core."""
        is_first = self._background is None
        if is_first and sqlite_store.is_current(target, Contents.of(self._folder)):
            return _SHORTEST_REST
        with self._starting:
            if self._stopped.is_set():
                return 0
            if self._background is None or self._background.has_ended():
                self._background = _Worker(target, "background")
        answer = self._background.one_pass(closing=False, bounded=False)
        if not self._stopped.is_set() and "error" in self._heed(target, answer):
            self.notify()
            return _LONGEST_REST
        rest = 0 if is_first else _REST_PER_CPU_SECOND * answer.get("cpu_seconds", 0)  # the first pass loads code
        return min(max(rest, _SHORTEST_REST), _LONGEST_REST)

    def _heed(self, target: Target, answer: dict[str, Any]) -> dict[str, Any]:
        if "error" in answer:
            self._warn(
                f"cannot mirror to MLflow at {target} ({answer['error']}); "
                "the results are saved, and the next run fills in what is missing"
            )
        elif answer["restored"]:
            self._warn(f"the MLflow experiment '{target.experiment}' had been deleted, and is now restored")
        return answer

    def _warn(self, message: str) -> None:
        if not self._warned:
            self._warned = True
            logger.warning("%s", message)


def sync(folder: ResultsFolder | str | Path) -> None:
    """Bring MLflow up to date with the folder, or warn."""
    if not is_off():
        Mirror(folder).finish()


def is_off() -> bool:
    return os.environ.get("XBENCH_MLFLOW", "").strip().casefold() in ("off", "0", "false", "no")


class _Worker:
    """A process for MLflow, which can then be ended at any moment, and leaves the user's own MLflow state alone."""

    def __init__(self, target: Target, priority: str) -> None:
        self._seconds = FILE_SECONDS if target.sqlite_path else SERVER_SECONDS
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "xbench.tracking.worker", target.folder, priority],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            # With no pool, a store that was deleted and made again is not written to in its old place.
            env=environment() | {"MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool", "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        )

    def one_pass(self, closing: bool, bounded: bool) -> dict[str, Any]:
        assert self._process.stdin and self._process.stdout
        deadline = threading.Timer(self._seconds, self._process.kill)
        deadline.daemon = True
        if bounded:
            deadline.start()
        try:
            self._process.stdin.write(b"closing\n" if closing else b"running\n")
            return dict(json.loads(self._process.stdout.readline()))
        except (OSError, ValueError):
            return {"error": f"it stopped, or took more than {self._seconds} seconds"}
        finally:
            deadline.cancel()

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def close(self) -> None:
        with self._process:
            self._process.kill()


def _render_report(target: Target, contents: Contents) -> None:
    """Leave the page where the worker looks for it."""
    path = target.report_path(contents.report_stamp)
    if not contents.results or path.exists():
        return
    try:
        from xbench.report import render_html

        page = render_html(ResultsFolder(target.folder))
    except Exception as error:
        logger.warning("MLflow gets no report, as none could be made: %s", error)
        return
    for outdated in target.files.glob("report-*.html"):
        outdated.unlink(missing_ok=True)
    with atomic_write(path) as file:
        file.write(page.encode(errors="backslashreplace"))
