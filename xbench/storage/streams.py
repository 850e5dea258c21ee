"""Opening data files: decompressed whatever their name, and within the limits on size and expansion."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from xbench.errors import InputError

MAX_BYTES = 64 * 2**30
MAX_LINE_BYTES = 64 * 2**20
MAX_EXPANSION = 250
"""How many times its packed size a file may grow to, once it is past `FREE_BYTES`."""
FREE_BYTES = 128 * 2**20

_FIRST_BLOCK_BYTES, _BLOCK_BYTES = 2**16, 2**20
_DECOMPRESSORS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY|\x17rE)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_FOREIGN = {
    rb"(?is)(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*|<!--.*?-->\s*)?<(!doctype html|html|head)[\s>]": (
        "an HTML page, not data, such as a failed download leaves; download the file again in a browser"
    ),
    rb"7z\xbc\xaf": "a 7z archive; unpack it first",
    rb"Rar!\x1a": "a RAR archive; unpack it first",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd; decompress it first",
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Excel file; save it as xlsx or CSV, with no password",
    rb"(?s)PK\x03\x04.{26}mimetypeapplication/vnd\.oasis": "an OpenDocument file; save it as xlsx or CSV",
    rb"%PDF-": "a PDF document; export the table as CSV",
    rb"version https://git-lfs": "a Git LFS pointer, not the data; fetch the file with `git lfs pull`",
    rb"\x80[\x02-\x05]": "a pickle, which is never loaded, as it can run code; save the data as CSV or npz",
}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def open_data(path: Path) -> IO[bytes]:
    """The file's contents, as a stream that cannot seek."""
    stream = io.BufferedReader(_Guarded(path, path.open("rb")), _FIRST_BLOCK_BYTES)
    try:
        for start, what in _FOREIGN.items():
            if re.match(start, stream.peek()):
                raise InputError(f"{path} is {what}")
    except InputError:
        stream.close()
        raise
    return stream


def text_blocks(path: Path) -> Iterator[bytes]:
    """The file in runs of whole lines, each ended by a line feed, with no byte-order mark. UTF-16 becomes UTF-8."""
    rest = bytearray()
    for piece in _pieces(path):
        if end := piece.rfind(b"\n") + 1:
            yield b"".join((rest, memoryview(piece)[:end]))
            rest.clear()
        rest += piece[end:]
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(f"{path} has a line past the limit of {MAX_LINE_BYTES >> 20} MiB; check that it is text")
    if rest := rest.removesuffix(b"\x1a"):
        yield bytes(rest) + b"\n"


def wide_encoding(start: bytes) -> str | None:
    """UTF-16 or UTF-32, if a file's first bytes show it."""
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    zeros = "".join("x" if byte else "0" for byte in start[:4])
    return {"x0x0": "utf-16-le", "0x0x": "utf-16-be"}.get(zeros)


def check_size(path: Path, size: int, packed_size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} holds more than the limit of {MAX_BYTES >> 30} GiB; use a part of the data")
    if size > max(FREE_BYTES, MAX_EXPANSION * packed_size):
        raise InputError(
            f"{path} expands past the limit of {MAX_EXPANSION} times its size; if you trust it, unpack it yourself"
        )


def _pieces(path: Path) -> Iterator[bytes]:
    with open_data(path) as file:
        piece = file.read(_FIRST_BLOCK_BYTES).removeprefix(codecs.BOM_UTF8)
        decoder = codecs.getincrementaldecoder(wide)("replace") if (wide := wide_encoding(piece)) else None
        returns_end_lines = b"\n" not in piece and b"\r" in piece[:-2]
        while piece:
            piece = decoder.decode(piece).encode() if decoder else piece
            yield piece.replace(b"\r", b"\n") if returns_end_lines else piece
            piece = file.read(_BLOCK_BYTES)


class _Guarded(io.RawIOBase):
    """Compares what comes out with what has gone in so far, so that a bomb is stopped early however large it is."""

    def __init__(self, path: Path, file: io.BufferedReader) -> None:
        self._path, self._file, self._size, self._size_on_disk = path, file, 0, path.stat().st_size
        opener = next((opener for magic, opener in _DECOMPRESSORS.items() if re.match(magic, file.peek())), None)
        self._stream = opener(file) if opener else file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self._stream.readinto(memoryview(buffer)[:_BLOCK_BYTES])
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"{self._path} is damaged or cut short ({error}); copy or download it again") from error
        self._size += count
        check_size(self._path, self._size_on_disk, self._size_on_disk)
        check_size(self._path, self._size, self._file.tell() if self._file.seekable() else self._size)
        return count

    def close(self) -> None:
        self._stream.close()
        self._file.close()
        super().close()
