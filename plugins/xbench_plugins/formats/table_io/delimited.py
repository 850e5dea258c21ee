"""CSV, TSV and the like. The `csv` module keeps every cell as it was typed, and knows the line of each row."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xbench
from xbench_plugins.formats.table_io.grid import SAMPLE_ROWS, Row, find_header, to_table
from xbench_plugins.formats.table_io.table import Table

DELIMITERS = "\t,;|"
_SAMPLE_CHARACTERS = 2**20
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[ \t,;]*(?=\n)', re.IGNORECASE)


def read_delimited(path: Path, text: str, options: xbench.ReadOptions) -> Table:
    csv.field_size_limit(2**31 - 1)
    delimiter = options.delimiter
    if hint := _EXCEL_HINT.match(text):
        text, delimiter = text[hint.end() :], delimiter or hint[1]
    if delimiter is None and re.match(r"\w+(::[\w.]+)+\n", text):  # as in MovieLens
        text = text.replace("::", "\t")
    delimiter = delimiter or _guess_delimiter(text[:_SAMPLE_CHARACTERS], options)
    rows = _parse(path, text, delimiter)
    if not rows:
        raise xbench.InputError(f"{path} is empty; export or download it again")
    if not options.delimiter and text.startswith('"') and all(len(row.cells) == 1 for row in rows):
        # Excel puts each line in one cell if it expected another delimiter, and saves that cell in quotes.
        inner = "\n".join(row.cells[0] for row in rows)
        if _has_delimiter(rows[0]):
            rows = _parse(path, inner, _guess_delimiter(inner[:_SAMPLE_CHARACTERS], options))
    return to_table(path, rows, options, "line")


def _guess_delimiter(sample: str, options: xbench.ReadOptions) -> str:
    """Choose the delimiter that gives the most familiar column names, and then the most rows of the header's width."""

    def score(delimiter: str) -> tuple[bool, int, float]:
        rows = list(itertools.islice(_rows(sample, delimiter), SAMPLE_ROWS))
        if not rows:
            return False, 0, 0
        header = find_header(rows, options)
        width = len(rows[max(header.place, 0)].cells)
        # A lone familiar name is a table of one column, whose texts may hold any delimiter.
        is_table = width > 1 or (header.place == 0 and header.familiar > 0 and not _has_delimiter(rows[0]))
        return is_table, header.familiar, sum(len(row.cells) == width for row in rows) / len(rows)

    return max(DELIMITERS, key=score)


def _has_delimiter(row: Row) -> bool:
    return any(delimiter in row.cells[0] for delimiter in DELIMITERS)


def _parse(path: Path, text: str, delimiter: str) -> list[Row]:
    """Parse as standard CSV, or failing that with backslash escapes, or with quotes as plain characters."""
    if delimiter == "\t" and _has_bare_quotes(text):
        return list(_rows(text, delimiter, quoting=csv.QUOTE_NONE))
    try:
        return list(_rows(text, delimiter, strict=True))
    except csv.Error as error:
        line = error.args[0]
    dialects: list[dict[str, Any]] = [{"escapechar": "\\", "strict": True}] if '\\"' in text else []
    dialects.append({"quoting": csv.QUOTE_NONE} if delimiter == "\t" else {})
    for dialect in dialects:
        try:
            rows = list(_rows(text, delimiter, **dialect))
        except csv.Error:
            continue
        # Read loosely, a quote that is never closed swallows the rows below it.
        if dialect or (not any("\n" in cell for row in rows for cell in row.cells) and text.count('"') % 2 == 0):
            return rows
    raise xbench.InputError(
        f'{path}, line {line}: a quote is not closed, or stands inside a quoted cell; close it, or type it twice ("")'
    )


def _has_bare_quotes(text: str) -> bool:
    """Whether each line is a whole row although its quotes do not pair up, as in TSV that was written unquoted."""
    lines = [line for line in text.split("\n") if line.strip()]
    widths = {line.count("\t") for line in lines}
    return len(widths) == 1 and widths != {0} and any(line.count('"') % 2 for line in lines)


def _rows(text: str, delimiter: str, **dialect: Any) -> Iterator[Row]:
    """The rows that are not blank. A `csv.Error` carries the line on which the invalid row starts."""
    reader, line = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, **dialect), 1
    empty_widths: Counter[int] = Counter()
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(line, cells, empty_widths[len(cells)])
                empty_widths.clear()
            else:
                empty_widths[len(cells) or 1] += 1
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(line) from error
