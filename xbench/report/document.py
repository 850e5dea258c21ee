"""The whole report, in reading order, for the formats that make a page of it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from xbench.report.analysis.leaderboard import Leaderboard
from xbench.report.analysis.published import Publication
from xbench.report.blocks import Block, Bullets, Heading, Paragraph
from xbench.report.formatting import counted, listed, sentence
from xbench.report.palette import Look, looks
from xbench.report.sections import accuracy, summary
from xbench.report.sections.costs import cost_tables
from xbench.report.sections.reproduce import how_to_repeat
from xbench.results.record import Result

MOST_CHARTED = 6
"""Drawing is the slow part of a report, and nobody reads the charts of more data sets than this on one page."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]


@dataclass(frozen=True)
class Document:
    title: str
    verdicts: list[str]
    sections: list[Section]
    looks: dict[str, Look] = field(default_factory=dict)


def of_boards(boards: Sequence[Leaderboard], every_result: Sequence[Result], *, with_charts: bool = True) -> Document:
    """The colours come from `every_result` of the folder, so that a filter does not change them."""
    palette = looks(result.variant for result in every_result)
    names: list[str] = []
    sections = []
    for board in boards:
        name = re.sub(r"[^a-z0-9]+", "-", board.title.lower())[:40].strip("-") or "data"
        names.append(f"{name}-{len(names) + 1}" if name in names else name)
        is_charted = with_charts and len(names) <= MOST_CHARTED
        blocks = list(_blocks(board, _chart_blocks(names[-1], board, palette) if is_charted else ([], [])))
        if with_charts and not is_charted:
            blocks.append(
                Paragraph(f"Only {MOST_CHARTED} data sets get charts. Choose this one with -d.", is_aside=True)
            )
        sections.append(Section(board.title, blocks))
    learners = {variant for board in boards for variant in board.variants}
    where = listed((board.title for board in boards), most=4)
    title = f"{counted(len(learners), 'learner')} on {where}" if boards else "No results yet"
    return Document(title, [summary.verdict(board) for board in boards], sections, palette)


def of_publication(name: str, publication: Publication) -> Document:
    return Document(f"Published figures for {name}", [], [Section(name, [*accuracy.published_tables(publication)])])


def _blocks(board: Leaderboard, charts: tuple[list[Block], list[Block]]) -> Iterator[Block]:
    """The headline comes first, as a table and as a chart, and then the detail."""
    overview, closer_look = charts
    tables = accuracy.tables_for_a_page(board) if board.leaders else []
    if len(tables) > 1:
        tables.insert(0, accuracy.table_by_metric(board, board.headline))
    yield Paragraph(sentence(summary.description(board)), is_aside=True)
    yield from tables[:1]
    if notes := accuracy.legend(board) + summary.notes(board):
        yield Bullets(notes)
    yield from overview + tables[1:]
    if board.publication:
        yield from accuracy.published_tables(board.publication, board)
    yield from cost_tables(board)
    yield from closer_look
    if problems := summary.problems(board):
        yield from (Heading("Skips and failures"), Bullets(problems))
    yield from how_to_repeat(board)


def _chart_blocks(name: str, board: Leaderboard, palette: Mapping[str, Look]) -> tuple[list[Block], list[Block]]:
    if not board.leaders:
        return [], []
    from xbench.report.sections.figures import closer_look, overview  # Matplotlib is slow to import

    return list(overview(name, board, palette)), list(closer_look(name, board, palette))
