"""The verdict on one data set, in sentences."""

from collections.abc import Iterator

from xbench.report.analysis.leaderboard import Leaderboard, Standing
from xbench.report.blocks import Verdict
from xbench.report.formatting import level_phrase, listed, percent, sentence


def conclusion(board: Leaderboard) -> Iterator[Verdict]:
    """Yield the verdict that ends a data set's tables in the terminal, if there is a comparison or a caveat."""
    if len(board.leaders) > 1 or board.caveats:
        yield of(board)


def of(board: Leaderboard) -> Verdict:
    return Verdict(text(board), caveats=board.caveats)


def text(board: Leaderboard) -> str:
    """Say who leads and how surely, and who leads among the learners that can rank new rows."""
    if not board.leaders:
        return f"No learner has a figure for {board.title}."
    key, where = board.headline[-1], f"on {board.title} {level_phrase(board.focus)}"
    best, standing = next(iter(board.leaders.items()))
    who = f"{best}, which is fitted with the test rows," if board.is_transductive(best) else best
    if len(board.leaders) == 1:
        return sentence(f"{where}, only {who} has a figure: its {key} is {percent(standing.value)}")
    first = f"{where}, {who} has the best {key}, {percent(standing.value)}{_certainty(board.leaders)}"
    return f"{sentence(first)} {sentence(_for_new_rows(board, best) + _from_cold(board, best))}"


def _certainty(column: dict[str, Standing]) -> str:
    _, *others = column
    if ties := [variant for variant in others if column[variant].mark]:
        return f", but cannot be told apart from {listed(ties, most=4)}"
    runner_up = f"{others[0]} ({percent(column[others[0]].value)})"
    if any(column[variant].p_value is None for variant in others):
        return f", ahead of {runner_up}, though the lead could not be tested"
    return f", significantly ahead of {runner_up}{' and the rest' if len(others) > 1 else ''}"


def _for_new_rows(board: Leaderboard, best: str) -> str:
    for variant, standing in board.leaders.items():
        if not board.is_transductive(variant):
            which = f"also {best}" if variant == best else f"{variant} ({percent(standing.value)})"
            return f"the best learner that can rank rows it has never seen is {which}"
    return "no learner here can rank rows it has never seen"


def _from_cold(board: Leaderboard, best: str) -> str:
    column = board.columns.get((0, board.headline[-1]), {})
    leader = next(iter(column), best)
    if leader == best or best not in column or column[best].mark:
        return ""
    return f"; from a cold start {leader} leads ({percent(column[leader].value)})"
