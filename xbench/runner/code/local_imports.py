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
    pending: list[tuple[str, Path | None]] = [(name, None) for name in sorted(modules)]
    seen = set()
    for name, root in pending:
        if name in seen or is_installed(name):
            continue
        seen.add(name)
        found = [name.rpartition(".")[0]] if "." in name else []
        # Beside the importing file first: another learner's folder may hold a module of the same name.
        if file := (root and _find(name, [str(root)])) or _source_file(name):
            is_package = file.name == "__init__.py"
            sources[name] = (str(file), file.read_bytes())
            found += _imports(sources[name][1], name if is_package else name.rpartition(".")[0])
            root = file.parents[min(name.count(".") + is_package, len(file.parents) - 1)]
        pending += [(each, root) for each in found]
    return sources


def is_installed(module: str) -> bool:
    """Whether the module belongs to a library or to a plugin's package, even an editable one."""
    package = module.partition(".")[0]
    if package in _plugin_packages() or package in sys.builtin_module_names:
        return True
    file = _source_file(module) or _source_file(package)
    return file is not None and any(file.is_relative_to(folder) for folder in _library_folders())


def _source_file(name: str) -> Path | None:
    """Where a module's source is, found without importing it."""
    if name == "__main__":
        return None
    origin = getattr(sys.modules.get(name), "__file__", None)
    return _python_file(origin) if origin else _find(name, None)


def _find(name: str, folders: list[str] | None) -> Path | None:
    origin = None
    for part in name.split("."):
        if (spec := PathFinder.find_spec(part, folders)) is None:
            return None
        folders, origin = list(spec.submodule_search_locations or []), spec.origin
    return _python_file(origin)


def _python_file(origin: str | None) -> Path | None:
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
