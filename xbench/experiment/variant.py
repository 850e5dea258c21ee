"""A variant: a learner with its parameters, under the name that tables show."""

import inspect
import json
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from xbench.errors import InputError
from xbench.learner import Learner
from xbench.parameters import parameters
from xbench.protocol import Level
from xbench.registry.discovery import learner_name, registry
from xbench.specs.parse import (
    configure,
    field_name,
    learner_class,
    learners_within,
    parse_spec,
    reconfigure,
    settings_of,
    split_learners,
    unbracketed,
    user_parameters,
    wrapped_learners,
)


@dataclass(frozen=True)
class Override:
    """Settings that hold on one data set, at one level, or both."""

    dataset: str | None
    level: Level | None
    settings: Mapping[str, Any]


@dataclass(frozen=True)
class Variant:
    name: str
    learner: Learner
    pinned: frozenset[str] = frozenset()
    """The parameters that the user set, which tuning leaves alone."""
    overrides: tuple[Override, ...] = ()
    """The more specific come later."""
    typed: str | None = None
    """The spec as the user typed it, which tells apart two files' classes of one name."""
    base: Path | None = None
    """The folder of the experiment file that defines it, from which relative paths start."""
    tune: int | None = None
    """Its own number of tuning trials, in place of the run's."""

    @classmethod
    def of(cls, learner: str | Learner | type[Learner], name: str | None = None, base: Path | None = None) -> "Variant":
        """From `NAME:param=value`, a class or an instance."""
        if isinstance(learner, str):
            kind, settings = parse_spec(learner)
            instance = configure(learner_class(kind, base), settings, kind, base)
        elif isinstance(learner, type) and issubclass(learner, Learner):
            settings, instance = {}, configure(learner, {}, learner_name(learner))
        elif isinstance(learner, Learner):
            settings, instance = _changed_settings(learner), learner
        else:
            raise InputError(f"{learner!r} is not a learner; give a name, or a subclass of xbench.Learner")
        typed = learner if isinstance(learner, str) and not name else None
        name = name or format_spec(learner_name(type(instance)), settings)
        return cls(name, instance, frozenset(given_names(instance, settings)), typed=typed, base=base)

    def settings_at(self, aliases: set[str], level: Level) -> dict[str, Any]:
        """The overrides that hold at this level, on the data set that has these names."""
        settings: dict[str, Any] = {}
        for override in self.overrides:
            if override.dataset in (None, *aliases) and override.level in (None, level):
                settings |= override.settings
        return settings

    def learner_with(self, settings: Mapping[str, Any]) -> Learner:
        return reconfigure(self.learner, settings, self.name, self.base)

    def spec(self, overrides: Mapping[str, Any]) -> str | None:
        """The `-l` argument that builds it with these overrides. None if a command line cannot express it."""
        if self.typed and self.base in (None, Path()):
            return self.typed.replace(f"{Path.cwd()}{os.sep}", "")
        learner = self.learner_with(overrides)
        given = {*self.pinned, *given_names(learner, overrides), *_changed_settings(learner)}
        try:
            name = _class_spec(type(learner))
            settings = {key: _text(value) for key, value in settings_of(learner, _class_spec).items() if key in given}
            spec = format_spec(name, settings)
            return spec if parse_spec(spec) == (name, settings) else None
        except (TypeError, ValueError):
            return None

    def check_copies(self) -> None:
        """A run rebuilds the learner from its parameters, so refuse one that would then be another learner."""
        for learner in learners_within(self.learner):
            for name in _lost_attributes(learner):
                if name in parameters(type(learner)):
                    problem = f"__post_init__ changes {name} each time that it runs; keep the result under another name"
                else:
                    problem = (
                        f"{name} was set on the instance but is not a parameter, so the run would lose it; "
                        f"declare it as a typed field (`{name}: TYPE = DEFAULT`), and pass it to the constructor"
                    )
                raise InputError(f"{self.name}: {problem}")


def format_spec(name: str, settings: Mapping[str, Any]) -> str:
    """`name:a=1,b=2`, the same in whatever order the settings were typed."""
    text = ",".join(f"{key}={value}" for key, value in sorted(settings.items()))
    return f"{name}:{text}" if text else name


def given_names(learner: Learner, settings: Mapping[str, Any]) -> Iterator[str]:
    """The flat names of the parameters that these settings gave it, also those inside a wrapped learner's spec."""
    wrapped = dict(wrapped_learners(learner))
    for key, value in settings.items():
        yield field_name(type(learner), key)
        members = {key: unbracketed(value) if isinstance(value, str) else value}
        if f"{key}.0" in wrapped:
            items = split_learners(value) if isinstance(value, str) else value
            members = {f"{key}.{place}": item for place, item in enumerate(items)}
        for prefix, member in members.items():
            if prefix in wrapped:
                inner = parse_spec(member)[1] if isinstance(member, str) else _changed_settings(member)
                yield from (f"{prefix}.{name}" for name in given_names(wrapped[prefix], inner))


def relative_to_here(path: os.PathLike[str] | str) -> str:
    """A path inside the working folder is made relative, so that it also holds in a copy of that folder."""
    path, here = Path(path), Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def _changed_settings(learner: Learner) -> dict[str, Any]:
    """The settings that differ from the defaults, and the classes of wrapped learners."""
    settings, changed = settings_of(learner), {}
    for name, parameter in user_parameters(type(learner)).items():
        default = parameter.default.absolute() if isinstance(parameter.default, Path) else parameter.default
        if repr(settings[name]) not in (repr(parameter.default), repr(default)):
            changed[name] = settings[name]
    for prefix, wrapped in wrapped_learners(learner):
        changed |= {f"{prefix}.{key}": value for key, value in _changed_settings(wrapped).items()}
    return changed


def _class_spec(cls: type) -> str:
    """The plugin's name for a class, or `file.py:Class`. Raises `TypeError` for a class that has neither."""
    offered = registry().name_of("learners", cls)
    if offered:
        return offered
    module = sys.modules.get(cls.__module__)
    file = getattr(module, "__file__", None) or ""
    if not file.endswith(".py") or getattr(module, cls.__name__, None) is not cls:
        raise TypeError(f"{cls.__name__} is not defined at the top of a file")
    return f"{relative_to_here(file)}:{cls.__name__}"


def _text(value: Any) -> str:
    """A value as a command line spells it. Raises `TypeError` if it has no spelling."""
    if isinstance(value, os.PathLike):
        return relative_to_here(value)
    if isinstance(value, list | tuple) and all(isinstance(item, str) and "," not in item for item in value):
        return f"[{','.join(value)}]"
    json.dumps(value)
    return str(value)


def _lost_attributes(learner: Learner) -> Iterator[str]:
    """The attributes that a copy made from the parameters would lack, or would have another value for."""
    fields = parameters(type(learner))
    copy = replace(learner)
    for name, value in vars(learner).items():
        if name in fields:
            value = fields[name].convert(value, type(learner).__name__)
        elif _is_made_again(learner, name):
            continue
        if not hasattr(copy, name):
            yield name
        elif not _same(value, getattr(copy, name)):
            # What differs even between two copies, such as an unseeded generator, was not the user's doing.
            is_reproducible = _same(getattr(copy, name), getattr(replace(learner), name))
            if is_reproducible:
                yield name


def _is_made_again(learner: Learner, name: str) -> bool:
    """Whether the attribute is a cached property, or most likely came from a fit."""
    declared = inspect.getattr_static(type(learner), name, None)
    if name.endswith("_") or isinstance(declared, cached_property):
        return True
    return "_fitted_widths_" in vars(learner) and (declared is None or name.startswith("_"))


def _same(one: Any, other: Any) -> bool:
    if one is other:
        return True
    if isinstance(one, bool | int | float | str | os.PathLike):
        return bool(type(one) is type(other) and one == other)
    import joblib

    try:
        return bool(joblib.hash(one) == joblib.hash(other))
    except Exception:
        return False
