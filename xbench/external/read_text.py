"""Predictions as text: a line of `label:score` pairs or of JSON for each row, where labels are ids or names."""

import io
import itertools
import re
from array import array
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Literal

import numpy as np
from scipy.sparse import csr_array

from xbench.data.label_names import LabelIndex
from xbench.dataset import LabelSpace
from xbench.errors import InputError
from xbench.external.prediction_rows import Lines, Row, json_rows, pair_rows
from xbench.storage.streams import wide_encoding

LabelsAre = Literal["ids", "names"]

_HEADER = re.compile(r"([0-9]{1,18})[\s,;]+([0-9]{1,18})")
_JSON = re.compile(r'\{\s*(["}]|$)|\[\s*(["\[\]{]|$|[\d,\s]+\]$)')
_COMMENT = re.compile(r"#(\s|[^:]*$)")  # a label may start with "#", as a hashtag does
_MAX_LINE_CHARACTERS = 2**30


def read_text_scores(file: IO[bytes], path: Path, rows: int, space: LabelSpace, kind: LabelsAre | None) -> csr_array:
    entries = _Entries(path)
    first, lines = _first_content(_lines(file, path))
    if _JSON.match(first):
        parsed = json_rows(lines, path, rows)
    else:
        if header := _HEADER.fullmatch(first):
            _check_header(header, path, rows, space.size)
            next(line for _, line in lines if line)
            kind = kind or "ids"
        parsed = pair_rows(lines, path)
    for row in parsed:
        entries.add(row)
    starts = entries.row_starts(rows)
    labels = np.array(entries.ids(space, kind), np.int32)[np.asarray(entries.codes)]
    return csr_array((np.asarray(entries.scores), labels, starts), shape=(rows, space.size))


class _Entries:
    """A file's labels and scores, compactly. Labels stay as they were typed until all have been seen."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.code_of: dict[str, int] = defaultdict(itertools.count().__next__)
        self.codes, self.scores = array("i"), array("d")
        self.ends: list[int] = []
        self.line_numbers: list[int] = []
        self.blank: list[bool] = []

    def add(self, row: Row) -> None:
        self.codes.extend(map(self.code_of.__getitem__, row.labels))
        self.scores.extend(row.scores)
        self.ends.append(len(self.codes))
        self.line_numbers.append(row.line)
        self.blank.append(row.blank)

    def row_starts(self, rows: int) -> list[int]:
        """A blank line is a row with no predictions, or else a stray one. The number of rows says which."""
        filled = [end for end, blank in zip(self.ends, self.blank, strict=True) if not blank]
        if len(filled) == rows:
            return [0, *filled]
        if len(self.ends) >= rows and all(self.blank[rows:]):
            return [0, *self.ends[:rows]]
        raise InputError(
            f"{self.path} has predictions for {len(self.ends):,} rows, not {rows:,}; "
            "give one line for each row, in their order, and a blank line for a row with none"
        )

    def ids(self, space: LabelSpace, kind: LabelsAre | None) -> Sequence[int]:
        """The id that each code stands for."""
        tokens = list(self.code_of)
        as_ids = [_as_id(token, space.size) for token in tokens]
        as_names = list(map(LabelIndex(space.names or ()).find, tokens))
        if kind is None:
            if None not in as_ids and None not in as_names and as_ids != as_names:
                raise InputError(f"the labels in {self.path} could be ids or names; say which with --labels-are")
            kind = "names" if as_names.count(None) < as_ids.count(None) else "ids"
        found = as_ids if kind == "ids" else as_names
        if None in found:
            code = found.index(None)
            line = self.line_numbers[np.searchsorted(self.ends, self.codes.index(code), side="right")]
            expected = f"a label id from 0 to {space.size - 1}" if kind == "ids" else "the name of exactly one label"
            raise InputError(
                f"{self.path}, line {line}: {tokens[code][:60]!r} is not {expected}; "
                "`xbench data convert` writes the ids and names that the data set uses"
            )
        return found  # type: ignore[return-value]


def _lines(file: IO[bytes], path: Path) -> Lines:
    text = io.TextIOWrapper(file, wide_encoding(file.peek()) or "utf-8", "replace")  # type: ignore[attr-defined]
    for number, line in enumerate(iter(lambda: text.readline(_MAX_LINE_CHARACTERS), ""), 1):
        if len(line) == _MAX_LINE_CHARACTERS:
            raise InputError(f"{path}, line {number} passes the limit of 2^30 characters; write a line for each row")
        line = line.lstrip("\ufeff").rstrip("\x1a").strip()
        if not _COMMENT.match(line):
            yield number, line


def _first_content(lines: Lines) -> tuple[str, Lines]:
    """The first line that is not blank, and all the lines still."""
    seen = []
    for number, line in lines:
        seen.append((number, line))
        if line:
            return line, itertools.chain(seen, lines)
    return "", iter(seen)


def _check_header(header: re.Match[str], path: Path, rows: int, labels: int) -> None:
    if (int(header[1]), int(header[2])) != (rows, labels):
        raise InputError(
            f"{path}: the header says {header[1]} rows and {header[2]} labels, not {rows} and {labels}; "
            "check that the predictions were made for these rows, and that each line has label:score pairs"
        )


def _as_id(token: str, size: int) -> int | None:
    return int(token) if re.fullmatch("[0-9]{1,18}", token) and int(token) < size else None
