"""Predictions with a line for each (row, label, score): a TREC run, or a CSV file."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from xbench.errors import InputError

Triple = tuple[int, str, str, str]
"""A line's number, and its row, label and score as they were typed."""

_TREC = re.compile(r"\S+\s+(Q0|0)\s+\S+\s+\d+\s+\S+\s+\S+")
_HEADINGS = (
    r"(row|query|q|example|instance|sample|doc|document)[ _]?(id|index|idx)?|id|index",
    r"(label|tag|item|class|category|prediction)[ _]?(id|name)?",
    r"score|prob|probability|confidence|value|weight",
)
_DELIMITERS = "\t,;"


def is_long_format(first_line: str) -> bool:
    return bool(_TREC.fullmatch(first_line)) or _csv_layout(first_line) is not None


def read_long_format(
    first_line: str, lines: Iterable[tuple[int, str]], path: Path, rows: int
) -> list[tuple[int, list[str], list[float]]]:
    """Return each row's first line, labels and scores. Lines may come in any order, and a row may have none."""
    filled = ((number, line) for number, line in lines if line.strip(_DELIMITERS))
    found: dict[int, tuple[int, list[str], list[float]]] = {}
    for number, row, label, score in _csv(first_line, filled, path) if _csv_layout(first_line) else _trec(filled, path):
        row = row.removesuffix(".0")
        if not (row.isdecimal() and len(row) < 19 and int(row) <= rows):
            raise InputError(f"{path}, line {number}: {row[:40]!r} is not a row; number the rows from 0 to {rows - 1}")
        _, labels, scores = found.setdefault(int(row), (number, [], []))
        labels.append(label)
        try:
            scores.append(float(score.replace(",", ".")))
        except ValueError:
            raise InputError(f"{path}, line {number}: {score[:40]!r} is not a score; write it like 0.25") from None
    if not found:
        raise InputError(f"{path} has a header but no predictions; export it again")
    first_row = int(rows in found)
    if first_row and 0 in found:
        raise InputError(f"{path} has predictions for {rows + 1:,} row numbers, but there are {rows:,} rows")
    if not first_row and 0 not in found:
        raise InputError(f"{path} has neither a row 0 nor a row {rows}, so its rows may count from 0 or 1; add row 0")
    return [found.get(first_row + row, (0, [], [])) for row in range(rows)]


def _trec(lines: Iterator[tuple[int, str]], path: Path) -> Iterator[Triple]:
    for number, line in lines:
        fields = line.split()
        if len(fields) != 6:
            raise InputError(f"{path}, line {number} is not a line of a TREC run; write row Q0 label rank score name")
        yield number, fields[0], fields[2], fields[4]


def _csv(first_line: str, lines: Iterator[tuple[int, str]], path: Path) -> Iterator[Triple]:
    delimiter, places, has_header = _csv_layout(first_line) or (",", [], False)
    width = len(_fields(first_line, delimiter))
    if has_header:
        next(lines)
    for number, line in lines:
        fields = _fields(line, delimiter)
        if len(fields) != width:
            raise InputError(f"{path}, line {number} has {len(fields)} fields, not {width}; quote a label's commas")
        row, label, score = (fields[place] for place in places)
        yield number, row, label, score


def _csv_layout(first_line: str) -> tuple[str, list[int], bool] | None:
    """The delimiter, where the row, the label and the score stand, and whether the line is a header."""
    if len(first_line) > 1000:
        return None
    for delimiter in _DELIMITERS:
        names = [field.lower() for field in _fields(first_line, delimiter)]
        places = [[at for at, name in enumerate(names) if re.fullmatch(heading, name)] for heading in _HEADINGS]
        if all(places):
            return delimiter, [found[0] for found in places], True
        if len(names) == 3 and names[0].isdecimal() and re.fullmatch(r"-?\d*\.\d+(e[-+]?\d+)?", names[2]):
            return delimiter, [0, 1, 2], False
    return None


def _fields(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return [line]
    return [cell.strip() for cell in cells]
