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
        blocks = list(_tables(study))
        if with_charts and study.leaders:
            blocks += _charts(names[-1], study, palette, is_wanted=len(names) <= MOST_CHARTED)
        if problems := remarks.problems(study):
            blocks += [Heading("Skips and failures"), Bullets(problems)]
        sections.append(Section(study.title, [*blocks, *how_to_repeat(study)]))
    learners = {variant for study in studies for variant in study.variants}
    where = wording.listed((study.title for study in studies), most=4)
    title = f"{wording.counted(len(learners), 'learner')} on {where}" if studies else "No results yet"
    return Document(title, [remarks.verdict(study) for study in studies], sections, palette)


def of_publication(name: str, publication: Publication) -> Document:
    return Document(f"Published figures for {name}", [], [Section(name, [*accuracy.published_tables(publication)])])


def _tables(study: Study) -> Iterator[Block]:
    yield Paragraph(wording.sentence(remarks.description(study)), is_aside=True)
    if study.leaders:
        yield from accuracy.tables_for_a_page(study)
    if notes := accuracy.legend(study) + remarks.notes(study):
        yield Bullets(notes)
    if study.publication:
        yield from accuracy.published_tables(study.publication, levels=study.levels)
    yield from cost_tables(study)


def _charts(name: str, study: Study, palette: Mapping[str, Look], *, is_wanted: bool) -> Iterator[Block]:
    if is_wanted:
        from xbench.report.closer_look import closer_look  # Matplotlib is slow to import

        yield from closer_look(name, study, palette)
    else:
        yield Paragraph(f"Only the first {MOST_CHARTED} data sets have charts. Choose this one with -d.", is_aside=True)
