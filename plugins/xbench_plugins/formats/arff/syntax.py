"""Parsing an ARFF file. SciPy's reader takes neither sparse rows nor strings, and most multilabel sets are sparse."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import xbench
from xbench_plugins.formats.common.limits import check_limit
from xbench_plugins.formats.common.text import quoted

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)", re.IGNORECASE)
_FIELD = re.compile(rf"\s*((?:\d+\s+)?(?:{_QUOTED})|[^,]*)\s*,")
_WEIGHT = re.compile(r",\s*\{\s*[\d.]+\s*\}$")
_TRUTHS = {"0": 0, "1": 1, "false": 0, "true": 1, "no": 0, "yes": 1}
MISSING = "?"


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: str
    """One of numeric, nominal, string and date."""
    values: tuple[str, ...] = ()

    @cached_property
    def columns(self) -> list[str]:
        """One for a number or a truth value, one for each value of any other nominal, and none for the rest."""
        if self.kind == "numeric" or (self.values and all(value.lower() in _TRUTHS for value in self.values)):
            return [self.name]
        return list(self.values)

    def encode(self, token: str) -> tuple[int, float]:
        """Which of its columns the token sets, and to what. Raises ValueError if it is none of its values."""
        if self.kind == "numeric":
            number = float(token)
            if not (math.isfinite(number) and abs(number) < 3.4e38):
                raise ValueError(token)
            return 0, number
        if token not in self._places:
            raise ValueError(token)
        return (0, _TRUTHS[token.lower()]) if self.columns == [self.name] else (self._places[token], 1)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {value: place for place, value in reversed(list(enumerate(self.values)))}


@dataclass(frozen=True)
class ArffFile:
    path: Path
    relation: str
    attributes: list[Attribute]
    lines: list[tuple[int, str]]
    """The lines of data, with their numbers."""

    def rows(self) -> Iterator[tuple[int, dict[int, str]]]:
        """Each row's line, and its tokens by attribute. A sparse row leaves out zeros, and a nominal's first value."""
        firsts = {at: each.values[0] for at, each in enumerate(self.attributes) if each.values[:1] not in ((), ("0",))}
        check_limit(len(firsts) * len(self.lines), "non-zeros", self.path)
        for number, line in self.lines:
            line = _WEIGHT.sub("", line) if line.endswith("}") else line
            yield number, firsts | self._sparse(number, line) if line.startswith("{") else self._dense(number, line)

    def _dense(self, number: int, line: str) -> dict[int, str]:
        fields = _fields(line if "," in line else line.replace("\t", ","))
        if len(fields) == len(self.attributes) + 1 and not fields[-1]:  # MOA ends each row with a comma
            fields.pop()
        if len(fields) != len(self.attributes):
            raise xbench.InputError(
                f"{self.path}, line {number}: {len(fields)} values for {len(self.attributes)} attributes; give one each"
            )
        return dict(enumerate(map(_unquoted, fields)))

    def _sparse(self, number: int, line: str) -> dict[int, str]:
        if not line.endswith("}"):
            raise xbench.InputError(f"{self.path}, line {number}: the row has no closing brace; is the file cut short?")
        tokens: dict[int, str] = {}
        for field in filter(None, _fields(line[1:-1])):
            index, *value = field.split(None, 1)
            at = int(index) if value and index.isdecimal() and len(index) < 10 else -1
            if not 0 <= at < len(self.attributes) or at in tokens:
                raise xbench.InputError(
                    f"{self.path}, line {number}: {quoted(field)} is not an index and a value; "
                    f"give each index from 0 to {len(self.attributes) - 1} at most once"
                )
            tokens[at] = _unquoted(value[0])
        return tokens


def parse(path: Path, encoding: str | None) -> ArffFile:
    numbered = enumerate(map(str.strip, xbench.Format.text(path, encoding).split("\n")), 1)
    lines = ((number, line) for number, line in numbered if line and not line.startswith("%"))
    relation = ""
    attributes: list[Attribute] = []
    for number, line in lines:
        if line.lower().startswith("@relation"):
            relation = line
        elif line.lower().startswith("@data"):
            return ArffFile(path, relation, attributes, list(lines))
        elif attribute := _attribute(line):
            attributes.append(attribute)
        else:
            raise xbench.InputError(
                f"{path}, line {number}: {quoted(line)} is not a declaration; "
                "write @attribute NAME and then numeric, string, date or {a,b}"
            )
    raise xbench.InputError(f"{path} has no @data line; copy it again if it was cut short")


def _attribute(line: str) -> Attribute | None:
    found = _ATTRIBUTE.match(line)
    if not found:
        return None
    name, kind = _unquoted(found[1]), found[2].lower()
    if kind.startswith("{"):
        return Attribute(name, "nominal", tuple(map(_unquoted, _fields(found[2][1:-1]))))
    kind = "numeric" if kind in ("real", "integer") else kind
    return Attribute(name, kind) if kind in ("numeric", "string", "date") else None


def _fields(text: str) -> list[str]:
    fields = _FIELD.findall(text + ",") if "'" in text or '"' in text else text.split(",")
    return [field.strip() for field in fields]


def _unquoted(token: str) -> str:
    if len(token) > 1 and token[0] == token[-1] and token[0] in "'\"":
        return re.sub(r"\\(.)", lambda escape: " " if escape[1] in "nrt" else escape[1], token[1:-1])
    return token
