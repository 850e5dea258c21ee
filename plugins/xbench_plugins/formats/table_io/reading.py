"""Reading any kind of table. A file's contents say which kind it is, since its name is so often wrong."""

import re
from pathlib import Path

import xbench
from xbench_plugins.formats.common.file_names import suffix
from xbench_plugins.formats.common.text import first_bytes
from xbench_plugins.formats.table_io.delimited import read_delimited
from xbench_plugins.formats.table_io.records import read_json, read_parquet
from xbench_plugins.formats.table_io.table import Table
from xbench_plugins.formats.table_io.workbook import read_workbook

_JSON = (".jsonl", ".ndjson", ".json")
SUFFIXES = (".csv", ".tsv", ".tab", ".psv", ".inter", *_JSON, ".parquet", ".pq", ".xlsx", ".xlsm")
BINARY = (b"PAR1", b"PK\x03\x04")
_FENCED = re.compile(r"(\s*)```\w*(\n.*\n)```\s*", re.DOTALL)
_CONTROL = re.compile("[\x01-\x08\x0e-\x1a]")


def read_table(path: Path, options: xbench.ReadOptions) -> Table:
    return _read(path, options).checked()


def _read(path: Path, options: xbench.ReadOptions) -> Table:
    if first_bytes(path).startswith(BINARY):
        with xbench.Format.open(path) as file:
            data = file.read()
        return read_parquet(path, data) if data.startswith(b"PAR1") else read_workbook(path, data, options)
    text = xbench.Format.text(path, options.encoding)
    if not text or text.isspace():
        raise xbench.InputError(f"{path} is empty; export or download it again")
    start = text[:4096]
    if len(_CONTROL.findall(start)) + start.count("\0") > len(start) / 20 + 4:
        raise xbench.InputError(f"{path} is neither text, Parquet nor xlsx; export it again as CSV")
    if fenced := _FENCED.fullmatch(text):  # copied from Markdown
        text = fenced[1] + fenced[2]
    if suffix(path) in _JSON or re.match(r'\s*(\[\s*)?\{\s*"', text):
        return read_json(path, text)
    return read_delimited(path, text, options)
