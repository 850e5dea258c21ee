"""CSV, TSV and the like. The `csv` module keeps every cell as it was typed, and knows the line of each row."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xbench
from xbench_plugins.formats.table_io.grid import SAMPLE_ROWS, Row, find_header, to_table
from xbench_plugins.formats.table_io.table import MAX_CELL_LENGTH, Table, cell_too_long, check_shape

DELIMITERS = "\t,;|"
_SAMPLE_CHARACTERS = 2**20
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[ \t,;]*(?=\n)', re.IGNORECASE)


def read_delimited(path: Path, text: str, options: xbench.ReadOptions) -> Table:
    csv.field_size_limit(MAX_CELL_LENGTH)
    delimiter = options.delimiter
    if hint := _EXCEL_HINT.match(text):
        text, delimiter = text[hint.end() :], delimiter or hint[1]
    if delimiter == "::" or (delimiter is None and re.match(r"\w+(::[\w.]+)+\n", text)):  # as in MovieLens
        rows = _all_rows(path, text.replace("::", "\x1f"), "\x1f", quoting=csv.QUOTE_NONE)
    else:
        rows = _parse(path, text, delimiter or _guess_delimiter(text[:_SAMPLE_CHARACTERS], options))
    if not rows:
        raise xbench.InputError(f"{path} is empty; export or download it again")
    if not options.delimiter and text.startswith('"') and all(len(row.cells) == 1 for row in rows):
        # Excel puts each line in one cell if it expected another delimiter, and saves that cell in quotes.
        inner = "\n".join(row.cells[0] for row in rows)
        if _has_delimiter(rows[0]):
            rows = _parse(path, inner, _guess_delimiter(inner[:_SAMPLE_CHARACTERS], options))
    return to_table(path, rows, options, "line")


def _guess_delimiter(sample: str, options: xbench.ReadOptions) -> str:
    """Prefer the delimiter that gives rows of the header's width, and a header of familiar column names."""

    def score(delimiter: str) -> tuple[bool, bool, int, float]:
        rows = list(itertools.islice(_rows(sample, delimiter), SAMPLE_ROWS))
        if not rows:
            return False, False, 0, 0
        header = find_header(rows, options)
        width = len(rows[max(header.place, 0)].cells)
        # A lone familiar name is a table of one column, whose texts may hold any delimiter.
        is_table = width > 1 or (header.place == 0 and header.familiar > 0 and not _has_delimiter(rows[0]))
        even = sum(len(row.cells) == width for row in rows) / len(rows)
        return is_table, even >= 0.9 and header.familiar > 0, header.familiar, even

    return max(DELIMITERS, key=score)


def _has_delimiter(row: Row) -> bool:
    return any(delimiter in row.cells[0] for delimiter in DELIMITERS)


def _parse(path: Path, text: str, delimiter: str) -> list[Row]:
    """Parse as standard CSV, or failing that with backslash escapes, or with quotes as plain characters."""
    if delimiter == "\t" and _has_bare_quotes(text):
        return _all_rows(path, text, delimiter, quoting=csv.QUOTE_NONE)
    try:
        return _all_rows(path, text, delimiter, strict=True)
    except csv.Error as error:
        line = error.args[0]
    dialects: list[dict[str, Any]] = [{"escapechar": "\\", "strict": True}] if '\\"' in text else []
    dialects.append({"quoting": csv.QUOTE_NONE} if delimiter == "\t" else {})
    for dialect in dialects:
        try:
            rows = _all_rows(path, text, delimiter, **dialect)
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


def _all_rows(path: Path, text: str, delimiter: str, **dialect: Any) -> list[Row]:
    rows = []
    try:
        for row in _rows(text, delimiter, **dialect):
            check_shape(path, 1, len(row.cells), len(row.cells))
            rows.append(row)
    except csv.Error as error:
        if "field limit" in str(error.__cause__):
            raise cell_too_long(f"{path}, line {error.args[0]}") from None
        raise
    return rows


def _lines(text: str) -> Iterator[str]:
    """`io.StringIO` would copy the text at four bytes a character."""
    start = 0
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        yield text[start:end]
        start = end


def _rows(text: str, delimiter: str, **dialect: Any) -> Iterator[Row]:
    """The rows that are not blank. A `csv.Error` carries the line on which the invalid row starts."""
    reader, line = csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True, **dialect), 1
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
