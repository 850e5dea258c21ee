"""Small helpers for text files, and for users' text in messages."""

import re
from collections.abc import Iterable
from pathlib import Path

import xbench

_LINE_BREAK = re.compile(r"[\r\n]+")


def first_bytes(path: Path) -> bytes:
    with xbench.Format.open(path) as file:
        return file.read(8)


def first_lines(path: Path) -> list[str]:
    """Enough lines to recognise a layout, without blank lines and comments. Empty if the file cannot be read."""
    try:
        start = xbench.Format.peek(path)
    except (xbench.InputError, OSError):
        return []
    lines = map(str.strip, _LINE_BREAK.split(start))
    return [line for line in lines if line and not line.startswith("#")][:20]


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    # Not `splitlines`, which would also cut a text at a form feed or a Unicode line separator.
    text = xbench.Format.text(path, encoding)
    return [line.strip(" ") for line in text.removesuffix("\n").split("\n")] if text else []


def read_exact_lines(count: int, what: str, path: Path, encoding: str | None = None) -> list[str]:
    """Read one line for each of `count` things, ignoring blank lines after them."""
    lines = read_lines(path, encoding)
    while len(lines) > count and not lines[-1].strip():
        lines.pop()
    if len(lines) != count:
        raise xbench.InputError(f"{path} has {len(lines):,} lines but there are {count:,} {what}; give one line each")
    return lines


def quoted(text: str, length: int = 40) -> str:
    return repr(text if len(text) <= length else text[:length] + "...")


def listed(names: Iterable[str], most: int = 8) -> str:
    names = list(names)
    return ", ".join(map(quoted, names[:most])) + (f" and {len(names) - most} more" if len(names) > most else "")
