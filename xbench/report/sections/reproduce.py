"""The command, versions and hardware that a reader needs to repeat a report."""

import json
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from xbench.data.options import SEPARATOR_NAMES, SEPARATOR_OPTIONS, flag
from xbench.protocol import Level
from xbench.registry.discovery import registry
from xbench.report.analysis.leaderboard import Leaderboard
from xbench.report.analysis.metric_keys import families, k_of, recorded_keys
from xbench.report.blocks import Block, Bullets, Command, Heading
from xbench.report.formatting import listed, size
from xbench.results.record import Result
from xbench.util.text import printable


def how_to_repeat(board: Leaderboard) -> Iterator[Block]:
    """Yield the command that repeats a leaderboard, and what else it depends on."""
    results, installed = board.results, registry().names("learners")
    unnamed = "" if _latest_named(board).source else ". It came from Python, so pass its files to -d"
    facts = {
        "Data": f"fingerprint {results[0].fingerprint}{unnamed}",
        "Versions": _distinct(result.versions for result in results),
        "Hardware": _distinct(result.hardware for result in results),
        "Tuned, so the command has the settings found for one seed": _variants(r for r in results if r.tuning),
        "Not installed here, so these need their plugin, file or predictions": _variants(
            result for result in results if result.learner not in installed
        ),
    }
    yield Heading("To repeat it")
    yield Command(command(board))
    yield Bullets([f"{name}: {fact}." for name, fact in facts.items() if fact])


def command(board: Leaderboard) -> str:
    """Return a command for each group of levels. It spells out every parameter, in case the defaults change."""
    levels_by_specs: dict[tuple[str, ...], list[Level]] = {}
    for level in board.levels:
        specs = dict.fromkeys(_spec(board.by_variant[variant], level) for variant in board.variants)
        levels_by_specs.setdefault(tuple(specs), []).append(level)
    return "\n".join(_run(board, levels, specs) for specs, levels in levels_by_specs.items())


def _run(board: Leaderboard, levels: Sequence[Level], specs: Sequence[str]) -> str:
    data, keys = _latest_named(board), recorded_keys(board.results)
    reading = data.read_options | {"propensity_a": data.propensity_a, "propensity_b": data.propensity_b}
    options = {
        "--reveal": _commas(levels),
        "--seeds": _commas(sorted({result.seed for result in board.results})),
        "--metrics": _commas(families(keys)),
        "-k": _commas(sorted({k_of(key) for key in keys})),
        "--depth": max(result.depth for result in board.results) or "",
        "--threads": max(result.threads or 0 for result in board.results) or "",
    }
    lines = [
        _quoted(["xbench", "run", "-d", data.source or data.dataset, *_reading_flags(reading)]),
        _flags(options),
        *(_flags({"-l": spec}) for spec in specs),
    ]
    return " \\\n  ".join(lines)


def _latest_named(board: Leaderboard) -> Result:
    """A data set may have been read from several paths. The latest is the most likely to still exist."""
    return max(board.results, key=lambda result: (result.source is not None, result.recorded_at))


def _reading_flags(options: Mapping[str, Any]) -> Iterator[Any]:
    for name, value in options.items():
        if isinstance(value, bool):
            yield flag(name if value else f"no_{name}")
            continue
        for each in value if isinstance(value, list) else [value]:
            yield from (flag(name), SEPARATOR_NAMES.get(each, each) if name in SEPARATOR_OPTIONS else each)


def _spec(results: Sequence[Result], level: Level) -> str:
    """Return a variant's `-l` argument at this level, or at another level if none was recorded here."""
    result = max(results, key=lambda each: (bool(each.params), each.reveal == level, each.status == "ok"))
    settings = (
        f"{name}={value if isinstance(value, str) else json.dumps(value)}" for name, value in result.params.items()
    )
    return f"{result.learner}:{_commas(settings)}".removesuffix(":")


def _flags(options: Mapping[str, Any]) -> str:
    return _quoted(word for option in options.items() if option[1] != "" for word in option)


def _quoted(words: Iterable[Any]) -> str:
    return shlex.join(printable(str(word)) for word in words)


def _variants(results: Iterable[Result]) -> str:
    return listed(dict.fromkeys(result.variant for result in results))


def _commas(values: Iterable[Any]) -> str:
    return ",".join(map(str, values))


def _distinct(records: Iterable[Mapping[str, Any]]) -> str:
    """List each name with the values that it takes, as in "numpy 2.3 or 2.4, scipy 1.17"."""
    values: dict[str, dict[str, None]] = {}
    for name, value in (item for record in records for item in record.items()):
        is_size = name.endswith("_bytes") and isinstance(value, int)
        values.setdefault(name.removesuffix("_bytes"), {})[size(value) if is_size else str(value)] = None
    return ", ".join(f"{name} {' or '.join(each)}" for name, each in values.items())
