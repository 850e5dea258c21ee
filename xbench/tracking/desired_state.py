"""What MLflow should hold, worked out from the results folder alone."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import xbench
from xbench.protocol import ascending
from xbench.report.palette import looks
from xbench.results.folder import ResultsFolder
from xbench.results.record import Result, digest
from xbench.tracking import names
from xbench.tracking.curves import Curve

_COSTS = ("fit_seconds", "fit_cpu_seconds", "rank_seconds", "rank_cpu_seconds", "peak_memory_bytes", "model_bytes")
_SERIES_FIELDS = ("learner", "variant", "dataset", "fingerprint", "seed")
_RESULT_FIELDS = ("propensity_a", "propensity_b", "filtered")


@dataclass(frozen=True, kw_only=True)
class Run:
    """One MLflow run: a data set, variant and seed with all its levels, or a tuning trial."""

    name: str
    params: dict[str, str]
    metrics: dict[str, float] = field(default_factory=dict)
    by_level: list[tuple[str, int, float]] = field(default_factory=list)
    """Name, level and value: the same figures again with the level as the step, which MLflow draws as lines."""
    tags: dict[str, str] = field(default_factory=dict)
    shape: dict[str, int] | None = None
    status: str = "RUNNING"
    curve: Curve | None = None

    @cached_property
    def stamp(self) -> str:
        curve = self.curve and (self.curve.origin, self.curve.size)
        return digest(self.name, self.params, self.metrics, self.tags, self.status, curve)


@dataclass(frozen=True)
class Contents:
    results: list[Result]
    series: dict[str, Run]
    trials: dict[str, Run]

    @classmethod
    def of(cls, folder: Path) -> Self:
        results = ResultsFolder(folder).results()
        grouped: dict[str, dict[Any, Result]] = defaultdict(dict)
        for result in results:
            grouped[result.series_id][result.reveal] = result
        curves = {path.stem: curve for path in folder.glob("curves/*.jsonl") if (curve := Curve.open(path))}
        series = {name: _fitting(curve) for name, curve in curves.items()}
        palette = looks(result.variant for result in results)
        for name, levels in grouped.items():
            ordered = [levels[level] for level in ascending(levels)]
            series[name] = _series(ordered, curves.get(name), folder, palette[ordered[0].variant].colour)
        return cls(results, series, dict(_trials(folder)))

    @cached_property
    def report_stamp(self) -> str:
        """Changes when the results do, but not when a run merely asks for them again."""
        records = [(each.dataset, each.variant, each.key, each.status, each.fit_seconds) for each in self.results]
        scores = [each.metrics for each in self.results]
        return digest(xbench.__version__, sorted(map(digest, records, scores)))


def _fitting(curve: Curve) -> Run:
    """A series that has no result yet."""
    return Run(name=_run_name(curve.header), params=_params(curve.header), curve=curve)


def _series(results: Sequence[Result], curve: Curve | None, folder: Path, colour: str) -> Run:
    newest = max(results, key=lambda result: result.recorded_at)
    identity = {name: getattr(newest, name) for name in _SERIES_FIELDS + _RESULT_FIELDS}
    metrics: dict[str, float] = {}
    by_level = []
    tags = {"rankings": str(folder / "rankings"), "transductive": newest.transductive, "threads": newest.threads}
    for result in results:
        figures = _finite(result.metrics | {f"cost/{name}": getattr(result, name) for name in _COSTS})
        diagnostics = _finite({f"diagnostics/{name}": value for name, value in result.diagnostics.items()})
        metrics |= {names.at_level(result.reveal, name): value for name, value in (figures | diagnostics).items()}
        if result.reveal != "given":
            by_level += [(names.key(name), result.reveal, value) for name, value in figures.items()]
        outcome = f"rankings/{result.key}.npz" if result.status == "ok" else f"{result.status}: {result.reason}"
        tags[names.at_level(result.reveal, "ranking")] = outcome
    worst = max(results, key=lambda result: (result.status not in ("ok", "skipped"), result.status != "ok"))
    tags |= {"status": worst.status, "reason": worst.reason or "", "mlflow.runColor": colour}
    return Run(
        name=_run_name(identity),
        params=_params(identity) | _settings(results, identity),
        metrics=metrics,
        by_level=by_level,
        tags={name: names.text(value) for name, value in tags.items()},
        shape=newest.shape,
        status="FINISHED" if worst.status in ("ok", "skipped") else "FAILED",
        curve=curve,
    )


def _settings(results: Sequence[Result], taken: Mapping[str, Any]) -> dict[str, str]:
    """The learner's parameters: once where all levels agree, and otherwise for each level."""
    settings = {}
    for result in results:
        for name, value in result.params.items():
            shared = all(name in other.params and other.params[name] == value for other in results)
            free = _free(name, taken)
            settings[names.key(free) if shared else names.at_level(result.reveal, free)] = names.text(value)
    return settings


def _trials(folder: Path) -> Iterator[tuple[str, Run]]:
    for path in folder.glob("trials/*/*.json"):
        try:
            yield f"{path.parent.name}/{path.stem}", _trial(json.loads(path.read_bytes()))
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            continue  # the tuner makes a damaged trial again


def _trial(trial: Mapping[str, Any]) -> Run:
    identity = {name: trial[name] for name in (*_SERIES_FIELDS, "board", "levels")} | {"trial": trial["number"]}
    settings = {_free(name, identity): value for name, value in trial["settings"].items()}
    return Run(
        name=names.text(f"{trial['variant']}, trial {trial['number']}", 240),
        params=_params(identity | settings),
        metrics=_finite({f"validation/{names.key(trial['metric'])}": trial["value"]}),
        tags={"status": names.text(trial["status"]), "reason": names.text(trial["reason"] or "")},
        status="FINISHED" if trial["status"] in ("ok", "skipped") else "FAILED",
    )


def _run_name(identity: Mapping[str, Any]) -> str:
    seed = f", seed {identity['seed']}" if identity["seed"] else ""
    return names.text(f"{identity['variant']} on {identity['dataset']}{seed}", 240)


def _free(name: str, taken: Mapping[str, Any]) -> str:
    """A wrapper's parameter `learner` must not hide which learner ran."""
    return f"param.{name}" if name in taken else name


def _params(values: Mapping[str, Any]) -> dict[str, str]:
    return {names.key(name): names.text(value) for name, value in values.items()}


def _finite(values: Mapping[str, Any]) -> dict[str, float]:
    numbers = {name: float(value) for name, value in values.items() if isinstance(value, int | float)}
    return {name: value for name, value in numbers.items() if math.isfinite(value)}
