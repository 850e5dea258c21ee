"""Views of a results folder: terminal tables, HTML, Markdown, LaTeX and CSV."""

from collections.abc import Sequence

from rich.console import Console

from xbench.report import terminal
from xbench.report.metric_keys import leading_keys
from xbench.report.selection import Selection
from xbench.report.study import Study, by_dataset
from xbench.results.folder import ResultsFolder
from xbench.results.record import Result


def print_tables(
    folder: ResultsFolder, results: Sequence[Result], console: Console, metrics: Sequence[str] | None = None
) -> None:
    """What a run prints at its end. `metrics` are the keys, such as "P@1", that the user asked for by name."""
    groups = by_dataset(results).items()
    found = [Study(folder, title, each, metrics or leading_keys(each), quick=True) for title, each in groups]
    terminal.print_blocks([block for study in found for block in terminal.study_blocks(study, brief=True)], console)


def render_html(folder: ResultsFolder) -> str:
    """The whole folder as one page that needs no network."""
    from xbench.report import document, html

    results = folder.results()
    return html.render(document.of_studies(Selection().studies(folder, results), results))
