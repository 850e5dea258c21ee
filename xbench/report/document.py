"""Which sections a report has, and in what order. A new section is added to the lists here."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from xbench.report.analysis.entrants import stand_ins
from xbench.report.analysis.leaderboard import Leaderboard
from xbench.report.blocks import Block, ByMetric, Chapter, Chart, Document, Heading, Paragraph
from xbench.report.formatting import counted, listed
from xbench.report.palette import looks
from xbench.report.sections import (
    accuracy,
    breakdowns,
    charts,
    costs,
    errors,
    explorer,
    overall,
    reproduce,
    summary,
    trade_off,
    tuning,
    verdict,
)

Section = Callable[[Leaderboard], Iterable[Block]]

_CHARTED_TRADE_OFF = partial(trade_off.curves, with_chart=True)
# HTML, Markdown and LaTeX.
PAGE: tuple[Section, ...] = (
    summary.description,
    accuracy.headline_table,
    summary.legend_and_notes,
    charts.by_level,
    _CHARTED_TRADE_OFF,
    accuracy.detailed_tables,
    accuracy.unseen_labels,
    accuracy.published,
    tuning.table,
    costs.table,
    charts.by_cost,
    breakdowns.from_rankings,
    summary.problems,
)
# The same with `--brief`.
BRIEF_PAGE: tuple[Section, ...] = (
    summary.description,
    accuracy.brief_table,
    summary.legend_and_notes,
    trade_off.curves,
    accuracy.unseen_labels,
    tuning.table,
    partial(costs.table, brief=True),
    summary.problems,
)
# `xbench report` in a terminal.
TERMINAL: tuple[Section, ...] = (
    summary.description,
    accuracy.terminal_table,
    summary.notes,
    trade_off.curves,
    accuracy.unseen_labels,
    partial(accuracy.published, for_terminal=True),
    tuning.table,
    costs.table,
    partial(summary.problems, with_full_paths=True),
    verdict.conclusion,
)
# The end of `xbench run`.
END_OF_RUN: tuple[Section, ...] = (
    summary.description,
    accuracy.terminal_table,
    summary.notes,
    accuracy.unseen_labels,
    partial(costs.table, brief=True),
    partial(summary.problems, with_full_paths=True),
    verdict.conclusion,
)
BRIEF_TERMINAL: tuple[Section, ...] = (*BRIEF_PAGE, verdict.conclusion)
# Drawing is the slow part of a report, so only the first few data sets get these sections.
_WITH_CHARTS = {charts.by_level, charts.by_cost, breakdowns.from_rankings}
_MAX_CHARTED = 12


def for_terminal(boards: Sequence[Leaderboard], *, brief: bool = False) -> list[Block]:
    """Arrange `xbench report` for the terminal: the overall result, and then each data set."""
    return [*overall.result(boards), *_terminal_blocks(boards, BRIEF_TERMINAL if brief else TERMINAL)]


def for_end_of_run(boards: Sequence[Leaderboard]) -> list[Block]:
    """Arrange the end of `xbench run`. The overall result comes last, where it stays on the screen."""
    return [*_terminal_blocks(boards, END_OF_RUN), *overall.result(boards, with_scores=False)]


def for_page(
    boards: Sequence[Leaderboard],
    *,
    with_charts: bool = True,
    with_controls: bool = True,
    brief: bool = False,
) -> Document:
    """Arrange a report for HTML, Markdown or LaTeX.

    Args:
        boards: One leaderboard for each data set.
        with_charts: Whether to include charts and example rows.
        with_controls: Whether to include the figures behind the HTML page's controls.
        brief: Whether to give each data set only its verdict, headline table and costs.
    """
    opening = list(overall.result(boards, with_chart=with_charts))
    if opening and with_controls:
        keys = dict.fromkeys(key for board in boards for key in board.keys)
        by_key = {key: list(overall.result(boards, key=key, with_chart=with_charts)) for key in keys}
        opening = [ByMetric(opening, {key: blocks for key, blocks in by_key.items() if blocks})]
    if len(boards) == 1:
        opening.append(verdict.of(boards[0]))
    if with_controls:
        opening += explorer.of(boards)
        opening += () if brief else errors.for_page(boards)
    chapters: dict[str, Chapter] = {}
    for number, board in enumerate(boards, 1):
        slug = re.sub(r"[^a-z0-9]+", "-", board.title.lower())[:40].strip("-") or "data"
        if slug in chapters:
            slug += f"-{number}"
        is_charted = with_charts and number <= _MAX_CHARTED
        blocks: list[Block] = [verdict.of(board)] if len(boards) > 1 else []
        blocks += _page_blocks(board, BRIEF_PAGE if brief else PAGE, slug, is_charted)
        if with_charts and not (is_charted or brief):
            blocks.append(Paragraph(f"Only {_MAX_CHARTED} data sets get charts. Select this one with -d.", True))
        chapters[slug] = Chapter(board.title, blocks)
    closing = [Chapter("To repeat it", list(reproduce.how_to_repeat(boards)))] if boards else []
    palette = looks(boards[0].folder.variants() if boards else ())  # of the whole folder, whatever is selected
    return Document(_title(boards), opening, [*chapters.values(), *closing], palette)


def _title(boards: Sequence[Leaderboard]) -> str:
    if not boards:
        return "No results yet"
    variants = {variant for board in boards for variant in board.variants}
    learners = counted(len(variants - set(stand_ins(boards).values())), "learner")
    data = listed(board.title for board in boards) if len(boards) <= 3 else f"{len(boards):,} data sets"
    suite, *others = {result.suite for board in boards for result in board.results}
    return f"{learners} on {data}" + (f" of the suite {suite}" if suite and not others else "")


def _terminal_blocks(boards: Sequence[Leaderboard], sections: Sequence[Section]) -> Iterator[Block]:
    for board in boards:
        yield Heading(board.title, 2)
        for section in sections:
            yield from section(board)


def _page_blocks(board: Leaderboard, sections: Sequence[Section], slug: str, is_charted: bool) -> Iterator[Block]:
    for section in sections:
        if section is _CHARTED_TRADE_OFF and not is_charted:
            section = trade_off.curves
        if section in _WITH_CHARTS and not (is_charted and board.leaders):
            continue
        for block in section(board):
            yield replace(block, name=f"{slug}-{block.name}") if isinstance(block, Chart) else block
