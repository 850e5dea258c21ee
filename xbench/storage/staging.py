"""Writing a folder so that it appears whole or not at all, and never in the place of a person's own files."""

import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from xbench.errors import InputError


def check_free(folder: Path, replaceable: Collection[str] = ()) -> None:
    """Refuse a file, or a folder that holds anything but the `replaceable` names."""
    if folder.exists() and (not folder.is_dir() or any(path.name not in replaceable for path in folder.iterdir())):
        raise InputError(f"{folder} exists and holds other files; choose a new or empty folder")
    if folder.resolve() == Path.cwd():
        raise InputError(f"{folder} is the current folder, which cannot be replaced; name a folder inside it")


@contextmanager
def staged_folder(folder: Path, replaceable: Collection[str] = ()) -> Iterator[Path]:
    """An empty folder to write in, which takes the place of `folder` once the block ends well."""
    check_free(folder, replaceable)
    folder = folder.resolve()
    new, old = (folder.with_name(f".{uuid.uuid4().hex}.{suffix}") for suffix in ("partial", "old"))
    new.mkdir(parents=True)
    try:
        yield new
        if folder.exists():
            folder.rename(old)
        new.rename(folder)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(new, ignore_errors=True)
