"""Opening data files: decompressed whatever their name, and within the limits on size and expansion."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from pathlib import Path
from typing import IO, Any

from xbench.errors import InputError

MAX_BYTES = 64 * 2**30
MAX_EXPANSION = 250
"""How many times its packed size a file may grow to, once it is past `FREE_BYTES`. Real data sets grow 3 to 50."""
FREE_BYTES = 128 * 2**20

_DECOMPRESSORS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY|\x17rE)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_WEB_PAGE = re.compile(
    rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*|<!--.*?-->\s*)?<(!doctype html|html|head)[\s>]", re.I | re.S
)
_FOREIGN = {
    b"7z\xbc\xaf": "a 7z archive; unpack it first",
    b"Rar!\x1a": "a RAR archive; unpack it first",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; decompress it first",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file; save it as xlsx or CSV, with no password",
    b"%PDF-": "a PDF document; export the table as CSV",
    b"version https://git-lfs": "a Git LFS pointer, not the data; fetch the file with `git lfs pull`",
    **dict.fromkeys(
        (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"), "a pickle, never loaded; save it as CSV or npz"
    ),
}


def open_data(path: Path) -> IO[bytes]:
    """The file's contents, as a stream that cannot seek."""
    stream = io.BufferedReader(_Guarded(path), 2**16)
    try:
        _refuse_foreign(path, stream.peek())
    except InputError:
        stream.close()
        raise
    return stream


def check_size(path: Path, size: int, packed_size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} holds more than the limit of {MAX_BYTES >> 30} GiB; use a part of the data")
    if size > max(FREE_BYTES, MAX_EXPANSION * packed_size):
        raise InputError(
            f"{path} expands past the limit of {MAX_EXPANSION} times its size; if you trust it, unpack it yourself"
        )


def _refuse_foreign(path: Path, head: bytes) -> None:
    if _WEB_PAGE.match(head):
        raise InputError(f"{path} is an HTML page, not data, as a failed download leaves; download it in a browser")
    for magic, what in _FOREIGN.items():
        if head.startswith(magic):
            raise InputError(f"{path} is {what}")


class _Guarded(io.RawIOBase):
    """Compares what comes out with what has gone in so far, so that a bomb is stopped early however large it is."""

    def __init__(self, path: Path) -> None:
        self._path, self._size = path, 0
        self._file = path.open("rb")
        head = self._file.peek()
        opener = next((opener for magic, opener in _DECOMPRESSORS.items() if re.match(magic, head)), None)
        self._stream = opener(self._file) if opener else self._file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self._stream.readinto(memoryview(buffer)[: 2**22])
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"{self._path} is damaged or cut short ({error}); copy or download it again") from error
        self._size += count
        check_size(self._path, max(self._size, self._path.stat().st_size), self._file.tell())
        return count

    def close(self) -> None:
        if hasattr(self, "_stream"):
            self._stream.close()
            self._file.close()
        super().close()
