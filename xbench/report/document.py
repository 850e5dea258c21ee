"""The whole report, in reading order, for the formats that make a page of it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from xbench.report import accuracy, remarks, wording
from xbench.report.blocks import Block, Bullets, Heading, Paragraph
from xbench.report.costs import cost_tables
from xbench.report.palette import Look, looks
from xbench.report.published import Publication
from xbench.report.repeating import how_to_repeat
from xbench.report.study import Study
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


def of_studies(studies: Sequence[Study], every_result: Sequence[Result], *, with_charts: bool = True) -> Document:
    """The colours come from `every_result` of the folder, so that a filter does not change them."""
    palette = looks(result.variant for result in every_result)
    names: list[str] = []
    sections = []
    for study in studies:
        name = re.sub(r"[^a-z0-9]+", "-", study.title.lower())[:40].strip("-") or "data"
        names.append(f"{name}-{len(names) + 1}" if name in names else name)
        is_charted = with_charts and len(names) <= MOST_CHARTED
        blocks = list(_blocks(study, _chart_blocks(names[-1], study, palette) if is_charted else ([], [])))
        if with_charts and not is_charted:
            blocks.append(
                Paragraph(f"Only {MOST_CHARTED} data sets get charts. Choose this one with -d.", is_aside=True)
            )
        sections.append(Section(study.title, blocks))
    learners = {variant for study in studies for variant in study.variants}
    where = wording.listed((study.title for study in studies), most=4)
    title = f"{wording.counted(len(learners), 'learner')} on {where}" if studies else "No results yet"
    return Document(title, [remarks.verdict(study) for study in studies], sections, palette)


def of_publication(name: str, publication: Publication) -> Document:
    return Document(f"Published figures for {name}", [], [Section(name, [*accuracy.published_tables(publication)])])


def _blocks(study: Study, charts: tuple[list[Block], list[Block]]) -> Iterator[Block]:
    """The headline comes first, as a table and as a chart, and then the detail."""
    overview, closer_look = charts
    tables = accuracy.tables_for_a_page(study) if study.leaders else []
    if len(tables) > 1:
        tables.insert(0, accuracy.table_by_metric(study, study.headline))
    yield Paragraph(wording.sentence(remarks.description(study)), is_aside=True)
    yield from tables[:1]
    if notes := accuracy.legend(study) + remarks.notes(study):
        yield Bullets(notes)
    yield from overview + tables[1:]
    if study.publication:
        yield from accuracy.published_tables(study.publication, study)
    yield from cost_tables(study)
    yield from closer_look
    if problems := remarks.problems(study):
        yield from (Heading("Skips and failures"), Bullets(problems))
    yield from how_to_repeat(study)


def _chart_blocks(name: str, study: Study, palette: Mapping[str, Look]) -> tuple[list[Block], list[Block]]:
    if not study.leaders:
        return [], []
    from xbench.report.illustration import closer_look, overview  # Matplotlib is slow to import

    return list(overview(name, study, palette)), list(closer_look(name, study, palette))
