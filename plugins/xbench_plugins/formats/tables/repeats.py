"""Tables with a row for each (text, label) pair, as a database join gives. Unmerged, a text could be on both sides."""

from collections.abc import Sequence

from xbench_plugins.formats.table_io.names import is_identifier
from xbench_plugins.formats.table_io.table import Table


def key_columns(table: Table, texts: Sequence[str], labels: Sequence[Sequence[str]], merge: bool | None) -> list[str]:
    """Return the columns whose values identify a document, or none if each row is a document of its own.

    A multiclass table repeats texts too, but under different ids, and mostly with the same label.
    """
    if merge is False or not texts or not (merge or all(len(row) <= 1 for row in labels)):
        return []
    by_text = equal_rows(table, texts)
    if len(by_text) == len(table):
        return list(texts) if merge else []
    for column in filter(is_identifier, table.columns):
        by_id = equal_rows(table, [column])
        if _further_labels(by_id, labels) and by_id == equal_rows(table, [column, *texts]):
            return [column]
    repeats = len(table) - len(by_text)
    is_join = 10 * repeats >= len(table) and 10 * _further_labels(by_text, labels) >= 9 * repeats
    return list(texts) if merge or is_join else []


def equal_rows(table: Table, columns: Sequence[str]) -> list[list[int]]:
    """Group the rows that agree in these columns. A row that is empty in all of them stays alone."""
    groups: dict[object, list[int]] = {}
    for row, key in enumerate(zip(*map(table.strings, columns), strict=True)):
        groups.setdefault(key if any(map(str.strip, key)) else row, []).append(row)
    return list(groups.values())


def _further_labels(groups: Sequence[Sequence[int]], labels: Sequence[Sequence[str]]) -> int:
    """Count the repeated rows whose labels differ from those of the others in their group."""
    return sum(len({tuple(labels[row]) for row in group}) - 1 for group in groups if len(group) > 1)
