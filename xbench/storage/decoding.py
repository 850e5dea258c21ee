"""From a file's bytes to its text, in whichever of the usual encodings it was saved."""

import codecs
import logging
import re
import tomllib
from pathlib import Path
from typing import Any

from xbench.errors import InputError
from xbench.storage.streams import open_data, wide_encoding

log = logging.getLogger(__name__)

# What the "surrogateescape" handler makes of the bytes that are not UTF-8.
_AS_WINDOWS = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(0x80, 0x100)}


def read_text(path: Path, encoding: str | None = None) -> str:
    """The whole file, with no byte-order mark, and with line feeds as its line ends."""
    with open_data(path) as file:
        text = _decode(file.read(), path, encoding)
    if "\r" in text:
        # A lone return ends a line only where most lines end so; elsewhere it is a stray one inside a text.
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n")
        text = text.replace("\r", "\n" if text.count("\r") > text.count("\n") else " ")
    return text.lstrip("\ufeff").removesuffix("\x1a")


def read_toml(path: Path) -> dict[str, Any]:
    """A file of settings, as any editor saves it. The caller adds the path to an error."""
    data = path.read_bytes()
    try:
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
        return tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8, which TOML requires; save the file as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        hint = "put text in straight quotes, and a Windows path in single ones"
        raise InputError(f"it is not valid TOML: {error}; {hint}") from error


def _decode(data: bytes, path: Path, encoding: str | None) -> str:
    """UTF-8, UTF-16 or UTF-32 as the bytes show; else Windows-1252, if that reads as a Western language."""
    chosen = wide_encoding(data) or encoding
    try:
        return data.decode(chosen or "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        where = f"{path}, line {line}: the byte {data[error.start]:#04x} is not {chosen or 'UTF-8'}"
    # Byte by byte, since a file that was joined from several can hold both encodings.
    text = data.decode("utf-8", "surrogateescape")
    if chosen or not _is_western(text[: 2**24]):
        raise InputError(f"{where}; name the file's encoding with --encoding (cp1252, cp1251, shift_jis, gbk...)")
    log.info("%s is not UTF-8, and is read as Windows-1252; --encoding names another", path)
    return text.translate(_AS_WINDOWS)


def _is_western(text: str) -> bool:
    """Western words have their accented letters among plain ones; other scripts come as runs of high bytes."""
    words = re.findall(r"[^\x00-\x7f]+", text)
    mostly_short = sum(len(word) for word in words if len(word) > 3) <= sum(map(len, words)) / 4
    return mostly_short and not re.search("[\udc81\udc8d\udc8f\udc90\udc9d]", text)
