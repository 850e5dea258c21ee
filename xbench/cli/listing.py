"""What `xbench list` shows, drawn from the docstrings and fields of what the plugins offer."""

import dataclasses
import inspect
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Table

from xbench.data import catalogue
from xbench.errors import InputError, unknown_name
from xbench.parameters import Configurable, Parameter, descriptions
from xbench.registry.discovery import KINDS, Plugin, learner_name, registry
from xbench.specs.parse import learner_class, user_parameters


def overview(kind: Any) -> Table:
    table = _table(kind, "")
    for name, about in _offers(kind):
        table.add_row(name, about)
    return table


def details(kind: Any, name: str) -> RenderableType:
    if kind == "plugins" or (kind == "datasets" and name not in registry().names(kind)):
        offers = dict(_offers(kind))
        if name not in offers:
            raise unknown_name(kind.removesuffix("s"), name, offers)
        return f"{name}: {offers[name]}"
    target = learner_class(name) if kind == "learners" else registry().get(kind, name)
    text = f"{name}: " + "\n\n".join(_paragraphs(target))
    if not (isinstance(target, type) and issubclass(target, Configurable) and user_parameters(target)):
        return text
    table, about = _table("parameter", "default", "tuned over", ""), descriptions(target)
    for field in user_parameters(target).values():
        table.add_row(field.name, _default(field), _space(field), about.get(field.name, ""))
    return Group(text, "", table)


def _offers(kind: Any) -> Iterator[tuple[str, str]]:
    if kind == "plugins":
        yield from ((plugin.name, _state(plugin)) for plugin in registry().plugins)
        return
    for name in registry().names(kind):
        try:
            yield name, _paragraphs(registry().get(kind, name))[0]
        except InputError as error:
            yield name, f"broken: {error}"
    if kind == "datasets":
        yield from _stored_datasets()


def _stored_datasets() -> Iterator[tuple[str, str]]:
    home = os.environ.get("XBENCH_DATA")
    local = sorted(path.name for path in Path(home).iterdir() if path.is_dir()) if home and Path(home).is_dir() else []
    yield from ((name, "In $XBENCH_DATA.") for name in local)
    for entry in (catalogue.entry(name) for name in catalogue.names() if name not in local):
        yield entry.name, f"{entry.title}, downloaded on first use."


def _state(plugin: Plugin) -> str:
    problems, offered = list(plugin.problems), []
    for kind in KINDS:
        names = [name for name, entry in registry().entries[kind].items() if entry.plugin is plugin]
        offered += [f"{len(names)} {kind.removesuffix('s') if len(names) == 1 else kind}"] if names else []
        for name in names:
            try:
                registry().get(kind, name)
            except InputError as error:
                problems.append(str(error))
    summary = f"{plugin.distribution} {plugin.version}: {', '.join(offered) or 'nothing'}"
    return "\n".join([summary, *(f"problem: {problem}" for problem in problems)])


def _paragraphs(target: Any) -> list[str]:
    cls = target if isinstance(target, type) else type(target)
    # `dataclass` gives a class with no docstring its signature as one.
    text = "" if (cls.__doc__ or "").startswith(f"{cls.__name__}(") else inspect.cleandoc(cls.__doc__ or "")
    return [" ".join(paragraph.split()) for paragraph in text.split("\n\n")]


def _default(field: Parameter) -> str:
    if field.default is dataclasses.MISSING:
        return "required"
    default: Any = field.default
    return learner_name(type(default)) if isinstance(default, Configurable) else str(default)


def _space(field: Parameter) -> str:
    if (tune := field.tune) is None:
        return ""
    if tune.choices is not None:
        return ", ".join(map(str, tune.choices))
    return f"{tune.low:g} to {tune.high:g}{', log' * tune.log}"


def _table(first: str, *others: str) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column(first, style="cyan", no_wrap=True)
    for heading in others:
        table.add_column(heading, overflow="fold")
    return table
