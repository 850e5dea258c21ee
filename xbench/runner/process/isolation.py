"""Keeps what a learner remembers from one level out of the next: in its memory, and in its workdir."""

import contextlib
import ctypes
import os
import random
import shutil
import sys
import warnings
from pathlib import Path

import psutil

_OMP_PAUSE_HARD = 2


def can_fork() -> bool:
    """Whether a fork of this process would be a full, working copy. It would lack other threads and child processes."""
    if sys.platform != "linux" or psutil.Process().children():
        return False
    try:
        # A trial fork makes OpenBLAS, and any other pool that expects forks, stop its threads.
        pid = fork()
    except OSError:
        return False
    if pid == 0:
        os._exit(0)
    os.waitpid(pid, 0)
    names = []
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):  # it has just exited
            names.append((thread / "comm").read_text().strip())
    return len([name for name in names if name != "jemalloc_bg_thd"]) == 1  # jemalloc restarts its own


def fork() -> int:
    """`os.fork`, after stopping OpenMP's idle threads, for which the copy would wait for ever."""
    for library in _openmp_libraries():
        with contextlib.suppress(OSError, AttributeError):
            ctypes.CDLL(library, os.RTLD_NOLOAD).omp_pause_resource_all(_OMP_PAUSE_HARD)
    state = random.getstate()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # about other threads, which `can_fork` looks for
        pid = os.fork()
    random.setstate(state)  # Python seeds a fork anew, which would undo the learner's own seed
    return pid


def _openmp_libraries() -> set[str]:
    """GNU's only: the others prepare for a fork by themselves."""
    maps = Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines()
    return {line.split(maxsplit=5)[-1] for line in maps if "/libgomp" in line}


class FolderSnapshot:
    """The names, sizes and times of a folder's files."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._entries = self._list()

    def restore(self) -> bool:
        """Delete what was added since. Return False if a file was changed or removed, which cannot be undone."""
        now = self._list()
        for path in now.keys() - self._entries.keys():
            if now[path] is None:
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)
        return self._entries.items() <= now.items()

    def _list(self) -> dict[Path, tuple[int, int] | None]:
        entries: dict[Path, tuple[int, int] | None] = {}
        for path in self._folder.rglob("*"):
            with contextlib.suppress(FileNotFoundError):
                stat = path.lstat()
                is_folder = path.is_dir() and not path.is_symlink()
                entries[path] = None if is_folder else (stat.st_size, stat.st_mtime_ns)
        return entries
