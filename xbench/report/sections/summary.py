"""The sentences around the tables: the verdict, the data set, the learners' notes, and what went wrong."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from xbench.protocol import Level, ascending
from xbench.report.analysis.leaderboard import Leaderboard, Standing, grouped
from xbench.report.analysis.metric_keys import k_of
from xbench.report.formatting import counted, level_name, level_phrase, listed, percent, sentence
from xbench.results.record import Result

_WENT = {"skipped": "was skipped", "failed": "failed", "timeout": "timed out", "out-of-memory": "ran out of memory"}


def verdict(board: Leaderboard) -> str:
    """Who leads and how surely, and who leads among the learners that can rank rows they have never seen."""
    if not board.leaders:
        return f"No learner has a figure for {board.title}."
    key, where = board.headline[-1], f"on {board.title} {level_phrase(board.focus)}"
    best, standing = next(iter(board.leaders.items()))
    who = f"{best}, which is fitted with the test rows," if board.is_transductive(best) else best
    if len(board.leaders) == 1:
        return sentence(f"{where}, only {who} has a figure: its {key} is {percent(standing.value)}")
    first = f"{where}, {who} has the best {key}, {percent(standing.value)}{_certainty(board.leaders)}"
    return f"{sentence(first)} {sentence(_for_new_rows(board, best) + _from_cold(board, best))}"


def description(board: Leaderboard) -> str:
    result = board.results[0]
    shape = result.shape
    return (
        f"{shape['train_rows']:,} training and {counted(shape['test_rows'], 'test row')}, "
        f"{counted(shape['features'], 'feature')}, {counted(shape['labels'], 'label')}; "
        f"{'filter applied' if result.filtered else 'no filter'}"
    )


def notes(board: Leaderboard) -> list[str]:
    """What a reader must know to take each learner's figures rightly."""
    return [note for variant in board.variants for note in _notes_on(board, variant)]


def problems(board: Leaderboard, log_folder: Path = Path()) -> list[str]:
    """Each skip and failure, with its reason and its log."""
    found = []
    for variant in board.variants:
        unsuccessful = [result for result in board.by_variant[variant] if result.status != "ok"]
        for results in grouped(unsuccessful, lambda result: (result.status, result.reason)).values():
            first = results[0]
            reason = " ".join((first.reason or "no reason was recorded").split()).removesuffix(".")
            log = f" Log: {log_folder / first.log}" if first.log and first.status != "skipped" else ""
            went = _WENT.get(first.status, first.status)
            found.append(f"{variant} {went}{_where(results, board.by_variant[variant])}: {reason}.{log}")
    return found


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


def _notes_on(board: Leaderboard, variant: str) -> Iterator[str]:
    results = board.successes(variant)

    def each_kind(describe: Callable[[Result], str]) -> Iterator[str]:
        for text, alike in grouped(results, describe).items():
            if text:
                yield f"{variant}{_where(alike, results)}: {text.removesuffix('.')}."

    yield from each_kind(lambda result: str(result.diagnostics.get("note") or ""))
    yield from each_kind(_tuning)
    yield from each_kind(lambda result: _shallowness(result, board.keys))
    untuned = [result for result in results if not result.tuning]
    if any(map(_unequal_parameters, grouped(untuned, lambda result: result.reveal).values())):
        yield f"{variant}: its parameters differ between seeds; run it again with all of them."
    elif names := _unequal_parameters(untuned):
        yield f"{variant}: its parameters differ by level ({listed(names)})."


def _unequal_parameters(results: Sequence[Result]) -> list[str]:
    names = dict.fromkeys(name for result in results for name in result.params)
    return [name for name in names if any(each.params.get(name) != results[0].params.get(name) for each in results)]


def _tuning(result: Result) -> str:
    if not result.tuning:
        return ""
    return f"tuned for {result.tuning.get('metric')} in {result.tuning.get('trials')} trials on validation rows"


def _shallowness(result: Result, keys: Sequence[str]) -> str:
    too_deep = [k_of(key) for key in keys if k_of(key) > result.depth and key not in result.metrics]
    if not too_deep:
        return ""
    return f"only the top {result.depth} labels were stored; run it again with --depth {max(too_deep)}"


def _where(some: Sequence[Result], every: Sequence[Result]) -> str:
    """As in " at 0% and 20%" or " with seed 1". Empty where `some` covers every level and seed."""
    levels: list[Level] = ascending(result.reveal for result in some)
    seeds = sorted({result.seed for result in some})
    where = ""
    if len(levels) < len({result.reveal for result in every}):
        where += f" at {listed(map(level_name, levels))}"
    if len(seeds) < len({result.seed for result in every}):
        where += f" with seed{'s' * (len(seeds) > 1)} {listed(map(str, seeds))}"
    return where
