"""The tables of metrics: learners down, and levels or metrics across."""

from collections.abc import Iterable, Mapping, Sequence

from xbench.protocol import Level, ascending
from xbench.report import glance, wording
from xbench.report.blocks import TRANSDUCTIVE, Cell, Column, Row, Table
from xbench.report.metric_keys import families, k_of
from xbench.report.published import Publication
from xbench.report.study import Standing, Study

Layout = Mapping[tuple[Level, str], Column]
"""The level and the metric that each column shows."""

_FEW_ROWS = 30
_NO_FIGURE = {"ok": "n/a", "out-of-memory": "memory"}


def tables_for_a_page(study: Study) -> list[Table]:
    """As in the SwiftXML supplement: a table for each metric, with the levels across and its ks under each."""
    return [_table(study, title, layout) for title, layout in _page_layouts(study.levels, study.keys).items()]


def table_by_metric(study: Study, keys: Sequence[str]) -> Table:
    """One table, with each metric's levels side by side, so that it can be cut between metrics to fit any width."""
    return _table(study, *_layout_by_metric(study.levels, keys))


def published_tables(publication: Publication, beside: Study | None = None, *, terminal: bool = False) -> list[Table]:
    """Every published learner, from a cold start and then a warm one. Beside a study, at its levels and metrics."""
    wanted = [column for column in publication.columns() if beside is None or column in beside.columns]
    tables = []
    for is_warm in (False, True):
        columns = [(level, key) for level, key in wanted if bool(level) == is_warm]
        levels, keys = ascending(level for level, _ in columns), list(dict.fromkeys(key for _, key in columns))
        layouts = dict([_layout_by_metric(levels, keys)]) if terminal else _page_layouts(levels, keys)
        for title, layout in layouts.items() if columns else ():
            rows = _published_rows(publication, publication.figures, layout, suffix="")
            notes = [_credit(publication, publication.figures, layout)]
            tables.append(Table(f"{title}, as published", list(layout.values()), rows, notes))
    return tables


def label(study: Study, variant: str) -> str:
    return variant + TRANSDUCTIVE * study.is_transductive(variant)


def legend(study: Study) -> list[str]:
    """What the marks in this study's tables mean, for the marks that occur. Each format explains best and tied."""
    standings = [standing for column in study.columns.values() for standing in column.values()]
    lines = []
    if any(map(study.is_transductive, study.variants)):
        lines.append(f"{TRANSDUCTIVE} Transductive: fitted at each level with the test rows and their revealed labels.")
    if seed_counts := sorted({len(standing.by_seed) for standing in standings} - {1}):
        how_many = " to ".join(map(str, sorted({seed_counts[0], seed_counts[-1]})))
        lines.append(f"A learner's figure is the mean ± the standard deviation over {how_many} seeds.")
        if any(standing.spread is None for standing in standings):
            lines.append("A figure with no ± is from one seed.")
    if (rows := study.results[0].shape["test_rows"]) < _FEW_ROWS and any(each.interval for each in standings):
        lines.append(f"With only {wording.counted(rows, 'test row')}, the intervals are too narrow to trust.")
    untested = [key for (_, key), column in study.columns.items() if any(not each.interval for each in column.values())]
    if untested:
        lines.append(f"No per-row terms, and so no intervals or tests, for {wording.listed(families(untested))}.")
    if study.is_glance:
        lines.append(f"Intervals are estimated from the first {glance.ROWS:,} test rows; `xbench report` uses all.")
    if study.publication and (shown := _counterparts(study)):
        credit = _credit(study.publication, shown, study.columns)
        lines += [credit, *study.publication.caveats] if credit else []
    return lines


def _page_layouts(levels: Sequence[Level], keys: Sequence[str]) -> dict[str, Layout]:
    if len(levels) == 1:
        return dict([_layout_by_metric(levels, keys)])
    return {
        f"{name}@k (%) by the share of labels revealed": {
            (level, key): Column(f"@{k_of(key)}", wording.level_name(level)) for level in levels for key in family
        }
        for name, family in families(keys).items()
    }


def _layout_by_metric(levels: Sequence[Level], keys: Sequence[str]) -> tuple[str, Layout]:
    if len(levels) == 1:
        layout = {(levels[0], key): Column(key, name) for name, family in families(keys).items() for key in family}
        return f"Accuracy (%) {wording.level_phrase(levels[0])}", layout
    layout = {(level, key): Column(wording.level_name(level), key) for key in keys for level in levels}
    return "Accuracy (%) by the share of labels revealed", layout


def _table(study: Study, title: str, layout: Layout) -> Table:
    rows = [
        Row(label(study, variant), [_cell(study, variant, *column) for column in layout], variant)
        for variant in study.variants
        if study.successes(variant)
    ]
    rows.append(Row("95% interval", [_margin(study.columns[column].values()) for column in layout]))
    if study.publication:
        rows += _published_rows(study.publication, _counterparts(study), layout, suffix=" (published)")
    return Table(title, list(layout.values()), rows).part(range(len(layout)))


def _cell(study: Study, variant: str, level: Level, key: str) -> Cell:
    if (standing := study.columns[level, key].get(variant)) is None:
        statuses = sorted(result.status for result in study.by_variant[variant] if result.reveal == level)
        status = "ok" if "ok" in statuses else statuses[0] if statuses else "-"
        return Cell(_NO_FIGURE.get(status, status))
    hints = []
    if standing.interval:
        hints.append("95% interval {} to {}".format(*map(wording.percent, standing.interval)))
    if standing.p_value is not None:
        hints.append(f"against the best, p {wording.p_value(standing.p_value)}")
    spread = "" if standing.spread is None else wording.percent(standing.spread)
    return Cell(wording.percent(standing.value), standing.mark, spread, "; ".join(hints))


def _margin(standings: Iterable[Standing]) -> Cell:
    """Half the widest interval in a column."""
    widths = [standing.interval[1] - standing.interval[0] for standing in standings if standing.interval]
    return Cell(f"±{wording.percent(max(widths) / 2)}" if widths else "")


def _counterparts(study: Study) -> list[str]:
    assert study.publication
    return study.publication.counterparts({result.learner for result in study.results})


def _published_rows(publication: Publication, names: Iterable[str], layout: Layout, suffix: str) -> list[Row]:
    rows = []
    for name in names:
        figures = [publication.figures[name].get(column) for column in layout]
        cells = [Cell(wording.percent(each.value), hint=each.source) if each else Cell("") for each in figures]
        rows += [Row(name + suffix, cells)] if any(figures) else []
    return rows


def _credit(publication: Publication, names: Iterable[str], columns: Iterable[tuple[Level, str]]) -> str:
    shown = [
        (column[0], each) for name in names for column in columns if (each := publication.figures[name].get(column))
    ]
    if not shown:
        return ""
    masks = " Its authors drew their own revealed labels." if any(level for level, _ in shown) else ""
    return f"Published figures are from {'; '.join(sorted({figure.source for _, figure in shown}))}.{masks}"
