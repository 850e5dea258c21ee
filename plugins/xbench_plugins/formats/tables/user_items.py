"""Interactions with a line for each user, `user item item ...`, as LightGCN and NGCF store them."""

import re
from pathlib import Path

import xbench
from xbench_plugins.formats.common import splitting
from xbench_plugins.formats.common.file_names import FolderFormat, matching, row_files
from xbench_plugins.formats.common.text import first_lines, read_lines
from xbench_plugins.formats.sidecars import assemble
from xbench_plugins.formats.table_io.cells import Cell
from xbench_plugins.formats.table_io.table import Table
from xbench_plugins.formats.tables.interactions import read_interactions


class UserItems(FolderFormat):
    """A line of `user item item ...` for each user."""

    understands = (*assemble.OPTIONS, *splitting.OPTIONS)

    def detect(self, path: Path) -> bool:
        return any(map(_fits, matching(path, r"train\.txt") if path.is_dir() else [path]))

    def read(self, path: Path, options: xbench.ReadOptions) -> xbench.Dataset:
        files = row_files(path, options, lambda file: file in matching(path, r"(train|test|data)\.txt"))
        return read_interactions(files, [_pairs(file, options.encoding) for file in files.parts], options)


def _fits(file: Path) -> bool:
    """Whole numbers alone, in lines of several lengths, each of which starts with another user."""
    lines = first_lines(file)
    if not all(re.fullmatch(r"[0-9 \t]+", line) for line in lines):
        return False
    rows = [line.split() for line in lines]
    return len({len(row) for row in rows if len(row) > 1}) > 1 and len({row[0] for row in rows}) == len(rows)


def _pairs(file: Path, encoding: str | None) -> Table:
    users: list[Cell] = []
    items: list[Cell] = []
    numbers: list[int] = []
    for number, line in enumerate(read_lines(file, encoding), 1):
        user, *row = line.split() or [""]
        users += [user] * len(row)
        items += row
        numbers += [number] * len(row)
    if not items:
        raise xbench.InputError(f"{file} has no items; write a user and then that user's items on each line")
    return Table(file, {"user": users, "item": items}, numbers)
