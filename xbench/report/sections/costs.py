"""What each learner cost, and its diagnostics."""

from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple

from xbench.report.analysis.leaderboard import Leaderboard
from xbench.report.blocks import Cell, Column, Row, Table
from xbench.report.formatting import number, seconds, size
from xbench.report.sections.accuracy import label
from xbench.results.record import Result


class Cost(NamedTuple):
    heading: str
    field: str
    written: Callable[[float], str]

    def of(self, results: Sequence[Result]) -> float | None:
        """The median over the results that have it."""
        values = [value for result in results if (value := getattr(result, self.field)) is not None]
        return median(values) if values else None


FIT = Cost("Fit", "fit_seconds", seconds)
RANK = Cost("Rank", "rank_seconds", seconds)
MEMORY = Cost("Memory", "peak_memory_bytes", size)
MODEL = Cost("Model", "model_bytes", size)
COSTS = (
    FIT,
    Cost("Fit CPU", "fit_cpu_seconds", seconds),
    RANK,
    Cost("Rank CPU", "rank_cpu_seconds", seconds),
    MEMORY,
    MODEL,
)


def cost_tables(board: Leaderboard, *, brief: bool = False) -> list[Table]:
    """One table, or none where nothing was measured. A brief one leaves out CPU times and diagnostics."""
    costs = (FIT, RANK, MEMORY, MODEL) if brief else COSTS
    rows = []
    for variant in board.variants:
        results = board.successes(variant)
        cells = [Cell("" if (value := cost.of(results)) is None else cost.written(value)) for cost in costs]
        rows.append(Row(label(board, variant), [*cells, Cell("" if brief else _diagnostics(results))], variant))
    columns = [*(Column(cost.heading) for cost in costs), Column("Diagnostics", is_text=True)]
    filled = [position for position in range(len(columns)) if any(row.cells[position].text for row in rows)]
    table = Table("Cost of one fit, and of ranking all test rows once", columns, rows, _caveats(board))
    return [table.part(filled)] if filled else []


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
