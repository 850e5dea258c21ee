"""What to run: data sets, variants of learners, and the settings that they share."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Ge, Gt, Le, Lt, MinLen
from pydantic import BeforeValidator, FailFast

from xbench.data.options import check_options
from xbench.dataset import Dataset
from xbench.errors import InputError
from xbench.learner import Learner
from xbench.parameters import Configurable
from xbench.protocol import DEFAULT_DEPTH, Level, ascending, parse_level
from xbench.registry.discovery import learner_name
from xbench.scoring import DEFAULT_KS, DEFAULT_METRICS, MAX_DEPTH, deepest, metric_keys, parse_metric
from xbench.specs.parse import configure, learner_class, parse_spec, reconfigure, settings_of, user_parameters
from xbench.storage.atomic import expand_home

DEFAULT_DATASET = "python-calls"
DEFAULT_LEARNERS = ("swiftxml", "pfastrexml", "pdsparse", "sleec-lite", "wrmf", "warmtree", "popularity")
_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*([kmgt]?)(?:i?b)?")


@dataclass(frozen=True)
class Data:
    """A data set as the user named it, and how to read it."""

    source: str | Path | Dataset
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def aliases(self) -> set[str]:
        """What an experiment file may call it."""
        if isinstance(self.source, Dataset):
            return {self.source.name}
        text = str(self.source)
        name = Path(text).name
        return {text, str(expand_home(text).resolve()), text.partition(":")[0], name, name.partition(".")[0]}

    @property
    def origin(self) -> dict[str, Any]:
        """The fields of a `Result` that say how to load it again."""
        if isinstance(self.source, Dataset):
            return {"source": None, "read_options": {}}
        options = {name: _as_recorded(value) for name, value in check_options(self.options).items()}
        return {"source": _as_recorded(self.source), "read_options": options}


def _as_recorded(value: Any) -> Any:
    """A JSON value. A path within the working folder is made relative, so that it holds in a copy of that folder."""
    if isinstance(value, os.PathLike):
        path, here = Path(value), Path.cwd()
        return str(path.relative_to(here) if path.is_relative_to(here) else path)
    return list(value) if isinstance(value, tuple) else value


@dataclass(frozen=True)
class Override:
    """Settings that hold on one data set, at one level, or both."""

    dataset: str | None
    level: Level | None
    settings: Mapping[str, Any]


@dataclass(frozen=True)
class Variant:
    """A learner with its parameters, under the name that tables show."""

    name: str
    learner: Learner
    pinned: frozenset[str] = frozenset()
    """The parameters that the user set, which tuning leaves alone."""
    overrides: tuple[Override, ...] = ()
    """The more specific come later."""
    spec: str | None = None
    """As the user typed it, which tells apart two files' classes of one name."""

    @classmethod
    def of(cls, learner: str | Learner | type[Learner], name: str | None = None) -> "Variant":
        """From `NAME:param=value`, a class or an instance."""
        if isinstance(learner, str):
            kind, settings = parse_spec(learner)
            instance = configure(learner_class(kind), settings, kind)
        elif isinstance(learner, type) and issubclass(learner, Learner):
            settings, instance = {}, configure(learner, {}, learner_name(learner))
        elif isinstance(learner, Learner):
            settings, instance = _changed_settings(learner), learner
        else:
            raise InputError(f"{learner!r} is not a learner; give a name, or a subclass of xbench.Learner")
        spec = learner if isinstance(learner, str) and not name else None
        return cls(
            name or format_spec(learner_name(type(instance)), settings), instance, frozenset(settings), spec=spec
        )

    def settings_at(self, data: Data, level: Level) -> dict[str, Any]:
        settings: dict[str, Any] = {}
        for override in self.overrides:
            if override.dataset in (None, *data.aliases) and override.level in (None, level):
                settings |= override.settings
        return settings

    def at(self, data: Data, level: Level, tuned: Mapping[str, Any]) -> Learner:
        return reconfigure(self.learner, {**tuned, **self.settings_at(data, level)}, self.name)


def format_spec(name: str, settings: Mapping[str, Any]) -> str:
    """`name:a=1,b=2`, the same in whatever order the settings were typed."""
    text = ",".join(f"{key}={value}" for key, value in sorted(settings.items()))
    return f"{name}:{text}" if text else name


def _changed_settings(learner: Learner) -> dict[str, Any]:
    defaults = {name: parameter.default for name, parameter in user_parameters(type(learner)).items()}
    changed: dict[str, Any] = {}
    for name, value in settings_of(learner).items():
        if "." in name:
            continue
        wrapped = getattr(learner, name)
        if isinstance(wrapped, Learner):
            changed |= {name: value} | {f"{name}.{key}": inner for key, inner in _changed_settings(wrapped).items()}
        elif repr(value) != repr(defaults[name]):
            changed[name] = value
    return changed


def _listed(value: Any) -> list[Any]:
    """A list, from a list, one value, or text with commas."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return list(value) if isinstance(value, Iterable) else [value]


def _bytes(size: Any) -> Any:
    if not isinstance(size, str):
        return size
    match = _SIZE.fullmatch(size.strip().lower())
    if not match:
        raise ValueError("be a size such as 500M or 16G")
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))


_Listed = BeforeValidator(_listed)


class Settings(Configurable):
    """All of an experiment but its data sets and learners. Each is a flag, a key of the file and an argument."""

    reveal: Annotated[tuple[Any, ...], MinLen(1), _Listed] = (0, 20, 40, 60, 80)
    metrics: Annotated[tuple[str, ...], MinLen(1), _Listed] = DEFAULT_METRICS
    k: Annotated[tuple[Annotated[int, Ge(1), Le(MAX_DEPTH)], ...], FailFast(), MinLen(1), _Listed] = DEFAULT_KS
    seeds: Annotated[tuple[Annotated[int, Ge(0), Lt(2**32)], ...], FailFast(), MinLen(1), _Listed] = (0,)
    depth: Annotated[int, Ge(1), Le(MAX_DEPTH)] = DEFAULT_DEPTH
    out: Path = Path("xbench-results")
    threads: Annotated[int, Ge(1), Le(4096)] | None = None
    jobs: Annotated[int, Ge(1), Le(1024)] = 1
    timeout: Annotated[float, Gt(0)] | None = None
    memory: Annotated[int | None, BeforeValidator(_bytes)] = None
    force: bool = False
    keep_models: bool = False
    tune: Annotated[int, Ge(0)] = 0
    tune_metric: str = "PSP@5"
    scheduler: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.levels = ascending(map(parse_level, self.reveal))
        self.keys = metric_keys(self.metrics, self.k)
        self.names_metrics = (self.metrics, self.k) != (DEFAULT_METRICS, DEFAULT_KS)
        self.seeds = tuple(dict.fromkeys(self.seeds))
        self.depth = max(self.depth, deepest(self.keys), parse_metric(self.tune_metric)[1] if self.tune else 1)
        if self.memory is not None and self.memory < 2**20:
            raise InputError(f"a memory limit of {self.memory} bytes is too small; give a unit, as in 500M or 16G")


@dataclass(frozen=True)
class Experiment:
    datasets: tuple[Data, ...]
    variants: tuple[Variant, ...]
    settings: Settings

    @classmethod
    def of(cls, datasets: Iterable[Data], variants: Iterable[Variant], settings: Mapping[str, Any]) -> "Experiment":
        """Check an experiment, and fill in the default data set and learners where it names none."""
        checked = configure(Settings, settings, "the experiment")
        by_name: dict[str, Variant] = {}
        variants = list(variants) or list(map(Variant.of, DEFAULT_LEARNERS))
        classes = Counter(name for name, _ in {(each.name, id(type(each.learner))) for each in variants})
        for variant in variants:
            if classes[variant.name] > 1 and variant.spec:
                variant = replace(variant, name=variant.spec)
            namesake = by_name.setdefault(variant.name, variant).learner
            if type(namesake) is not type(variant.learner) or repr(namesake) != repr(variant.learner):
                raise InputError(f"two different learners are both called '{variant.name}'; rename one")
        return cls(tuple(datasets) or (Data(DEFAULT_DATASET),), tuple(by_name.values()), checked)
