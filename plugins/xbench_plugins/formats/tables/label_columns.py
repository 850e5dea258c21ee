"""A table's columns of labels: cells that list labels, or one 0/1 column for each label."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import xbench
from xbench_plugins.formats.common.text import quoted
from xbench_plugins.formats.table_io.cells import clean_label
from xbench_plugins.formats.table_io.names import are_numbered, is_singular
from xbench_plugins.formats.table_io.roles import FALSE, MINUS_ONE, TRUE
from xbench_plugins.formats.table_io.table import Table
from xbench_plugins.formats.tables.label_cells import parse_labels

log = logging.getLogger(__name__)

LabelRows = list[list[str]]


@dataclass(frozen=True)
class LabelColumns:
    labels: list[str]
    known: list[str]
    """The column of the labels known on arrival, if there is one."""
    are_listed: bool = False
    """Whether a file lists the labels."""
    means_no: frozenset[str] = frozenset()
    """For 0/1 columns, the values that say that a row lacks the label. Empty for columns that list labels."""

    def without_unscored_rows(self, table: Table) -> Table:
        """Drop the rows that are -1 in every 0/1 column, as Kaggle marks them, and refuse any other odd value."""
        if not self.means_no:
            return table
        valid, kept = TRUE | self.means_no, []
        for row, values in enumerate(zip(*(_marks(table, name) for name in self.labels), strict=True)):
            if valid.issuperset(values):
                kept.append(row)
            elif not MINUS_ONE.issuperset(values):
                name, value = next(pair for pair in zip(self.labels, values, strict=True) if pair[1] not in valid)
                raise xbench.InputError(
                    f"{table.where(row)}: {quoted(value)} in the column {quoted(name)} is neither yes nor no; "
                    "write 1 or 0, or remove the row"
                )
        if len(kept) == len(table):
            return table
        first = min(set(range(len(table))).difference(kept))
        log.warning(
            "%s: a row with -1 for every label is not scored, and is skipped (%s in all)",
            *(table.where(first), len(table) - len(kept)),
        )
        return table.take(kept)

    def read(self, tables: Sequence[Table], separator: str | None) -> tuple[LabelRows, LabelRows, str | None]:
        """Return every row's labels and known labels, and the separator. One separator serves all the cells."""
        places = [(table, row) for table in tables for row in range(len(table))]
        labels: LabelRows = [[] for _ in places]
        known: LabelRows = [[] for _ in places]
        for name in self.labels if self.means_no else ():
            label = clean_label(name)
            for row, value in enumerate(value for table in tables for value in _marks(table, name)):
                if value in TRUE:
                    labels[row].append(label)

        def where(cell: int) -> str:
            table, row = places[cell % len(places)]
            return table.where(row)

        parsed = [*([] if self.means_no else self.labels), *self.known]
        cells = [cell for name in parsed for table in tables for cell in table.columns[table.find(name)]]
        one_a_cell = len(self.labels) > 1 or any(map(is_singular, self.labels))
        lists, separator = parse_labels(cells, separator, where, one_a_cell, self.are_listed)
        for at, name in enumerate(parsed):
            target = known if name in self.known else labels
            for row, (table, _) in enumerate(places):
                target[row] += _class_names(lists[at * len(places) + row], table, name)
        return labels, known, separator


def choose_label_columns(
    tables: Sequence[Table], labels: list[str], known: list[str], are_listed: bool
) -> LabelColumns:
    """Several columns are 0/1 columns if nearly all their cells say yes or no. The rest are then errors, not labels."""
    if len(labels) == 1:
        return LabelColumns(labels, known, are_listed)
    found: set[str] = set()
    filled = odd = 0
    usual = TRUE | FALSE | MINUS_ONE
    for marks in (_marks(table, name) for table in tables for name in labels):
        found.update(marks)
        filled += len(marks) - marks.count("")
        odd += sum(mark not in usual for mark in marks)
    if odd and (are_numbered(labels) or 10 * odd > filled):
        return LabelColumns(labels, known, are_listed)
    # Where nothing else says no, -1 does, as in the ±1 labels of an SVM.
    return LabelColumns(labels, known, are_listed, FALSE if found & FALSE - {""} else FALSE | MINUS_ONE)


def _marks(table: Table, column: str) -> list[str]:
    return [value.strip().lower() for value in table.strings(column)]


def _class_names(labels: list[str], table: Table, column: str) -> list[str]:
    """Replace class numbers by the names that the file declares, where -1 stands for no label."""
    names = table.class_names.get(table.find(column)) if table.class_names else None
    if not names:
        return labels
    numbers = (label for label in labels if label != "-1")
    return [names[int(label)] if label.isdecimal() and int(label) < len(names) else label for label in numbers]
