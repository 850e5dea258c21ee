"""A report in each format, and writing one to a file."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console

from xbench.errors import InputError
from xbench.report import document
from xbench.report.analysis.published import publication
from xbench.report.analysis.selection import Selection
from xbench.report.blocks import Block, Chart, Heading
from xbench.report.render import csv, html, latex, markdown, terminal
from xbench.report.sections import accuracy
from xbench.results.folder import ResultsFolder
from xbench.storage.atomic import atomic_write

_FILE_WIDTH = 120


@dataclass(frozen=True)
class Output:
    """Where a report goes, and in what format."""

    format: str
    console: Console
    file: Path | None = None

    def results(self, folder: ResultsFolder, selection: Selection) -> None:
        results = folder.results()
        if not results:
            raise InputError(f"{folder.path} holds no results yet; `xbench run` adds some")
        boards = selection.boards(folder, results)
        if self.format == "table":
            self._table([block for board in boards for block in terminal.board_blocks(board, brief=False)])
        elif self.format == "csv":
            self._text(csv.of_boards(boards))
        else:
            with_charts = self.format == "html" or (self.format == "markdown" and self.file is not None)
            self._page(document.of_boards(boards, results, with_charts=with_charts))

    def published(self, name: str) -> None:
        figures = publication(name)
        if self.format == "table":
            self._table([Heading(name, 2), *accuracy.published_tables(figures, terminal=True)])
        elif self.format == "csv":
            self._text(csv.of_publication(name, figures))
        else:
            self._page(document.of_publication(name, figures))

    def _table(self, blocks: Sequence[Block]) -> None:
        if self.file is None:
            terminal.print_blocks(blocks, self.console)
        else:
            text = io.StringIO()
            terminal.print_blocks(blocks, Console(file=text, width=_FILE_WIDTH, color_system=None))
            self._text(text.getvalue())

    def _page(self, page: document.Document) -> None:
        if self.format != "markdown":
            self._text(html.render(page) if self.format == "html" else latex.render(page))
        elif self.file is None:
            self._text(markdown.render(page))
        else:
            prefix = f"{self.file.stem}-"
            for chart in (block for section in page.sections for block in section.blocks if isinstance(block, Chart)):
                _write(self.file.with_name(f"{prefix}{chart.name}.svg"), chart.svg + "\n")
            self._text(markdown.render(page, prefix))

    def _text(self, text: str) -> None:
        if self.file is not None:
            _write(self.file, text)
            return
        if isinstance(self.console.file, io.TextIOWrapper):  # these formats are UTF-8, whatever the terminal's locale
            self.console.file.reconfigure(encoding="utf-8")
        self.console.file.write(text)


def _write(path: Path, text: str) -> None:
    try:
        if path.is_symlink() or (path.exists() and not path.is_file()):  # such as /dev/stdout, not to be replaced
            path.write_bytes(text.encode())
            return
        with atomic_write(path) as file:
            file.write(text.encode())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another -o") from error
