"""From `NAME:param=value,...` to a learner or a data set source, and back to its parameters."""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from xbench.errors import InputError, unknown_name
from xbench.learner import Learner
from xbench.parameters import Configurable, Parameter, parameters
from xbench.registry.discovery import learner_name, registry
from xbench.registry.local_files import load_local_class

RUNNER_FIELDS = {"random_state": "--seeds", "n_jobs": "--threads"}
_LOCAL_CLASS = re.compile(r"(?P<name>(?P<file>[^=]+?\.py):(?P<class>\w+))(?:[:,](?P<settings>.*))?", re.DOTALL)
_NEXT_SETTING = re.compile(r",(?=\s*[\w.-]+\s*=)")  # so that a value may hold commas

C = TypeVar("C", bound=Configurable)


def parse_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """Split `NAME:a=1,b=2` or `file.py:Class:a=1` into the name and the settings, which are still text."""
    if local := _LOCAL_CLASS.fullmatch(spec):
        name, text = local["name"], local["settings"] or ""
    else:
        name, _, text = spec.partition(":")
    settings: dict[str, Any] = {}
    for setting in _NEXT_SETTING.split(text) if text.strip() else []:
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not equals:
            raise InputError(f"'{setting}' in '{spec}' is not a setting; write NAME:param=value,param=value")
        if key in settings:
            raise InputError(f"'{spec}' sets {key} twice; keep one")
        settings[key] = value
    return name.strip(), settings


def learner_class(name: str) -> type[Learner]:
    """The learner that a plugin offers under this name, or the class that `file.py:Class` names."""
    local = _LOCAL_CLASS.fullmatch(name)
    if name.endswith(".py"):
        raise InputError(f"say which class of {name} to run, as in {name}:MyLearner")
    cls = load_local_class(local["file"], local["class"]) if local else registry().get("learners", name)
    if not (isinstance(cls, type) and issubclass(cls, Learner)):
        raise InputError(f"{name} is not a learner; make it a subclass of xbench.Learner")
    return cls


def build_learner(spec: str) -> Learner:
    name, settings = parse_spec(spec)
    return configure(learner_class(name), settings, name)


def configure(cls: type[C], settings: Mapping[str, Any], name: str) -> C:
    """An instance with these settings. `learner=pdsparse` and `learner.C=1` set up a wrapped learner."""
    return _construct(cls, _arguments(cls, settings, name, {}), name)


def reconfigure(instance: C, settings: Mapping[str, Any], name: str) -> C:
    """A fresh, unfitted instance with these settings changed."""
    current = {field: getattr(instance, field) for field in parameters(type(instance))}
    return _construct(type(instance), _arguments(type(instance), settings, name, current), name)


def settings_of(instance: Configurable) -> dict[str, Any]:
    """Every parameter, defaults too, in the flat form that `configure` takes."""
    settings: dict[str, Any] = {}
    for name in user_parameters(type(instance)):
        value = getattr(instance, name)
        if isinstance(value, Learner):
            settings[name] = learner_name(type(value))
            settings |= {f"{name}.{key}": inner for key, inner in settings_of(value).items()}
        else:
            settings[name] = value
    return settings


def user_parameters(cls: type[Configurable]) -> dict[str, Parameter]:
    """The parameters of a class, except those that only the runner sets."""
    reserved = RUNNER_FIELDS if issubclass(cls, Learner) else {}
    return {name: parameter for name, parameter in parameters(cls).items() if name not in reserved}


def _construct(cls: type[C], arguments: dict[str, Any], name: str) -> C:
    try:
        return cls(**arguments)
    except InputError:
        raise
    except (ValueError, AssertionError) as error:  # from the class's own __post_init__
        raise InputError(f"{name}: {error}") from error


def learners_within(learner: Learner) -> Iterator[Learner]:
    """The learner and those that it wraps."""
    yield learner
    for name in parameters(type(learner)):
        wrapped = getattr(learner, name)
        if isinstance(wrapped, Learner):
            yield from learners_within(wrapped)


def _arguments(cls: type[C], settings: Mapping[str, Any], name: str, current: dict[str, Any]) -> dict[str, Any]:
    known = user_parameters(cls)
    arguments = dict(current)
    nested: dict[str, dict[str, Any]] = {}
    for key, value in settings.items():
        field, dot, inner = key.partition(".")
        if field not in known:
            if field in parameters(cls):
                raise InputError(f"{name}: {field} is the same for every learner; use {RUNNER_FIELDS[field]}")
            raise InputError(f"{name}: {unknown_name('parameter', field, known)}")
        if dot:
            nested.setdefault(field, {})[inner] = value
            continue
        value = known[field].convert(value, name)
        arguments[field] = build_learner(value) if known[field].wraps and isinstance(value, str) else value
    for field, inner_settings in nested.items():
        wrapped = arguments.get(field, known[field].default)
        if not isinstance(wrapped, Learner):
            raise InputError(f"{name}: {field} holds no learner, so {field}.{next(iter(inner_settings))} sets nothing")
        arguments[field] = reconfigure(wrapped, inner_settings, learner_name(type(wrapped)))
    for field, parameter in known.items():
        if field not in arguments and parameter.default is dataclasses.MISSING:
            raise InputError(f"{name} needs a value for {field}; write {name}:{field}=VALUE")
    return arguments
