"""A SQLite tracking store as a file: made safely, mended after a move, and read without the cost of MLflow's import."""

import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from xbench.storage.atomic import atomic_write, cache_folder
from xbench.tracking import names
from xbench.tracking.desired_state import Contents, Run
from xbench.tracking.target import Target

_RUNS = """
    SELECT stamp.value, run.status FROM runs run
    JOIN experiments experiment USING (experiment_id)
    JOIN tags owner ON owner.run_uuid = run.run_uuid AND owner.key = ? AND owner.value = ?
    LEFT JOIN tags stamp ON stamp.run_uuid = run.run_uuid AND stamp.key = ?
    WHERE experiment.name = ? AND experiment.lifecycle_stage = 'active' AND run.lifecycle_stage = 'active'
"""
_EXPERIMENT_TAG = "SELECT value FROM experiment_tags JOIN experiments USING (experiment_id) WHERE name = ? AND key = ?"


def is_current(target: Target, contents: Contents, *, settled: bool = False) -> bool:
    """Whether the store is known to need nothing. `settled` also asks that no run be left running.

    This reads MLflow's tables directly. Should they ever change, the answer is no, and MLflow's client takes over.
    """
    if not (contents.series or contents.trials):
        return True
    if (path := target.sqlite_path) is None:
        return False

    def holds(experiment: str, runs: dict[str, Run]) -> bool:
        held = _query(path, _RUNS, names.OWNER, target.owner, names.STAMP, experiment)
        stamps = sorted(str(stamp) for stamp, status in held if not (settled and status == "RUNNING"))
        return stamps == sorted(run.stamp for run in runs.values())

    try:
        return holds(target.experiment, contents.series) and holds(target.trials_experiment, contents.trials)
    except sqlite3.Error:
        return False


def has_report(target: Target, contents: Contents) -> bool:
    if not contents.results:
        return True
    try:
        path, tag = target.sqlite_path, names.report_tag(target.owner)
        found = _query(path, _EXPERIMENT_TAG, target.experiment, tag) if path else []
    except sqlite3.Error:
        return False
    is_kept = target.report_path(contents.report_stamp).exists()
    return is_kept and any(value.startswith(contents.report_stamp) for (value,) in found)


def prepare(target: Target, migrate: Callable[[Path], None]) -> None:
    """Make the store if it is missing. Our own is also made afresh where MLflow could not open it."""
    path = target.sqlite_path
    if path is None or (target.users_uri and path.exists()):
        return
    with FileLock(path.with_name(f".{path.name}.lock")):
        blank = _blank_store(target, migrate)
        if not target.users_uri and path.exists() and _schema(path) != _schema(blank):
            path.replace(target.files / "unreadable.db")
        if not path.exists():
            path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
            with blank.open("rb") as source, atomic_write(path) as copy:
                shutil.copyfileobj(source, copy)
            default = target.artifacts or str(Path("mlruns/0").resolve())
            _query(path, "UPDATE experiments SET artifact_location = ?", default)
    if target.artifacts:
        _relocate(path, target.artifacts)


def _blank_store(target: Target, migrate: Callable[[Path], None]) -> Path:
    """An empty store to copy. Making one takes seconds, and a kill half-way leaves it unusable."""
    name = f"blank-{version('mlflow-skinny')}.db"
    try:
        return _made_once(cache_folder() / "mlflow" / name, migrate)
    except OSError:
        return _made_once(target.files / name, migrate)


def _made_once(path: Path, migrate: Callable[[Path], None]) -> Path:
    with FileLock(path.with_suffix(".lock")):
        if not path.exists() or _schema(path) is None:
            for leftover in path.parent.glob(f"{path.stem}.partial*"):
                leftover.unlink()
            migrate(path.with_suffix(".partial"))
            path.with_suffix(".partial").replace(path)
    return path


def _relocate(path: Path, artifacts: str) -> None:
    """MLflow keeps absolute artifact paths, and has no call that changes them."""
    for (old,) in _query(path, "SELECT DISTINCT artifact_location FROM experiments"):
        if old != artifacts and old.endswith("/mlflow/artifacts"):
            moved = (
                "UPDATE runs SET artifact_uri = ? || '/' || run_uuid || '/artifacts' WHERE instr(artifact_uri, ?) = 1"
            )
            _query(path, moved, artifacts, old)
            _query(path, "UPDATE experiments SET artifact_location = ? WHERE artifact_location = ?", artifacts, old)


def _schema(path: Path) -> list[Any] | None:
    """The version of the store's tables, or None where the file is damaged."""
    try:
        return _query(path, "SELECT version_num FROM alembic_version")
    except sqlite3.Error as error:
        if error.sqlite_errorname in ("SQLITE_ERROR", "SQLITE_CORRUPT", "SQLITE_NOTADB"):
            return None
        raise


def _query(path: Path, statement: str, *values: str) -> list[Any]:
    # Opened for writing, so that what a killed writer left half-done is rolled back.
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True)) as connection, connection:
        return connection.execute(statement, values).fetchall()
