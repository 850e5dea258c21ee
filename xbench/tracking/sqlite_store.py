"""Makes a SQLite tracking store safely, and repairs the results folder's own after damage or a move."""

import contextlib
import shutil
import sqlite3
import uuid
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import ViewType

from xbench.storage.atomic import atomic_write, cache_folder
from xbench.tracking.target import Target


def prepare(target: Target) -> None:
    """Make the store if it is missing. The folder's own is also made again if MLflow cannot open it."""
    path = target.sqlite_path
    if path is None:
        return
    if target.users_uri:
        if not path.exists():
            _create(path)
        return
    if path.exists() and not _can_open(path, target.uri):
        path.replace(target.files / "unreadable.db")
    if not path.exists():
        path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
        with _blank_store(target).open("rb") as blank, atomic_write(path) as copy:
            shutil.copyfileobj(blank, copy)
    _relocate_artifacts(path, target)


def _can_open(path: Path, uri: str) -> bool:
    if not _is_database(path):  # MLflow's client would retry for minutes
        return False
    try:
        MlflowClient(uri)
    except Exception as error:
        if isinstance(error.__cause__, sqlite3.Error):  # such as a lock, which passes
            raise
        return False  # the tables are those of another version of MLflow
    return True


def _is_database(path: Path) -> bool:
    try:
        with contextlib.closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA table_info(any)")
    except sqlite3.Error as error:
        if error.sqlite_errorname in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            return False
        raise
    return True


def _blank_store(target: Target) -> Path:
    """An empty store to copy, since making one takes seconds."""
    name = f"blank-{version('mlflow-skinny')}.db"
    try:
        return _create(cache_folder() / "mlflow" / name)
    except OSError:
        return _create(target.files / name)


def _create(path: Path) -> Path:
    """Make a store under a lock and a temporary name: a second maker, or a kill half-way, would leave it unusable."""
    partial = f".{uuid.uuid4().hex}.partial"
    with FileLock(path.with_name(f".{path.name}.lock")), contextlib.chdir(path.parent):
        if not (path.exists() and _is_database(path)):
            MlflowClient(f"sqlite:///{partial}")  # it makes its tables on first opening a store
            Path(partial).replace(path)
    return path


def _relocate_artifacts(path: Path, target: Target) -> None:
    """MLflow stores absolute artifact paths, and its client has no call that changes them: hence the only SQL."""
    experiments = MlflowClient(target.uri).search_experiments(ViewType.ALL)
    for old in {experiment.artifact_location for experiment in experiments} - {target.artifacts}:
        if not old.endswith(("/mlflow/artifacts", "/mlflow/mlruns/0")):  # of a moved folder, and of the blank store
            continue
        with contextlib.closing(sqlite3.connect(path)) as connection, connection:
            for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                update = f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)"
                connection.execute(f"{update} WHERE instr({column}, :old) = 1", {"old": old, "new": target.artifacts})
