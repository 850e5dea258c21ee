"""Sizes and checksums of stored files, so that a damaged file is refused before any kernel reads it."""

import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from xbench.errors import InputError


def checksums(folder: Path, files: Iterable[Path]) -> dict[str, dict[str, int]]:
    """Each file's size and CRC-32, by its path within the folder."""
    return {
        file.relative_to(folder).as_posix(): {"bytes": file.stat().st_size, "crc32": _crc32(file)}
        for file in sorted(files)
    }


def verify(folder: Path, expected: Mapping[str, Any]) -> None:
    """Raise an `InputError` that names the first file that is not as `checksums` found it."""
    present = {file.relative_to(folder).as_posix(): file for file in folder.rglob("*") if file.is_file()}
    for name, saved in expected.items():
        if name not in present:
            raise damaged(folder / name, "it is missing")
        size = present[name].stat().st_size
        if size != saved["bytes"]:
            raise damaged(folder / name, f"it has {size:,} bytes, and was saved with {saved['bytes']:,}")
        if _crc32(present[name]) != saved["crc32"]:
            raise damaged(folder / name, "its checksum has changed since it was saved")


def damaged(file: Path, cause: object) -> InputError:
    return InputError(f"{file} is damaged ({cause}); restore the model from a copy, or train it again")


def _crc32(file: Path) -> int:
    checksum = 0
    with file.open("rb") as stream:
        for block in iter(lambda: stream.read(2**20), b""):
            checksum = zlib.crc32(block, checksum)
    return checksum
