"""The table of what each learner cost, with its diagnostics."""

from collections.abc import Iterator, Sequence
from statistics import median

from xbench.report.analysis.costs import COSTS, MAIN_COSTS
from xbench.report.analysis.leaderboard import Leaderboard
from xbench.report.blocks import Cell, Column, Row, Table
from xbench.report.formatting import number
from xbench.report.sections.accuracy import label
from xbench.results.record import Result


def table(board: Leaderboard, *, brief: bool = False) -> Iterator[Table]:
    """Yield the table, if anything was measured. A brief one leaves out CPU times and diagnostics."""
    costs = MAIN_COSTS if brief else COSTS
    rows = []
    for variant in board.variants:
        results = board.successes(variant)
        cells = [Cell(cost.text(results)) for cost in costs]
        rows.append(Row(label(board, variant), [*cells, Cell("" if brief else _diagnostics(results))], variant))
    columns = [*(Column(cost.heading) for cost in costs), Column("Diagnostics", is_text=True)]
    filled = [position for position in range(len(columns)) if any(row.cells[position].text for row in rows)]
    if filled:
        yield Table("Cost of one fit, and of ranking all test rows once", columns, rows, _caveats(board)).part(filled)


def _diagnostics(results: Sequence[Result]) -> str:
    parts = []
    for name in dict.fromkeys(name for result in results for name in result.diagnostics if name != "note"):
        values = [result.diagnostics[name] for result in results if name in result.diagnostics]
        is_numeric = all(type(value) in (int, float) for value in values)
        parts.append(f"{name} {number(median(values) if is_numeric else values[-1])}")
    return ", ".join(parts)


def _caveats(board: Leaderboard) -> list[str]:
    timed = [result for result in board.results if result.status == "ok" and result.fit_seconds is not None]
    caveats = []
    if any(result.shared_timings for result in timed):
        caveats.append("Some jobs shared the machine, which lengthens their times.")
    if len({(result.threads, str(sorted(result.hardware.items()))) for result in timed}) > 1:
        caveats.append("The times come from different machines or thread counts, so compare them with care.")
    return caveats
