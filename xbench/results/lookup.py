"""Finding the stored result that a person means, and building its learner again."""

from pathlib import Path

from xbench.dataset import Dataset
from xbench.errors import InputError, unknown_name
from xbench.learner import Learner
from xbench.parameters import parameters
from xbench.protocol import Level, ascending
from xbench.registry.discovery import learner_name, registry
from xbench.results.folder import ResultsFolder
from xbench.results.record import Result, digest
from xbench.specs.parse import configure, learner_class, parse_spec


def recall_learner(
    folder: Path, dataset: Dataset, spec: str | None, variant: str | None, level: Level | None, seed: int
) -> tuple[Learner, Result]:
    """An unfitted learner with a result's parameters, and that result. Settings in `spec` override the stored."""
    name, overrides = parse_spec(spec) if spec else (None, {})
    kind = learner_class(name) if name else None
    found = [each for each in ResultsFolder(folder).results() if each.status == "ok"]
    if not (found := [each for each in found if each.fingerprint == dataset.fingerprint]):
        raise InputError(f"{folder} has no result for {dataset.name} as read now; use the run's data and its flags")
    if variant is not None:
        variants = {each.variant for each in found}
        if not (found := [each for each in found if each.variant == variant]):
            raise unknown_name("variant", variant, variants)
    if kind and not (found := [each for each in found if each.learner.rpartition(":")[2] == learner_name(kind)]):
        raise InputError(f"{folder} has no such result of {name} on {dataset.name}; see `xbench report {folder}`")
    result = _only(found, level, seed, folder)
    kind = kind or _installed(result.learner)
    _check_wrapped(kind, {key: value for key, value in result.params.items() if key not in overrides})
    return configure(kind, result.params | overrides, result.learner), result


def _only(found: list[Result], level: Level | None, seed: int, folder: Path) -> Result:
    """Tuned results come before the others. Levels and seeds need naming only where their parameters differ."""
    found = [each for each in found if each.tuning] or found
    if len(variants := sorted({each.variant for each in found})) > 1:
        raise InputError(f"{folder} has results for {', '.join(variants)}; choose one with --variant")
    levels = ", ".join(map(str, ascending(each.reveal for each in found)))
    if not (found := [each for each in found if level in (None, each.reveal)]):
        raise InputError(f"{folder} has no result of {variants[0]} at level {level}; its levels are {levels}")
    found = [each for each in found if each.seed == seed] or found
    if len({digest(each.params) for each in found}) > 1:
        if len({each.reveal for each in found}) > 1:
            raise InputError(f"{variants[0]} has other parameters at each of the levels {levels}; choose with --reveal")
        raise InputError(f"{variants[0]} has other parameters for each seed; choose with --seed")
    return found[0]


def _installed(name: str) -> type[Learner]:
    """A results folder never chooses a file to import."""
    if name not in registry().names("learners"):
        raise InputError(f"no installed plugin offers the learner '{name}'; name its class with -l FILE.py:CLASS")
    return registry().get("learners", name)


def _check_wrapped(kind: type[Learner], stored: dict[str, object], prefix: str = "") -> None:
    for name, parameter in parameters(kind).items():
        if parameter.type is Learner and prefix + name in stored:
            _check_wrapped(_installed(str(stored[prefix + name])), stored, f"{prefix}{name}.")
