"""Writing files and folders so that a crash or a full disk leaves the old contents intact."""

import json
import os
import shutil
import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import platformdirs

from xbench.errors import InputError


def cache_folder() -> Path:
    """Return the folder for files that can be made again: `$XBENCH_CACHE`, or else the user's cache folder."""
    return Path(os.environ.get("XBENCH_CACHE") or platformdirs.user_cache_dir("xbench"))


def expand_home(path: str) -> Path:
    """Like `Path.expanduser`, but leave an unknown user's name as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """Open a binary file that replaces `path` only once it is complete and on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _hidden_sibling(path, "partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty folder that replaces `folder`, and all it holds, if the block ends without an error.

    Call `check_free` first if the user chose the path.
    """
    folder = folder.resolve()
    partial = _hidden_sibling(folder, "partial")
    partial.mkdir(parents=True)
    try:
        yield partial
        replace_folder(partial, folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def replace_folder(source: Path, target: Path) -> None:
    """Move a finished folder to `target`, on the same file system. The old target is deleted only afterwards."""
    target.parent.mkdir(parents=True, exist_ok=True)
    old = _hidden_sibling(target, "old")
    if target.exists():
        target.rename(old)
    try:
        source.rename(target)
    except BaseException:
        if old.exists() and not target.exists():
            old.rename(target)
        raise
    shutil.rmtree(old, ignore_errors=True)


def check_free(folder: Path, replaceable: Collection[str] = ()) -> None:
    """Refuse to replace a file, the current folder, or a folder that holds anything but the `replaceable` names."""
    if folder.exists() and (not folder.is_dir() or any(path.name not in replaceable for path in folder.iterdir())):
        raise InputError(f"{folder} exists and holds other files; choose a new or empty folder")
    if folder.resolve() == Path.cwd():
        raise InputError(f"{folder} is the current folder, which cannot be replaced; name a folder inside it")


def write_json(path: Path, value: Any) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps(value, indent=1).encode() + b"\n")


def read_versioned(path: Path, kind: str, newest: int) -> Mapping[str, Any]:
    """Read the JSON header that gives a folder's format, and refuse another format or a version above `newest`."""
    try:
        header = json.loads(path.read_bytes())
        found, version = header["format"], int(header["version"])
    except FileNotFoundError:
        raise InputError(f"{path.parent} is not an {kind} folder: it has no {path.name}; check the path") from None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged or is not xbench's ({error!r}); restore it from a copy") from error
    if found != kind:
        raise InputError(f"{path.parent} is in the format '{found}', not '{kind}'; check the path")
    if version > newest:
        raise InputError(
            f"{path.parent} has {kind} format version {version}, and this xbench reads up to {newest}; upgrade xbench"
        )
    return header


def _hidden_sibling(path: Path, suffix: str) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}.{suffix}")
