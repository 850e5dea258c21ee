"""The two syntaxes of a row of predictions: `label:score` pairs, and JSON."""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from xbench.errors import InputError

Lines = Iterator[tuple[int, str]]

_SCORE = r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|nan|inf|infinity)"
_PLAIN_LINE = re.compile(rf"(?:[0-9]++:{_SCORE}(?:\s++|$))*+", re.IGNORECASE)
# A name may hold spaces and colons, so a pair ends at the first colon that a whole score follows.
_PAIR = re.compile(rf"(.+?):\s?({_SCORE})(?:\s*[,;]\s*|\s+|$)", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    labels: Sequence[str]
    """As they were typed: ids or names."""
    scores: Sequence[float]
    blank: bool = False


def pair_rows(lines: Lines, path: Path) -> Iterator[Row]:
    for number, line in lines:
        tokens = line.replace(":", " ").split() if _PLAIN_LINE.fullmatch(line) else _split_pairs(line, path, number)
        yield Row(number, tokens[::2], list(map(float, tokens[1::2])), blank=not line)


def json_rows(lines: Lines, path: Path, rows: int) -> Iterator[Row]:
    for position, (number, value) in enumerate(_json_values(lines, path, rows)):
        where = f"{path}, line {number}"
        labels, scores = _labels_and_scores(value, position, where)
        if not all(type(label) in (int, str) for label in labels):
            raise InputError(f"{where}: a label must be a whole number or a name; mend the labels of row {position}")
        if len(scores) != len(labels) or not all(type(score) in (int, float) for score in scores):
            raise InputError(f"{where}: each label needs one number as its score; mend the scores of row {position}")
        yield Row(number, list(map(str, labels)), [float(str(score)) for score in scores])


def _split_pairs(line: str, path: Path, number: int) -> list[str]:
    tokens: list[str] = []
    at = 0
    while at < len(line):
        if not (pair := _PAIR.match(line, at)):
            raise InputError(f"{path}, line {number}: {line[at : at + 40]!r} is not label:score; write it like 7:0.25")
        tokens += pair.groups()
        at = pair.end()
    return tokens


def _labels_and_scores(value: Any, position: int, where: str) -> tuple[list[Any], list[Any]]:
    match value:
        case {"labels": list(), "row": row} if row != position:
            raise InputError(f"{where}: row {row!r} stands where row {position} belongs; sort the rows, from 0")
        case {"labels": list(labels), "scores": list(scores)}:
            return labels, scores
        case {"labels": list() | dict() as labels} if "scores" not in value:
            return _labels_and_scores(labels, position, where)
        case dict() if not any(isinstance(score, list | dict | str) for score in value.values()):
            return list(value), list(value.values())
        case list() if all(isinstance(pair, list) and len(pair) == 2 for pair in value):
            return [label for label, _ in value], [score for _, score in value]
        case list():  # a ranking with no scores, the best first
            return value, list(range(len(value), 0, -1))
    raise InputError(f'{where} is not a row of predictions; write it like {{"labels": [7, 3], "scores": [0.9, 0.2]}}')


def _json_values(lines: Lines, path: Path, rows: int) -> Iterator[tuple[int, Any]]:
    """Each row's line and value, from JSON lines or from one array of all the rows."""
    filled = (line for line in lines if line[1])
    opening = list(itertools.islice(filled, 2))
    number, first = opening[0]
    spans_lines = not first.endswith("]") or (len(opening) == 2 and opening[1][1].startswith(","))
    if first.startswith("[") and (spans_lines or (len(opening) == 1 and (rows > 1 or first.startswith("[{")))):
        text = "\n".join(line for _, line in itertools.chain(opening, filled))
        yield from ((number, value) for value in _parse(text, path, number))
    else:
        yield from ((number, _parse(line, path, number)) for number, line in itertools.chain(opening, filled))


def _parse(text: str, path: Path, first_line: int) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        line, cause = first_line + getattr(error, "lineno", 1) - 1, getattr(error, "msg", error)
        raise InputError(f"{path}, line {line} is not valid JSON ({cause}); write one value on each line") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(value := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return value
