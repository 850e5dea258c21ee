"""Writing a folder whose path the user chose."""

from contextlib import AbstractContextManager
from pathlib import Path

from xbench.storage.atomic import atomic_folder, check_free

__all__ = ["check_free", "staged_folder"]


def staged_folder(folder: Path) -> AbstractContextManager[Path]:
    check_free(folder)
    return atomic_folder(folder)
