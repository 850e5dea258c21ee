"""Reads functions, and the names that they call, from Python source files. Nothing is imported or run."""

import ast
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_NOT_LIBRARY = {"test", "tests", "idle_test", "site-packages", "dist-packages"}
_WORD_BOUNDARY = re.compile(r"[._]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")

Definition = ast.FunctionDef | ast.AsyncFunctionDef


class Function(NamedTuple):
    name: str
    """With its module and classes, as in `json.decoder.JSONDecoder.decode`."""
    text: str
    calls: list[str]


def source_files(library: Path) -> list[Path]:
    """The modules under a folder, in a fixed order, without tests, third-party packages and build scripts."""
    found = []
    for folder, children, files in os.walk(library):
        children[:] = [child for child in children if child.isidentifier() and child not in _NOT_LIBRARY]
        found += [Path(folder, file) for file in files if file.endswith(".py")]
    return sorted(found, key=Path.as_posix)


def functions_in(file: Path, library: Path) -> Iterator[Function]:
    """The file's functions and methods that have a docstring. A file that does not parse has none."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return
    path = ".".join(file.relative_to(library).with_suffix("").parts).removesuffix(".__init__")
    for name, definition in _definitions(module, path):
        if docstring := ast.get_docstring(definition):
            arguments = " ".join(node.arg for node in ast.walk(definition.args) if isinstance(node, ast.arg))
            text = f"{_WORD_BOUNDARY.sub(' ', f'{name} {arguments}')} {docstring}"
            yield Function(name, " ".join(text.split()), _called_names(definition))


def _definitions(node: ast.AST, path: str) -> Iterator[tuple[str, Definition]]:
    """A function inside a function is not a row: its calls count for the outer one."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Definition):
            yield f"{path}.{child.name}", child
        elif not isinstance(child, ast.expr):
            yield from _definitions(child, f"{path}.{child.name}" if isinstance(child, ast.ClassDef) else path)


def _called_names(definition: Definition) -> list[str]:
    """`os.path.join(a, b)` calls `join`. Decorators and default values are not part of the body."""
    names = set()
    for node in (node for statement in definition.body for node in ast.walk(statement)):
        match node:
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
                names.add(name)
    return sorted(names)
