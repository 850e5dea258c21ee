"""What a report is made of, whatever its format. All text here is plain: each format escapes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Literal

MARKS = {"best": "*", "tied": "~", "": ""}
TRANSDUCTIVE = "†"


@dataclass(frozen=True)
class Cell:
    text: str
    mark: Literal["best", "tied", ""] = ""
    spread: str = ""
    """The standard deviation over seeds."""
    hint: str = ""
    """More, for a format that can show it on demand."""


@dataclass(frozen=True)
class Column:
    heading: str
    group: str = ""
    """A heading shared with the neighbouring columns."""
    is_text: bool = False


@dataclass(frozen=True)
class Row:
    name: str
    cells: list[Cell]
    variant: str | None = None
    """Whose colour the row has. A row with none, such as a published one, is set more quietly."""


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[Column]
    rows: list[Row]
    notes: list[str] = field(default_factory=list)

    @property
    def has_groups(self) -> bool:
        """Whether the shared headings say something that the columns' own do not."""
        return any(not column.heading.startswith(column.group) for column in self.columns)

    @property
    def is_marked(self) -> bool:
        return any(cell.mark for row in self.rows for cell in row.cells)

    @cached_property
    def with_spreads(self) -> set[int]:
        """The positions of the columns in which some figure has a spread."""
        return {position for row in self.rows for position, cell in enumerate(row.cells) if cell.spread}

    def groups(self) -> list[tuple[str, list[int]]]:
        """Each run of columns under one shared heading, by their positions."""
        runs = groupby(range(len(self.columns)), lambda position: self.columns[position].group)
        return [(group, list(positions)) for group, positions in runs]

    def part(self, positions: Sequence[int]) -> "Table":
        """The table with only these columns, less the rows that they leave blank."""
        rows = [replace(row, cells=[row.cells[position] for position in positions]) for row in self.rows]
        columns = [self.columns[position] for position in positions]
        return replace(self, columns=columns, rows=[row for row in rows if any(cell.text for cell in row.cells)])


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 3


@dataclass(frozen=True)
class Paragraph:
    text: str
    is_aside: bool = False


@dataclass(frozen=True)
class Bullets:
    items: list[str]


@dataclass(frozen=True)
class Command:
    text: str


@dataclass(frozen=True)
class Chart:
    name: str
    """Unique in its report, and safe as a file's name."""
    caption: str
    svg: str


@dataclass(frozen=True)
class Example:
    """One test row. Each predicted label comes with whether it is right."""

    title: str
    text: str
    revealed: list[str]
    hidden: list[str]
    predicted: dict[str, list[tuple[str, bool]]]


Block = Heading | Paragraph | Bullets | Command | Table | Chart | Example
