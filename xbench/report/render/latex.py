"""A whole LaTeX document of booktabs tables, each of which can be copied into a paper."""

from collections.abc import Iterator, Sequence

from xbench.report.blocks import Block, Bullets, Cell, Command, Document, Heading, Paragraph, Row, Table, Verdict
from xbench.util.text import printable

_PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs}
\usepackage{graphicx}
\begin{document}"""
_ROWS_PER_PAGE = 40
_MAX_FLOATS = 12
# These spellings print correctly in LaTeX's default font encoding, so they work in any paper.
_ESCAPES = {
    **{each: f"\\{each}" for each in "&%$#_{}"},
    # After \\ or \midrule these would start an argument, or form a ligature.
    **{each: f"{{{each}}}" for each in "[]*`"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "↓": r"$\downarrow$",
    "±": r"$\pm$",
    "×": r"$\times$",
}
_ACCENTED = set("ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝßàáâãäåæçèéêëìíîïñòóôõöøùúûüýÿĆćČčĞğŁłŃńŒœŘřŚśŞşŠšŹźŻżŽž")


def render(document: Document) -> str:
    parts = [_PREAMBLE, f"\\section*{{{escaped(document.title)}}}", *_flow("", document.opening)]
    for chapter in document.chapters:
        parts += [rf"\subsection*{{{escaped(chapter.title)}}}", *_flow(chapter.title, chapter.blocks)]
    return "\n\n".join([*parts, r"\end{document}"]) + "\n"


def escaped(text: str) -> str:
    """Escape text. A character that pdfLaTeX cannot typeset becomes its code point, so the document always compiles."""
    return "".join(
        _ESCAPES.get(each, each if each.isascii() or each in _ACCENTED else f"(U+{ord(each):04X})")
        for each in printable(text)
    ).replace("--", "-{}-")


def _flow(dataset: str, blocks: Sequence[Block]) -> Iterator[str]:
    floats = 0
    for part in (part for block in blocks for part in _parts(dataset, block)):
        # LaTeX can hold back only so many tables, and would let them float past the headings that follow.
        if floats == _MAX_FLOATS or (floats and part.startswith(r"\subsubsection")):
            yield r"\clearpage"
            floats = 0
        yield part
        floats += part.startswith(r"\begin{table}")
    if floats:
        yield r"\clearpage"


def _parts(dataset: str, block: Block) -> Iterator[str]:
    match block:
        case Heading():
            yield rf"\subsubsection*{{{escaped(block.text)}}}"
        case Paragraph():
            yield escaped(block.text)
        case Bullets():
            items = (rf"\item {escaped(item)}" for item in block.items)
            yield "\n".join([r"\begin{itemize}", *items, r"\end{itemize}"])
        case Verdict():
            yield escaped(block.text)
            if block.answers:
                yield from _parts(dataset, Bullets([f"{topic}: {answer}" for topic, answer in block.answers.items()]))
            yield from (rf"\noindent\textbf{{Caution:}} {escaped(caveat)}" for caveat in block.caveats)
        case Command():
            yield rf"\begin{{flushleft}}\small\ttfamily {_breakable(block.text)}\end{{flushleft}}"
        case Table():
            for start in range(0, len(block.rows), _ROWS_PER_PAGE):
                yield _table(dataset, block, block.rows[start : start + _ROWS_PER_PAGE])


def _breakable(command: str) -> str:
    lines = command.replace("\\\n", "").split("\n")
    return r"\par ".join(escaped(line).replace(",", r",\allowbreak{}") for line in lines)


def _table(dataset: str, table: Table, rows: Sequence[Row]) -> str:
    legend = f"Bold is the best; underlined is not distinguishable from it ({table.test})." if table.is_marked else ""
    caption = " ".join(filter(None, [dataset and f"{dataset}.", f"{table.title}.", legend, *table.notes]))
    lines = [
        r"\begin{table}[!htbp]",
        r"\centering\small\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{escaped(caption)}}}\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{''.join('l' if column.is_text else 'r' for column in table.columns)}}}",
        r"\toprule",
        *_group_lines(table),
        _line(["Learner", *(escaped(column.heading) for column in table.columns)]),
    ]
    for above, row in zip([None, *rows], rows, strict=False):
        if above is None or (above.variant and not row.variant):
            lines.append(r"\midrule")
        lines.append(_line([escaped(row.name), *map(_cell, row.cells)]))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}", r"\end{table}"])


def _group_lines(table: Table) -> list[str]:
    if not table.has_groups:
        return []
    groups = table.groups()
    return [
        _line(["", *(rf"\multicolumn{{{len(positions)}}}{{c}}{{{escaped(group)}}}" for group, positions in groups)]),
        " ".join(rf"\cmidrule(lr){{{positions[0] + 2}-{positions[-1] + 2}}}" for _, positions in groups),
    ]


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(cell: Cell) -> str:
    text = escaped(cell.text)
    text = {"best": rf"\textbf{{{text}}}", "tied": rf"\underline{{{text}}}", "": text}[cell.mark]
    return text + (rf"{{\scriptsize$\,\pm${cell.spread}}}" if cell.spread else "")
