"""Writing files so that a kill or a full disk leaves the old contents whole, and marking folders with a version."""

import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import platformdirs

from xbench.errors import InputError


def cache_folder() -> Path:
    """Return the folder for files that can be made again: `$XBENCH_CACHE`, or else the user's cache folder."""
    return Path(os.environ.get("XBENCH_CACHE") or platformdirs.user_cache_dir("xbench"))


def expand_home(path: str) -> Path:
    """As `Path.expanduser`, but an unknown user's name is left as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `path` only once it is whole and on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps(value, indent=1).encode() + b"\n")


def read_versioned(path: Path, kind: str, newest: int) -> Mapping[str, Any]:
    """The JSON object that says what a folder is. A format newer than this release is refused by name."""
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
