"""The overall result of a report on several data sets: a verdict, and a table for each track."""

from collections.abc import Iterator, Mapping, Sequence

from xbench.report.analysis.leaderboard import Leaderboard
from xbench.report.analysis.overall import Overall, Place, Track, overall_results
from xbench.report.blocks import TRANSDUCTIVE, Block, Cell, Column, Paragraph, Row, Table, Verdict
from xbench.report.formatting import counted, listed, p_statement, precise_seconds, seconds, size

_MAX_CAVEATS = 4
_FEW_DATASETS = 5
_COLUMNS = [*map(Column, ("Mean rank", "Interval", "W-T-L", "% of best", "Missing", "Time", "Memory"))]
_RULES = (
    "A learner is ranked on each data set, by its mean rank over that data set's levels. A failed, skipped or missing "
    "result comes last, loses to every other learner and scores 0% of the best, so it never improves a learner's "
    "place; Missing counts such data sets. Learners whose intervals overlap cannot be told apart. W-T-L counts wins, "
    "ties and losses in pairings with each other learner on each data set and level, where a tie is a difference "
    "that is not significant. Time is for one fit and one ranking on every data set; > marks a cost that lacks some."
)


def result(boards: Sequence[Leaderboard]) -> Iterator[Block]:
    """Yield the overall result, or nothing unless two learners can be compared on two data sets."""
    tracks = overall_results(boards)
    if not tracks:
        return
    key = next(iter(tracks.values())).key
    titles = {track: _title(track, any(each.is_tuned for each in tracks)) for track in tracks}
    answers = {titles[track]: _answer(overall) for track, overall in tracks.items()}
    yield Verdict(f"Overall result, by mean rank in {key}.", answers, _caveats(boards, tracks))
    for track, overall in tracks.items():
        yield _table(titles[track], overall)
    yield Paragraph(_RULES, is_aside=True)


def _title(track: Track, with_tuning: bool) -> str:
    start = "Warm start" if track.is_warm else "Cold start"
    return f"{start}, {'tuned' if track.is_tuned else 'not tuned'}" if with_tuning else start


def _answer(overall: Overall) -> str:
    """Say who is best, how surely, and at what cost."""
    places = overall.places
    best, *others = places
    equals = [variant for variant in others if places[variant].mark == "best"]
    ties = [variant for variant in others if places[variant].mark]
    leads = f"shares first place with {listed(equals, most=3)}" if equals else "leads"
    text = f"{best} {leads} (mean rank {places[best].mean_rank:.2f} on {overall.datasets} data sets)"
    if ties == others:
        text += ", but not significantly"
    elif ties:
        text += f", but cannot be told apart from {listed(ties, most=4)}"
    else:
        text += ", significantly"
    text += f" ({overall.test}, {p_statement(overall.p_value)})."
    first = places[best]
    text += f" It wins {first.wins}, ties {first.ties} and loses {first.losses} of its pairings"
    text += "." if first.seconds is None else f", and takes {_time(first)} in all."
    if first.is_transductive:
        inductive = next((variant for variant in others if not places[variant].is_transductive), None)
        text += " It is fitted with the test rows" + (f"; for new rows, {inductive} is best." if inductive else ".")
    return text


def _caveats(boards: Sequence[Leaderboard], tracks: Mapping[Track, Overall]) -> list[str]:
    caveats = [f"On {board.title}: {caveat}" for board in boards for caveat in board.caveats]
    if len(caveats) > _MAX_CAVEATS:
        names = listed(board.title for board in boards if board.caveats)
        caveats = [f"The cautions beside the verdicts on {names} apply to this result too."]
    most = max(overall.datasets for overall in tracks.values())
    if most < _FEW_DATASETS:
        caveats.insert(0, f"With {most} data sets, a test across them can show little. See the wins, ties and losses.")
    return caveats


def _table(title: str, overall: Overall) -> Table:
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
    notes = [f"{TRANSDUCTIVE} Fitted with the test rows."] * any(
        each.is_transductive for each in overall.places.values()
    )
    if overall.unplaced:
        notes.append(f"Not ranked, for lack of any complete result: {listed(overall.unplaced)}.")
    test = "sign test, at 5%" if len(rows) == 2 else "Friedman and Nemenyi tests, at 5%"
    title = f"{title}: {overall.key} on {counted(overall.datasets, 'data set')}"
    return Table(title, _COLUMNS, rows, notes, test).without_blank_columns()


def _time(place: Place) -> str:
    if place.seconds is None:
        return ""
    return seconds(place.seconds) if place.has_all_costs else f">{precise_seconds(place.seconds)}"
