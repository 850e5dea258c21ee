"""Finds the modules of a user's own that a learner imports, at any remove."""

import ast
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.machinery import PathFinder
from importlib.metadata import entry_points
from pathlib import Path


def local_sources(modules: Iterable[str]) -> dict[str, tuple[str, bytes]]:
    """The path and the text of those modules that are local, and of the local ones that they import."""
    sources: dict[str, tuple[str, bytes]] = {}
    names = sorted(modules)
    for name in names:
        found = []
        if "." in name:
            found.append(name.rpartition(".")[0])
        if (file := _source_file(name)) and not is_installed(name):
            sources[name] = (str(file), file.read_bytes())
            found += _imports(sources[name][1], name if file.name == "__init__.py" else name.rpartition(".")[0])
        names += [each for each in dict.fromkeys(found) if each not in names]
    return sources


def is_installed(module: str) -> bool:
    """Whether the module belongs to a library or to a plugin's package, even an editable one."""
    if module.partition(".")[0] in _plugin_packages():
        return True
    file = _source_file(module)
    return file is not None and any(file.is_relative_to(folder) for folder in _library_folders())


def _source_file(name: str) -> Path | None:
    """Where a module's source is, found without importing it."""
    if name == "__main__":
        return None
    origin = getattr(sys.modules.get(name), "__file__", None)
    if origin is None:
        folders = None
        for part in name.split("."):
            spec = PathFinder.find_spec(part, folders)
            if spec is None:
                return None
            folders, origin = list(spec.submodule_search_locations or []), spec.origin
    return Path(origin).resolve() if origin and origin.endswith(".py") and Path(origin).is_file() else None


def _imports(source: bytes, package: str) -> Iterator[str]:
    """Every name that may be a module, from imports anywhere in the source."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:  # the learner's process will report it, if the module is ever imported
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package.split(".") if package else []):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


@cache
def _plugin_packages() -> set[str]:
    return {"xbench"} | {point.module.partition(".")[0] for point in entry_points(group="xbench")}


@cache
def _library_folders() -> list[Path]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return [Path(folder).resolve() for folder in folders]
