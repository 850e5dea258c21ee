"""What learners passed to `task.log`: a header line, then a point a line. A kill may have torn any line."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from xbench.results.record import digest
from xbench.tracking import names

_MALFORMED = (ValueError, KeyError, TypeError, AttributeError, OverflowError)


class Point(NamedTuple):
    name: str
    value: float
    milliseconds: int
    step: int


@dataclass(frozen=True)
class Curve:
    path: Path
    header: dict[str, Any]
    origin: str
    """A hash of the first point, which has a time: it changes when the fit starts afresh."""
    size: int

    @classmethod
    def open(cls, path: Path) -> Self | None:
        """None until the file holds a whole point."""
        try:
            with path.open("rb") as file:
                header, first = json.loads(file.readline()), file.readline()
                size = file.seek(0, 2)
            header = {name: header[name] for name in ("dataset", "fingerprint", "learner", "variant", "seed")}
        except (OSError, *_MALFORMED):
            return None
        return cls(path, header, digest(first.hex()), size) if first.endswith(b"\n") else None

    def points_after(self, offset: int) -> tuple[list[Point], int]:
        """The points on the whole lines past a byte offset, and the offset at which to go on."""
        try:
            with self.path.open("rb") as file:
                file.seek(offset)
                lines = file.read(max(0, self.size - offset))
        except FileNotFoundError:
            return [], offset
        whole = lines[: lines.rfind(b"\n") + 1]
        return [point for line in whole.splitlines() for point in _points(line)], offset + len(whole)


def _points(line: bytes) -> Iterator[Point]:
    try:
        entry = json.loads(line)
        level, step, milliseconds = entry["level"], int(entry["step"]), int(1000 * entry["time"])
        for name, value in entry["values"].items():
            if isinstance(value, int | float) and abs(step) < 2**63:
                yield Point(names.of_curve(level, name), float(value), milliseconds, step)
    except _MALFORMED:
        return
