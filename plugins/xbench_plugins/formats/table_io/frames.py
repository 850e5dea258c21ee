"""A pandas DataFrame as a table."""

from pathlib import Path
from typing import Any

import xbench
from xbench_plugins.formats.common.text import quoted
from xbench_plugins.formats.table_io.cells import Cell, as_cell, clean_text
from xbench_plugins.formats.table_io.table import Table, check_shape

FRAME = Path("the DataFrame")
"""What stands for the file's path in messages."""


def frame_table(frame: Any) -> Table:
    """The index is ignored, and rows are counted from 0, as `iloc` counts them."""
    check_shape(FRAME, len(frame), len(frame.columns), frame.size)
    columns: dict[str, list[Cell]] = {}
    for key, series in frame.items():
        name = clean_text(str(key))
        if name in columns:
            raise xbench.InputError(f"{FRAME} has two columns named {quoted(name)}; rename or drop one")
        values = zip(series.tolist(), series.isna().tolist(), strict=True)
        columns[name] = ["" if is_gap else as_cell(value) for value, is_gap in values]
    return Table(FRAME, columns, range(len(frame)), "row").checked()
