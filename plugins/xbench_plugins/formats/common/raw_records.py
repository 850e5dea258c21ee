"""The Repository's raw JSON lines, read as a stream, since they run to gigabytes."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import xbench
from xbench_plugins.formats.common.text import quoted


class RawRecord(NamedTuple):
    line: int
    uid: str
    title: str
    text: str
    """The title and the content."""
    labels: Any


def read_raw(path: Path, encoding: str | None = None) -> Iterator[RawRecord]:
    lines = (line for block in xbench.Format.text_blocks(path, encoding) for line in block[:-1].split("\n"))
    for number, line in enumerate(lines, 1):
        if line.strip():
            record = _parse(line, path, number)
            uid, title, content = (str(record.get(key) or "").strip() for key in ("uid", "title", "content"))
            yield RawRecord(number, uid, title, f"{title} {content}".strip(), record.get("target_ind"))


def _parse(line: str, path: Path, number: int) -> dict[str, Any]:
    try:
        if isinstance(record := json.loads(line, strict=False), dict):
            return record
    except (ValueError, RecursionError):
        pass
    raise xbench.InputError(f"{path}, line {number}: {quoted(line)} is not a JSON object; write one object a line")
