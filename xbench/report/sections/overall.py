"""The overall result of a report on several data sets: a verdict, a figure, and a table for each track."""

from collections.abc import Iterator, Mapping, Sequence

from xbench.report.analysis.leaderboard import Leaderboard
from xbench.report.analysis.overall import Overall, Place, Track, newest_versions, overall_results
from xbench.report.analysis.statistics import ALPHA
from xbench.report.blocks import (
    TRANSDUCTIVE,
    Block,
    Cell,
    Column,
    Paragraph,
    RankChart,
    RankPanel,
    Row,
    Table,
    Verdict,
)
from xbench.report.formatting import counted, listed, p_statement, precise_seconds, seconds, size
from xbench.results.superseded import grouped

_MAX_CAVEATS = 4
_FEW_DATASETS = 5
_CHARTED_TRACKS, _CHARTED_LEARNERS = 2, 12
_COLUMNS = [*map(Column, ("Mean rank", "Interval", "W-T-L", "% of best", "Missing", "Time", "Memory"))]
_CHARTED_COLUMNS = ("Mean rank", "% of best", "Time")
_RULES = (
    "A learner is ranked on each data set by its mean rank over that data set's levels. A failed, skipped or missing "
    "result comes last, loses to every other learner and scores 0% of the best, so it never improves a learner's "
    "place; Missing counts such data sets. Learners whose intervals overlap cannot be told apart. W-T-L counts wins, "
    "ties and losses against each other learner on each data set and level, where a tie is a difference that is not "
    "significant; where there is no test, the figures alone decide. Time is for one fit and one ranking on every data "
    "set, without tuning; > marks a cost that lacks some of them."
)


def result(boards: Sequence[Leaderboard], *, with_chart: bool = False) -> Iterator[Block]:
    """Yield the overall result, or nothing unless two learners can be compared on two data sets."""
    tracks = overall_results(boards)
    if not tracks:
        return
    key = next(iter(tracks.values())).key
    answers = {_title(track): _answer(overall) for track, overall in tracks.items()}
    yield Verdict(f"Overall result, by mean rank in {key}.", answers, _caveats(boards, tracks))
    tables = [_table(track, overall) for track, overall in tracks.items()]
    if with_chart:
        panels = [*map(_panel, tables, tracks.values())][:_CHARTED_TRACKS]
        caption = "Left is better."
        if any(panel.significant_from for panel in panels):
            caption += " A mean rank past the dotted line is significantly behind the first."
        yield RankChart("overall", caption, panels)
    yield from (table.without_blank_columns() for table in tables)
    yield Paragraph(_RULES, is_aside=True)


def _title(track: Track) -> str:
    return ("Warm start" if track.is_warm else "Cold start") + ", tuned" * track.is_tuned


def _answer(overall: Overall) -> str:
    """Say who is best and at what cost, how it fares against the next, and how far that may hold on other data."""
    (best, first), (next_best, second), *_ = overall.places.items()
    equals = [variant for variant, place in overall.places.items() if place.mark == "best" and variant != best]
    leads = f"shares first place with {listed(equals, most=3)}" if equals else "leads"
    cost = "" if first.seconds is None else f", {_time(first)} in all"
    gaps = f" (missing on {second.missing})" if second.missing else ""
    wins, ties, losses = overall.lead
    sentences = [
        f"{best} {leads} (mean rank {first.mean_rank:.2f} on {overall.datasets} data sets{cost}).",
        f"Against the next, {next_best}{gaps}, it wins {wins}, ties {ties} and loses {losses}.",
        _significance(overall),
    ]
    if first.is_transductive:
        inductive = [variant for variant, place in overall.places.items() if not place.is_transductive]
        for_new_rows = f"; for new rows, {inductive[0]} is best" if inductive else ""
        sentences.append(f"It is fitted with the test rows{for_new_rows}.")
    return " ".join(sentences)


def _significance(overall: Overall) -> str:
    _, *others = overall.places
    ties = [variant for variant in others if overall.places[variant].mark]
    test = f"({overall.test}, {p_statement(overall.p_value)})"
    if not ties:
        return f"Its lead is significant across data sets {test}."
    if overall.p_value >= ALPHA:
        return f"Its lead is not significant across data sets {test}."
    rivals = listed(ties) if len(ties) <= 2 else f"the next {len(ties)}"
    return f"The learners differ {test}, but {overall.datasets} data sets cannot separate it from {rivals}."


def _caveats(every_board: Sequence[Leaderboard], tracks: Mapping[Track, Overall]) -> list[str]:
    boards = newest_versions(every_board)
    caveats = [
        f"On {listed(board.title for board in boards if caveat in board.caveats)}: {caveat}"
        for caveat in dict.fromkeys(caveat for board in boards for caveat in board.caveats)
    ]
    if len(caveats) > _MAX_CAVEATS:
        names = listed(board.title for board in boards if board.caveats)
        caveats = [f"The cautions beside the verdicts on {names} apply to this result too."]
    older = [board.title for board in every_board if board not in boards]
    if older:
        caveats.append(f"Only the version of a data set that was run last counts, so this leaves out {listed(older)}.")
    namesakes = grouped((board.results[0] for board in boards), lambda result: result.dataset)
    for name in (name for name, alike in namesakes.items() if len(alike) > 1):
        caveats.append(f"The data sets called {name} count as independent. If they are not, choose one with -d.")
    most = max(overall.datasets for overall in tracks.values())
    if most < _FEW_DATASETS:
        caveats.insert(0, f"With {most} data sets, a test across them can show little. See the wins, ties and losses.")
    return caveats


def _table(track: Track, overall: Overall) -> Table:
    rows = []
    for variant, place in overall.places.items():
        memory = ">" * (not place.has_all_costs) + size(place.memory_bytes) if place.memory_bytes else ""
        cells = [
            Cell(f"{place.mean_rank:.2f}", place.mark),
            Cell("{:.1f} to {:.1f}".format(*place.interval)),
            Cell(f"{place.wins}-{place.ties}-{place.losses}"),
            Cell(f"{100 * place.share_of_best:.1f}"),
            Cell(str(place.missing or "")),
            Cell(_time(place), value=place.seconds),
            Cell(memory, value=place.memory_bytes),
        ]
        rows.append(Row(variant + TRANSDUCTIVE * place.is_transductive, cells, variant))
    notes = []
    if any(place.is_transductive for place in overall.places.values()):
        notes.append(f"{TRANSDUCTIVE} Fitted with the test rows.")
    merged = [variant for variant, place in overall.places.items() if place.is_merged]
    if merged:
        notes.append(f"Costs that were measured elsewhere are left out, for {listed(merged)}.")
    if overall.unplaced:
        notes.append(f"Not ranked, for lack of any complete result: {listed(overall.unplaced)}.")
    test = "sign test, at 5%" if len(rows) == 2 else "Friedman and Nemenyi tests, at 5%"
    title = f"{_title(track)}: {overall.key} on {counted(overall.datasets, 'data set')}"
    return Table(title, _COLUMNS, rows, notes, test)


def _panel(table: Table, overall: Overall) -> RankPanel:
    """Return the top of a track's table, with the ranks that its means come from."""
    places = list(overall.places.values())
    charted = table.part([_COLUMNS.index(Column(heading)) for heading in _CHARTED_COLUMNS]).without_blank_columns()
    has_losers = not places[-1].mark
    return RankPanel(
        Table(table.title, charted.columns, charted.rows[:_CHARTED_LEARNERS]),
        [place.ranks for place in places[:_CHARTED_LEARNERS]],
        learners=len(places),
        significant_from=places[0].mean_rank + overall.critical_difference if has_losers else None,
    )


def _time(place: Place) -> str:
    if place.seconds is None:
        return ""
    return seconds(place.seconds) if place.has_all_costs else f">{precise_seconds(place.seconds)}"
