"""What to run: data sets, variants of learners, and the settings that they share."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from xbench.data import load_dataset
from xbench.data.options import check_options, flag
from xbench.dataset import Dataset
from xbench.errors import InputError
from xbench.experiment.settings import Settings
from xbench.experiment.suites import Suite, find_suite
from xbench.experiment.variant import Variant, relative_to_here
from xbench.specs.parse import configure
from xbench.storage.atomic import expand_home

DEFAULT_DATASET = "python-calls"
DEFAULT_LEARNERS = ("swiftxml", "pfastrexml", "pdsparse", "sleec-lite", "wrmf", "warmtree", "popularity")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Data:
    """A data set as the user gave it, and how to read it."""

    source: Any
    """A name, a path, a `Dataset` or a DataFrame."""
    options: Mapping[str, Any] = field(default_factory=dict)
    suite: Suite | None = None
    """The suite that says what the name stands for."""

    def load(self) -> Dataset:
        return self.suite.load(self.source) if self.suite else load_dataset(self.source, **self.options)

    @property
    def aliases(self) -> set[str]:
        """What an experiment file may call it."""
        if not isinstance(self.source, str | os.PathLike):
            return {self.source.name} if isinstance(self.source, Dataset) else set()
        text = str(self.source)
        name = Path(text).name
        return {text, str(expand_home(text).resolve()), text.partition(":")[0], name, name.partition(".")[0]}

    @property
    def origin(self) -> dict[str, Any]:
        """The fields of a `Result` that say how to load it again."""
        if not isinstance(self.source, str | os.PathLike):
            return {"source": None, "read_options": {}}
        options = {name: _as_recorded(value) for name, value in check_options(self.options).items()}
        return {"source": _as_recorded(self.source), "read_options": options}


@dataclass(frozen=True)
class Experiment:
    datasets: tuple[Data, ...]
    variants: tuple[Variant, ...]
    settings: Settings
    suite: str | None = None
    """The name and version of the suite whose rules it keeps."""

    @classmethod
    def of(cls, datasets: Iterable[Data], variants: Iterable[Variant], settings: Mapping[str, Any]) -> "Experiment":
        """Check an experiment, and fill in the default data set and learners where it names none."""
        datasets = list(datasets)
        named = _distinct(list(variants) or [Variant.of(name) for name in DEFAULT_LEARNERS])
        if not settings.get("suite"):
            return cls(tuple(datasets or [Data(DEFAULT_DATASET)]), named, _checked(settings))
        suite = find_suite(str(settings["suite"]))
        checked = _checked({**suite.settings, **settings})
        return cls(_suite_data(suite, datasets), named, checked, suite.id if _keeps_rules(suite, checked) else None)


def _checked(settings: Mapping[str, Any]) -> Settings:
    return configure(Settings, settings, "the experiment")


def _distinct(variants: list[Variant]) -> tuple[Variant, ...]:
    """Drop repeats, and tell apart two files' classes of one name."""
    by_name: dict[str, Variant] = {}
    classes = Counter(name for name, _ in {(each.name, id(type(each.learner))) for each in variants})
    for variant in variants:
        variant.check_copies()
        if classes[variant.name] > 1 and variant.typed:
            variant = replace(variant, name=variant.typed)
        namesake = by_name.setdefault(variant.name, variant).learner
        if type(namesake) is not type(variant.learner) or repr(namesake) != repr(variant.learner):
            raise InputError(f"two different learners are both called '{variant.name}'; rename one")
    return tuple(by_name.values())


def _suite_data(suite: Suite, chosen: list[Data]) -> tuple[Data, ...]:
    for data in chosen:
        if not isinstance(data.source, str | os.PathLike):
            raise InputError(f"the suite {suite.id} has its own data sets; choose among them by name")
        if data.options:
            option = flag(next(iter(data.options)))
            raise InputError(f"the suite {suite.id} fixes how its data is read; leave out {option} or --suite")
    return tuple(Data(name, suite=suite) for name in suite.select([str(data.source) for data in chosen]))


def _keeps_rules(suite: Suite, settings: Settings) -> bool:
    """A run may take fewer of the suite's levels, seeds and threads, and other metrics, but not other limits."""
    rules = _checked(suite.settings)
    changed = [name for name in ("timeout", "memory") if getattr(settings, name) != getattr(rules, name)]
    changed = [name for name in changed if name in suite.settings]
    changed += ["threads"] if suite.threads and (settings.threads or 0) > suite.threads else []
    changed += ["reveal"] if not set(settings.levels) <= set(rules.levels) else []
    changed += ["seeds"] if not set(settings.seeds) <= set(rules.seeds) else []
    changed += ["folds"] if settings.folds else []
    if changed:
        flags = " and ".join(map(flag, changed))
        logger.warning("with your %s, these results are not marked as results of the suite %s", flags, suite.id)
    return not changed


def _as_recorded(value: Any) -> Any:
    """The value as JSON."""
    if isinstance(value, os.PathLike):
        return relative_to_here(value)
    return list(value) if isinstance(value, tuple) else value
