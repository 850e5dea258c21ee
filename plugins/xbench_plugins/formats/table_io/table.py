"""A table in memory, which can say where in its file each row was."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import xbench
from xbench_plugins.formats.common.text import listed, quoted
from xbench_plugins.formats.table_io.cells import Cell, normal_name


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, list[Cell]]
    numbers: Sequence[int]
    unit: str = "line"
    """What the numbers count."""
    empty_above: Mapping[int, int] = field(default_factory=dict)
    """How many empty rows were left out just above the row of each number."""

    def __len__(self) -> int:
        return len(self.numbers)

    def where(self, row: int) -> str:
        return f"{self.path}, {self.unit} {self.numbers[row]}"

    def lookup(self, name: str) -> str | None:
        """The column that a name means, whatever its case and spacing."""
        squeezed = {normal_name(column).replace(" ", ""): column for column in reversed(self.columns)}
        return name if name in self.columns else squeezed.get(normal_name(name).replace(" ", ""))

    def find(self, name: str, advice: str | None = None) -> str:
        column = self.lookup(name)
        if column is not None:
            return column
        close = difflib.get_close_matches(name, self.columns, n=1)
        advice = advice or (f"did you mean {quoted(close[0])}?" if close else "name one of them")
        raise xbench.InputError(f"{self.path} has no column {quoted(name)}, only {listed(self.columns, 20)}; {advice}")

    def find_all(self, names: Iterable[str]) -> list[str]:
        """An entry may be several names with commas between, as on a command line."""
        parts = [part.strip() for name in names for part in ([name] if name in self.columns else name.split(","))]
        return list(dict.fromkeys(map(self.find, parts)))

    def strings(self, name: str) -> list[str]:
        return [cell if isinstance(cell, str) else " ".join(cell) for cell in self.columns[self.find(name)]]

    def take(self, rows: Sequence[int]) -> "Table":
        columns = {name: [cells[row] for row in rows] for name, cells in self.columns.items()}
        return replace(self, columns=columns, numbers=[self.numbers[row] for row in rows])

    def with_empty_rows(self) -> "Table":
        """Put back the file's empty rows, except those at its end."""
        rows: list[int | None] = []
        numbers: list[int] = []
        for row, number in enumerate(self.numbers):
            count = self.empty_above.get(number, 0)
            rows += [*[None] * count, row]
            numbers += range(number - count, number + 1)
        columns = {name: ["" if row is None else cells[row] for row in rows] for name, cells in self.columns.items()}
        return Table(self.path, columns, numbers, self.unit)
