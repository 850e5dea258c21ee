"""Views of a results folder: terminal tables, HTML, Markdown, LaTeX and CSV."""

from collections.abc import Sequence

from rich.console import Console

from xbench.report.analysis.leaderboard import Leaderboard, by_dataset
from xbench.report.analysis.metric_keys import leading_keys
from xbench.report.analysis.selection import Selection
from xbench.report.render import terminal
from xbench.results.folder import ResultsFolder
from xbench.results.record import Result


def print_tables(
    folder: ResultsFolder, results: Sequence[Result], console: Console, metrics: Sequence[str] | None = None
) -> None:
    """What a run prints at its end. `metrics` are the keys, such as "P@1", that the user asked for by name."""
    groups = by_dataset(results).items()
    found = [Leaderboard(folder, title, each, metrics or leading_keys(each), quick=True) for title, each in groups]
    terminal.print_blocks([block for board in found for block in terminal.board_blocks(board, brief=True)], console)


def render_html(folder: ResultsFolder) -> str:
    """The whole folder as one page that needs no network."""
    from xbench.report import document
    from xbench.report.render import html

    results = folder.results()
    return html.render(document.of_boards(Selection().boards(folder, results), results))
