"""Predictions as text: `label:score` pairs, JSON, fastText's output or a long table, where labels are ids or names."""

import itertools
import json
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from xbench.data.label_names import LabelIndex
from xbench.dataset import LabelSpace
from xbench.errors import InputError
from xbench.external.long_format import is_long_format, read_long_format
from xbench.storage.streams import whole_lines

LabelsAre = Literal["ids", "names"]
Lines = Iterator[tuple[int, str]]

_HEADER = re.compile(r"([0-9]{1,18})[\s,;]+([0-9]{1,18})")
_JSON = re.compile(r'\{\s*(["}]|$)|\[\s*(["\[\]{]|$|[\d,\s]+\]$)')
_COMMENT = re.compile(r"#(\s|[^:]*$)")  # a label may start with "#", as a hashtag does
_FASTTEXT = "__label__"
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


def read_text_scores(
    text: Iterator[str], path: Path, rows: int, space: LabelSpace, kind: LabelsAre | None
) -> csr_array:
    """Parse the pieces of `open_text` into a rows × labels matrix of scores."""
    first, lines = _first_content(_lines(text, path))
    if _JSON.match(first):
        parsed = _json_rows(lines, path, rows)
    elif first.startswith(_FASTTEXT) and not _PAIR.fullmatch(first):
        parsed = _fasttext_rows(lines, path)
    elif is_long_format(first):
        parsed = itertools.starmap(Row, read_long_format(first, lines, path, rows))
    else:
        if header := _HEADER.fullmatch(first):
            _check_header(header, path, rows, space.size)
            next(line for _, line in lines if line)
            kind = kind or "ids"
        parsed = _pair_rows(lines, path)
    return scores_of_rows(parsed, path, rows, space, kind)


def scores_of_rows(
    parsed: Iterable[Row], path: Path, rows: int, space: LabelSpace, kind: LabelsAre | None
) -> csr_array:
    """Find the rows' labels among the ids or the names, and return the rows × labels matrix of their scores."""
    entries = _Entries(path)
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
        index = LabelIndex(space.names or ())
        if all(token.startswith(_FASTTEXT) and index.find(token) is None for token in tokens):
            tokens = [token.removeprefix(_FASTTEXT) for token in tokens]
        as_ids = [_as_id(token, space.size) for token in tokens]
        as_names = list(map(index.find, tokens))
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


def _lines(text: Iterator[str], path: Path) -> Lines:
    lines = (line for block in whole_lines(text, path) for line in block[:-1].split("\n"))
    for number, line in enumerate(lines, 1):
        line = line.lstrip("\ufeff").strip()
        if not _COMMENT.match(line):
            yield number, line


def _first_content(lines: Lines) -> tuple[str, Lines]:
    """The first line that is not blank, and an iterator over all the lines."""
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


def _pair_rows(lines: Lines, path: Path) -> Iterator[Row]:
    for number, line in lines:
        tokens = line.replace(":", " ").split() if _PLAIN_LINE.fullmatch(line) else _split_pairs(line, path, number)
        yield Row(number, tokens[::2], list(map(float, tokens[1::2])), blank=not line)


def _fasttext_rows(lines: Lines, path: Path) -> Iterator[Row]:
    """`predict-prob` puts a probability after each label, and `predict` gives the labels alone, the best first."""
    for number, line in lines:
        tokens = line.split()
        if all(token.startswith(_FASTTEXT) for token in tokens):
            yield Row(number, tokens, range(len(tokens), 0, -1), blank=not line)
        elif len(tokens) % 2 == 0 and all(re.fullmatch(_SCORE, token) for token in tokens[1::2]):
            yield Row(number, tokens[::2], list(map(float, tokens[1::2])))
        else:
            raise InputError(f"{path}, line {number} is not fastText's output; write it like __label__a 0.25")


def _json_rows(lines: Lines, path: Path, rows: int) -> Iterator[Row]:
    for position, (number, value) in enumerate(_json_values(lines, path, rows)):
        where = f"{path}, line {number}"
        labels, scores = _labels_and_scores(value, position, where)
        if not all(type(label) in (int, str) for label in labels):
            raise InputError(f"{where}: a label must be a whole number or a name; correct the labels of row {position}")
        if len(scores) != len(labels) or not all(type(score) in (int, float) for score in scores):
            raise InputError(f"{where}: each label needs one number as its score; correct the scores of row {position}")
        yield Row(number, list(map(str, labels)), [float(str(score)) for score in scores])


def _split_pairs(line: str, path: Path, number: int) -> list[str]:
    tokens: list[str] = []
    at = 0
    while at < len(line):
        pair = _PAIR.match(line, at)
        if not pair:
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
        case {"schema": [_, _], "data": list(pairs)}:  # PECOS
            return _labels_and_scores(pairs, position, where)
        case {"label": str(label), "score": score}:  # the best label of a Transformers pipeline
            return [label], [score]
        case [dict(), *_] if all(isinstance(each, dict) and {"label", "score"} <= each.keys() for each in value):
            return [each["label"] for each in value], [each["score"] for each in value]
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
    is_whole_file = len(opening) == 1 and (
        rows > 1 or bool(re.match(r'\[\s*(\[\s*\{|\{(?!\s*"(label|score)"))', first))
    )
    if first.startswith("[") and (spans_lines or is_whole_file):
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
    value = dict(pairs)
    if len(value) < len(pairs):
        raise ValueError("a key is repeated")
    return value
