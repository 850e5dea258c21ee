"""Text files as they are really saved: in any of the usual encodings, with any line ends."""

import codecs
import logging
import re
from collections.abc import Iterator
from pathlib import Path

import xbench
from xbench_plugins.formats.limits import MAX_LINE_BYTES

log = logging.getLogger(__name__)

_BLOCK_BYTES = 2**22
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_UNDECODED = re.compile("[\udc80-\udcff]")


def head(path: Path, size: int = 2**16) -> bytes:
    with xbench.Format.open(path) as file:
        return file.read(size)


def first_lines(path: Path) -> list[str]:
    """The lines at the start of a file, less blank ones and comments: enough to tell its layout. The last may be cut."""
    data = head(path)
    lines = (line.strip() for line in data.decode(_wide_encoding(data) or "utf-8-sig", "replace").splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def blocks(path: Path) -> Iterator[bytes]:
    """The file in runs of whole lines, each ended by a line feed, with no byte-order mark."""
    rest = b""
    for piece in _pieces(path):
        lines, newline, rest = (rest + piece).rpartition(b"\n")
        if len(rest) > MAX_LINE_BYTES:
            raise xbench.InputError(f"{path} has a line past the limit of {MAX_LINE_BYTES >> 20} MiB; is it text?")
        if newline:
            yield lines + newline
    if rest := rest.removesuffix(b"\x1a"):
        yield rest + b"\n"


def read_text(path: Path, encoding: str | None = None) -> str:
    """The whole file, with line feeds alone as its line ends."""
    with xbench.Format.open(path) as file:
        text = decode(file.read(), path, encoding)
    if "\r" in text:
        text = re.sub(r"\r+\n", "\n", text) if "\n" in text else text.replace("\r", "\n")
    return text.lstrip("\ufeff").removesuffix("\x1a")


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    # Not `splitlines`, which would also cut a text at a form feed or a Unicode line separator.
    text = read_text(path, encoding)
    return [line.strip() for line in text.removesuffix("\n").split("\n")] if text else []


def decode(data: bytes, path: Path, encoding: str | None = None) -> str:
    """UTF-8, UTF-16 or UTF-32 as the bytes show; else Windows-1252, if the result reads as a Western language."""
    chosen = encoding or _wide_encoding(data)
    try:
        return data.decode(chosen or "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        where = f"{path}, line {line}: byte {data[error.start]:#04x} is not {chosen or 'UTF-8'}"
    if chosen or not _is_western(data):
        raise xbench.InputError(f"{where}; name the file's encoding with --encoding (cp1252, cp1251, shift_jis...)")
    log.info("%s is not UTF-8, and is read as Windows-1252; --encoding names another", path)
    # Byte by byte, since a file that was joined from several can hold both.
    return _UNDECODED.sub(_as_windows, data.decode("utf-8", "surrogateescape"))


def quoted(text: str, length: int = 40) -> str:
    """A user's text, short enough for a message."""
    return repr(text if len(text) <= length else text[:length] + "...")


def _pieces(path: Path) -> Iterator[bytes]:
    with xbench.Format.open(path) as file:
        piece = file.read(_BLOCK_BYTES).removeprefix(codecs.BOM_UTF8)
        decoder = codecs.getincrementaldecoder(wide)("replace") if (wide := _wide_encoding(piece)) else None
        returns_end_lines = b"\n" not in piece and b"\r" in piece
        while piece:
            piece = decoder.decode(piece).encode() if decoder else piece
            yield piece.replace(b"\r", b"\n") if returns_end_lines else piece
            piece = file.read(_BLOCK_BYTES)


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    return {(False, True) * 2: "utf-16-le", (True, False) * 2: "utf-16-be"}.get(tuple(not byte for byte in data[:4]))


def _is_western(data: bytes) -> bool:
    """Western text has its accented letters among plain ones; other scripts come in long runs of high bytes."""
    text = data[: 2**24].decode("utf-8", "surrogateescape")
    in_runs = sum(map(len, re.findall("[\udc80-\udcff]{4,}", text)))
    unassigned = re.search("[\udc81\udc8d\udc8f\udc90\udc9d]", text)
    return not unassigned and in_runs <= len(_UNDECODED.findall(text)) / 4


def _as_windows(match: re.Match[str]) -> str:
    return bytes([ord(match[0]) - 0xDC00]).decode("cp1252", "replace")
