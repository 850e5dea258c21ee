"""A table in which each row is a text with its labels."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import xbench
from xbench_plugins.formats.common.label_matrix import label_matrix, names_in, text_rows
from xbench_plugins.formats.common.text import listed, quoted
from xbench_plugins.formats.sidecars import assemble
from xbench_plugins.formats.sidecars.labels import named_space
from xbench_plugins.formats.table_io import roles
from xbench_plugins.formats.table_io.cells import as_list, clean_label, clean_text
from xbench_plugins.formats.table_io.names import is_familiar, is_singular
from xbench_plugins.formats.table_io.table import Table
from xbench_plugins.formats.tables.label_cells import ONE_LABEL, parse_labels, warn_of_typos
from xbench_plugins.formats.tables.splits import split, split_column

log = logging.getLogger(__name__)

LabelRows = list[list[str]]


@dataclass(frozen=True)
class Columns:
    texts: list[str]
    labels: list[str]
    known: list[str]
    """The column of the labels known on arrival, if there is one."""


def read_documents(path: Path, tables: Sequence[Table], options: xbench.ReadOptions) -> xbench.Dataset:
    columns = _choose_columns(tables, options)
    tables = [_without_empty_rows(table, columns) for table in tables]
    texts = [text for table in tables for text in _texts(table, columns.texts)]
    labels, known, separator = _labels(tables, columns, options.label_separator)
    _report(tables, columns, labels, separator)
    # What was known on arrival is a label of the row too.
    labels = [[*row, *extra] for row, extra in zip(labels, known, strict=True)]
    names = names_in(labels)
    warn_of_typos(names, path)
    rows, sides = text_rows(texts, label_matrix(labels, names)), split(tables, options)
    resolved: dict[str, Any] = {
        "text_columns": columns.texts,
        "known_column": options.known_column,
        "label_separator": separator,
    }
    return assemble.assemble(
        path,
        options,
        [rows.take(sides.train), rows.take(sides.test)],
        named_space(path, options, names),
        known=label_matrix(known, names)[sides.test] if columns.known else None,
        split_keys=sides.keys,
        read_options={name: value for name, value in resolved.items() if value is not None},
    )


def read_new_documents(table: Table, options: xbench.ReadOptions, space: xbench.LabelSpace) -> xbench.Rows:
    """Every row is kept, so that the predictions line up with the file."""
    table = table.with_empty_rows()
    known_column = table.lookup(options.known_column) if options.known_column else None
    if options.known_column and known_column is None:
        log.warning("%s has no column %s, so no labels are known", table.path, quoted(options.known_column))
    if len(table.columns) == 1 and known_column is None:
        _check_single_column_header(table, options)
        options = replace(options, text_columns=tuple(table.columns))
    columns = roles.text_columns(table, options, [known_column or ""])
    log.info("%s: the text is %s", table.path, listed(columns))
    known: LabelRows = [[] for _ in range(len(table))]
    if known_column:
        known = parse_labels(table.columns[known_column], options.label_separator, table.where)[0]
    names = space.names or [str(label) for label in range(space.size)]
    if unknown := sorted(set(names_in(known)).difference(names)):
        log.warning("%s: the model does not know these labels, which are ignored: %s", table.path, listed(unknown))
    return text_rows(_texts(table, columns), label_matrix(known, names))


def _check_single_column_header(table: Table, options: xbench.ReadOptions) -> None:
    """A list of texts often has no header, and losing its first would shift every prediction."""
    (name,) = table.columns
    if options.header_row is not None or is_familiar(name) or any(map(table.lookup, options.text_columns or ())):
        return
    doubt = f"{table.path}: {quoted(name)} may be the first text or a header"
    if " " in name:
        raise xbench.InputError(f"{doubt}; give --header-row 0 if it is a text, or else --header-row 1")
    log.warning("%s, and is taken as a header; give --header-row 0 if it is a text", doubt)


def _choose_columns(tables: Sequence[Table], options: xbench.ReadOptions) -> Columns:
    table = tables[0]
    known = [table.find(options.known_column)] if options.known_column else []
    taken = [*known, split_column(table, options) or ""]
    labels = roles.label_columns(table, options, [*taken, *table.find_all(options.text_columns or ())])
    texts = roles.text_columns(table, options, [*taken, *labels])
    if shared := set(labels).intersection(texts + known):
        raise xbench.InputError(f"{table.path}: {listed(shared)} holds the labels, so it cannot be an input too")
    for other in tables[1:]:
        for name in (*texts, *known):
            other.find(name, f"give it the columns of {table.path.name}")
        for name in labels:
            other.find(name, f"test rows need labels to be scored, so add them, or give only {table.path}")
    return Columns(texts, labels, known)


def _without_empty_rows(table: Table, columns: Columns) -> Table:
    used = [table.columns[table.find(name)] for name in (*columns.texts, *columns.labels, *columns.known)]
    kept = [row for row in range(len(table)) if any(as_list(cells[row]) for cells in used)]
    if len(kept) == len(table):
        return table
    first = min(set(range(len(table))).difference(kept))
    log.warning(
        "%s: a row with neither text nor labels is skipped (%s in all)", table.where(first), len(table) - len(kept)
    )
    return table.take(kept)


def _texts(table: Table, columns: Sequence[str]) -> list[str]:
    return [clean_text(" ".join(row)) for row in zip(*map(table.strings, columns), strict=True)]


def _labels(
    tables: Sequence[Table], columns: Columns, separator: str | None
) -> tuple[LabelRows, LabelRows, str | None]:
    """The labels and the known labels of every row. Cells are parsed together, so that one separator serves all."""
    places = [(table, row) for table in tables for row in range(len(table))]
    marks = {name: [value for table in tables for value in table.strings(name)] for name in columns.labels}
    are_indicators = len(marks) > 1 and all(roles.is_indicator(values) or not any(values) for values in marks.values())
    parsed = [*([] if are_indicators else columns.labels), *columns.known]
    cells = [cell for name in parsed for table in tables for cell in table.columns[table.find(name)]]

    def where(cell: int) -> str:
        table, row = places[cell % len(places)]
        return table.where(row)

    lists, separator = parse_labels(cells, separator, where, len(marks) > 1 or is_singular(columns.labels[0]))
    by_column = {name: lists[at * len(places) : (at + 1) * len(places)] for at, name in enumerate(parsed)}
    for name, values in marks.items() if are_indicators else ():
        by_column[name] = [[clean_label(name)] if value.strip().lower() in roles.TRUE else [] for value in values]
    labels, known = (
        [[label for name in group for label in by_column[name][row]] for row in range(len(places))]
        for group in (columns.labels, columns.known)
    )
    return labels, known, separator


def _report(tables: Sequence[Table], columns: Columns, labels: LabelRows, separator: str | None) -> None:
    table = tables[0]
    if not any(labels[: len(table)]) or (len(tables) == 2 and not any(labels[len(table) :])):
        empty = tables[-1] if any(labels[: len(table)]) else table
        raise xbench.InputError(
            f"{empty.path} has no labels in {listed(columns.labels)}; add them, or give --label-columns"
        )
    unused = [name for name in table.columns if name not in (*columns.texts, *columns.labels, *columns.known)]
    log.info(
        "%s: the text is %s; the labels are %s%s%s",
        *(table.path, listed(columns.texts, 50), listed(columns.labels)),
        f", separated by {separator!r}" if separator else ", one in a cell" if separator == ONE_LABEL else "",
        f"; not used as text: {listed(unused)}" if unused else "",
    )
    if unlabelled := sum(not row for row in labels):
        log.info("%s: %s of %s rows have no labels, and are kept", table.path, f"{unlabelled:,}", f"{len(labels):,}")
