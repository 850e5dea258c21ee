"""Tables that are stored as records: JSON and Parquet."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import xbench
from xbench_plugins.formats.common.limits import check_limit
from xbench_plugins.formats.common.text import quoted
from xbench_plugins.formats.table_io.cells import Cell, as_cell, clean_label
from xbench_plugins.formats.table_io.table import Table, check_shape

_BATCH_ROWS = 128
_BETWEEN = re.compile(r"(?:[\s,\ufeff\x1e]+|(?://|#).*)*")


def read_json(path: Path, text: str) -> Table:
    """One object a line, or one array of objects, or what pandas writes."""
    try:
        numbered = list(_values(path, text))
        unit = "line"
        if len(numbered) == 1 and (records := _unwrapped(numbered[0][1])) is not None:
            numbered, unit = list(enumerate(records, 1)), "record"
        for number, record in numbered:
            if not isinstance(record, dict):
                raise xbench.InputError(
                    f"{path}, {unit} {number}: {quoted(json.dumps(record))} is not an object; "
                    'write each row like {"text": "...", "labels": ["a", "b"]}'
                )
        return _table(path, [record for _, record in numbered], [number for number, _ in numbered], unit)
    except RecursionError:
        raise xbench.InputError(f"{path} is nested too deeply to be a table; write one flat object a line") from None


def read_parquet(path: Path, data: bytes) -> Table:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(data))
        check_limit(file.metadata.num_rows, "rows", path)
        check_shape(path, 1, file.metadata.num_columns, file.metadata.num_columns)
        groups = [file.metadata.row_group(at) for at in range(file.num_row_groups)]
        values = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
        xbench.Format.check_size(path, max(8 * values, sum(group.total_byte_size for group in groups)), len(data))
        # The metadata counts a repeated text once, so the size is checked again as the rows are unpacked.
        records, size = [], 0
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            size += batch.nbytes
            xbench.Format.check_size(path, size, len(data))
            records += batch.to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise xbench.InputError(f"{path} is damaged or cut short ({error}); copy or download it again") from error
    table = _table(path, records, range(1, len(records) + 1), "row")
    return replace(table, class_names=_class_names(file.schema_arrow.metadata or {}))


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, list[str]]:
    """The names of each ClassLabel column, or list of them, that Hugging Face's `datasets` declared."""
    try:
        features = dict(json.loads(metadata[b"huggingface"])["info"]["features"])
    except (KeyError, TypeError, ValueError):
        return {}
    found = {}
    for column, feature in features.items():
        match feature:
            case {"names": [*names]} | {"feature": {"names": [*names]}} | [{"names": [*names]}]:
                found[column] = [clean_label(str(name)) for name in names]
    return found


def _values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    decoder = json.JSONDecoder(strict=False, parse_int=str)
    at, line, counted = 0, 1, 0
    while (at := _BETWEEN.match(text, at).end()) < len(text):  # type: ignore[union-attr]  # it matches nothing too
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            # A record that is cut short is noticed only where the next one starts.
            line = line if text[at] == "{" and text[error.pos - 1 : error.pos + 1] in ("\n{", "\n") else error.lineno
            raise xbench.InputError(
                f"{path}, line {line}: this is not valid JSON ({error.msg.removesuffix(' at')}, "
                f"at {quoted(text[max(error.pos - 10, at) : error.pos + 10])}); correct or remove the line"
            ) from None
        yield line, value


def _unwrapped(value: Any) -> list[Any] | None:
    """The records inside a file's only value, unless that is itself a record."""
    match value:
        case list():
            return value
        case {"columns": [*names], "data": [[*_], *_] as rows}:
            return [dict(zip(names, row, strict=False)) for row in rows]
        case {"data": [dict(), *_] as rows} | {"records": [dict(), *_] as rows} | {"items": [dict(), *_] as rows}:
            return list(rows)
        case dict() if value and all(isinstance(column, dict) and "0" in column for column in value.values()):
            rows = list(next(iter(value.values())))
            return [{name: column.get(row) for name, column in value.items()} for row in rows]
    return None


def _table(path: Path, records: Sequence[dict[str, Any]], numbers: Sequence[int], unit: str) -> Table:
    if not records:
        raise xbench.InputError(f"{path} has no rows; export it again")
    columns: dict[str, list[Cell]] = {}
    spellings: dict[str, str] = {}
    cells = sum(1 for record in records for _ in _flattened(record))
    for row, record in enumerate(records):
        for key, value in _flattened(record):
            name = spellings.setdefault(key.strip().casefold(), key.strip())
            if name not in columns:
                check_shape(path, len(records), len(columns) + 1, cells)
                columns[name] = [""] * len(records)
            columns[name][row] = as_cell(value)
    return Table(path, columns, numbers, unit)


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and value and all(isinstance(mark, bool) for mark in value.values()):
            yield f"{prefix}{key}", [name for name, mark in value.items() if mark]
        elif isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
