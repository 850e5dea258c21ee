"""Tidy CSV: one line for each data set, variant, level, seed and metric. Metrics are fractions."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from xbench.report.analysis.costs import COSTS
from xbench.report.analysis.leaderboard import Leaderboard
from xbench.report.analysis.published import Publication
from xbench.results.record import Result
from xbench.util.text import printable

COLUMNS = (
    *("dataset", "learner", "variant", "reveal", "seed", "metric", "value"),
    *("mean", "seed_sd", "ci_low", "ci_high", "p_vs_best", "mark"),
    *("status", "reason", "transductive", "filtered"),
    *(cost.field for cost in COSTS),
    *("fingerprint", "propensity_a", "propensity_b", "source"),
    *("caveats", "method"),
)
Line = dict[str, Any]


def of_boards(boards: Sequence[Leaderboard]) -> str:
    return _render(line for board in boards for line in _board_lines(board))


def of_publication(name: str, publication: Publication) -> str:
    return _render({"dataset": name} | line for line in _published_lines(publication))


def _board_lines(board: Leaderboard) -> Iterator[Line]:
    shared = {"dataset": board.title, "caveats": " ".join(board.caveats), "method": board.method}
    for variant in board.variants:
        for level in board.levels:
            for result in board.by_variant[variant]:
                if result.reveal == level:
                    about = {column: getattr(result, column, None) for column in COLUMNS} | shared
                    yield from (about | figures for figures in list(_figures(board, result)) or [{}])
    for line in _published_lines(board.publication) if board.publication else ():
        if (line["reveal"], line["metric"]) in board.columns:
            yield {"dataset": board.title, "fingerprint": board.results[0].fingerprint} | line


def _figures(board: Leaderboard, result: Result) -> Iterator[Line]:
    for key in board.keys if result.status == "ok" else ():
        standing = board.columns[result.reveal, key].get(result.variant)
        if standing:
            low, high = (round(bound, 6) for bound in standing.interval) if standing.interval else (None, None)
            yield {
                "metric": key,
                "value": standing.by_seed[result.seed],
                "mean": standing.value,
                "seed_sd": standing.spread,
                "ci_low": low,
                "ci_high": high,
                "p_vs_best": standing.p_value,
                "mark": standing.mark,
            }


def _published_lines(publication: Publication) -> Iterator[Line]:
    for name, figures in publication.figures.items():
        about = {"learner": name, "variant": f"{name} (published)", "status": "published"}
        for (level, key), figure in figures.items():
            yield about | {"reveal": level, "metric": key, "value": figure.value, "source": figure.source}


def _render(lines: Iterable[Line]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows({column: _as_text(value) for column, value in line.items()} for line in lines)
    return text.getvalue()


def _as_text(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. An apostrophe before it says that it is text."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
