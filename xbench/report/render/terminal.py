"""Reports for a terminal of any width, with marks that need no colour.

Lines are laid out here, not by Rich's tables, which shorten figures that do not fit and are slow for hundreds of rows.
"""

import textwrap
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from xbench.report.blocks import MARKS, Block, Bullets, Cell, Heading, Paragraph, Table, Verdict
from xbench.util.text import printable

_STYLES = {"best": "bold green", "tied": "green", "": ""}
_ASCII_SUBSTITUTES = str.maketrans("─†‡↓±", "-^#v+")
_MIN_NAME_WIDTH = 12
_MIN_TEXT_WIDTH = 24


def print_blocks(blocks: Iterable[Block], console: Console) -> None:
    """Print the blocks at the console's width. Charts, commands and examples are for pages, and are left out."""
    lines: list[Text] = []
    previous = None
    for block in blocks:
        follows_its_heading = isinstance(previous, Heading) and not isinstance(block, Table)
        if previous and not follows_its_heading:
            lines.append(Text())
        lines += _lines(block, console.width)
        previous = block
    for line in lines:
        line.rstrip()
        if not console.encoding.startswith("utf"):
            encoded = line.plain.translate(_ASCII_SUBSTITUTES).encode(console.encoding, "replace")
            line.plain = encoded.decode(console.encoding)
    console.print(Text("\n").join(lines), soft_wrap=True)


def _lines(block: Block, width: int) -> Iterator[Text]:
    match block:
        case Heading():
            yield from _wrapped(block.text, width, "bold underline" if block.level < 3 else "bold")
        case Paragraph():
            yield from _wrapped(block.text, width, "dim" if block.is_aside else "")
        case Bullets():
            for item in block.items:
                yield from _wrapped(f"- {item}", width, indent="  ")
        case Verdict():
            yield from _wrapped(block.text, width, "bold")
            for topic, answer in block.answers.items():
                yield from _wrapped(f"- {topic}: {answer}", width, indent="  ")
            for caveat in block.caveats:
                yield from _wrapped(f"Caution: {caveat}", width, "yellow", indent="  ")
        case Table():
            yield from _wrapped(block.title, width, "bold")
            for number, part in enumerate(_parts(block, width)):
                yield from [Text()] * (number > 0)
                yield from _table_lines(part, width)
            legend = [f"* Best.  ~ Not distinguishable from it ({block.test})."] if block.is_marked else []
            for note in legend + block.notes:
                yield from _wrapped(note, width, "dim", indent="  ")


def _wrapped(text: str, width: int, style: str = "", indent: str = "") -> list[Text]:
    """Wrap only at spaces, so that a path can be copied."""
    lines = textwrap.wrap(
        printable(text), max(width, 20), subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return [Text(line, style) for line in lines]


def _parts(table: Table, width: int) -> list[Table]:
    """Split the table to fit the width: between groups of columns if possible, and otherwise within them."""
    widths = _widths(table)
    names = _name_width(table, width // 2)
    min_names = _MIN_NAME_WIDTH if table.has_groups else names
    parts: list[list[int]] = [[]]
    for _, group in table.groups():
        fits_alone = sum(widths[position] for position in group) <= width - min_names
        for piece in [group] if fits_alone else [[position] for position in group]:
            room = width - (names if fits_alone else min_names)
            if parts[-1] and sum(widths[position] for position in parts[-1] + piece) > room:
                parts.append([])
            parts[-1] += piece
    return [table.part(positions) for positions in parts]


def _table_lines(table: Table, width: int) -> Iterator[Text]:
    widths = _widths(table)
    names = _name_width(table, width - sum(widths))
    if table.columns and table.columns[-1].is_text:
        widths[-1] = max(widths[-1], width - names - sum(widths[:-1]))
    if table.has_groups:
        spans = [(group, sum(widths[position] for position in positions)) for group, positions in table.groups()]
        yield Text(" " * names + "".join(f"  {f' {printable(group)} ':─^{span - 2}}" for group, span in spans), "bold")
    headings = [Cell(column.heading) for column in table.columns]
    yield from _row_lines(table, "", headings, names, widths, "bold")
    for row in table.rows:
        yield from _row_lines(table, printable(row.name), row.cells, names, widths, "" if row.variant else "dim")


def _row_lines(
    table: Table, name: str, cells: Sequence[Cell], names: int, widths: Sequence[int], style: str
) -> Iterator[Text]:
    if cell_len(name) > names:  # on a line of its own, as two variants may differ only in their last letters
        yield Text(name, style)
        name = ""
    line = Text(name + " " * (names - cell_len(name)), style)
    overflow: list[str] = []
    for position, (cell, width) in enumerate(zip(cells, widths, strict=True)):
        if table.columns[position].is_text:
            first, *overflow = textwrap.wrap(printable(cell.text), width - 2) or [""]
            line.append(f"  {first:<{width - 2}}")
        else:
            line.append(_figure(cell, position in table.with_spreads).rjust(width), _STYLES[cell.mark])
    yield line
    yield from (Text(" " * (names + sum(widths[:-1]) + 2) + more, style) for more in overflow)


def _figure(cell: Cell, with_spread: bool) -> str:
    """Pad on the right, so that decimal points line up whatever the mark and the spread."""
    spread = f"±{cell.spread}" if cell.spread else ""
    return printable(cell.text) + (MARKS[cell.mark] or " ") + spread.ljust(5 * with_spread)


def _widths(table: Table) -> list[int]:
    widths = []
    for position, column in enumerate(table.columns):
        cells = [Cell(column.heading), *(row.cells[position] for row in table.rows)]
        if column.is_text:
            widths.append(2 + min(max(len(cell.text) for cell in cells), _MIN_TEXT_WIDTH))
        else:
            widths.append(1 + max(6, *(len(_figure(cell, position in table.with_spreads)) for cell in cells)))
    for group, positions in table.groups() if table.has_groups else ():
        widths[positions[0]] += max(0, len(group) + 4 - sum(widths[position] for position in positions))
    return widths


def _name_width(table: Table, room: int) -> int:
    """Return the width of the longest name that fits in the room."""
    lengths = (cell_len(printable(row.name)) for row in table.rows)
    return max([_MIN_NAME_WIDTH, *(length for length in lengths if length <= room)])
