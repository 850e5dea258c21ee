"""Imports a learner or a metric from a user's file, with no packaging."""

import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from xbench.errors import InputError, unknown_name

_importing = ContextVar("importing", default=False)
_texts: dict[Path, bytes] = {}


def load_local_class(file: str, name: str) -> Any:
    """Import the file as a script would be, so that it finds the modules beside it, and return one class."""
    path = Path(os.path.expanduser(file)).resolve()  # noqa: PTH111 (Path's own raises for an unknown user)
    if not path.is_file():
        raise InputError(f"there is no file {file}; give the path of the file that defines {name}")
    module = _import_file(path)
    classes = {key: value for key, value in vars(module).items() if isinstance(value, type)}
    if name not in classes:
        raise InputError(f"{file}: {unknown_name('class', name, classes)}")
    return classes[name]


@contextmanager
def importing_user_code() -> Iterator[None]:
    """While a user's file runs: its output goes to standard error, and it may not start a run."""
    token = _importing.set(True)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _importing.reset(token)


def refuse_while_importing() -> None:
    if _importing.get():
        raise InputError('a learner\'s file starts a run when imported; put that under `if __name__ == "__main__":`')


def _import_file(path: Path) -> ModuleType:
    name, text = path.stem.replace(".", "_"), path.read_bytes()
    # Another file may have the name already, or a library may: random.py, say.
    while (origin := _origin(name)) not in (None, str(path)):
        name += "_"
    if origin and name in sys.modules and _texts.get(path, text) == text:
        return sys.modules[name]
    _prefer_folder(path.parent)
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        # Compiled here, because Python's own cache misses an edit that keeps the size within the same second.
        with importing_user_code():
            exec(compile(text, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise InputError(f"{path.name} cannot be imported: {type(error).__name__}: {error}") from error
    _texts[path] = text
    return module


def _prefer_folder(folder: Path) -> None:
    """Search it after the libraries, but before other learners' folders: v1/ and v2/ may each have a utils.py."""
    others = {str(path.parent) for path in _texts} - {str(folder)}
    for name in [name for name in sys.modules if "." not in name]:
        file = Path(getattr(sys.modules[name], "__file__", None) or "")
        home = file.parent.parent if file.name == "__init__.py" else file.parent
        if str(home) in others and file not in _texts and PathFinder.find_spec(name, [str(folder)]):
            for part in [part for part in sys.modules if part.partition(".")[0] == name]:
                del sys.modules[part]
    if str(folder) in sys.path and not others:
        return
    sys.path.insert(next((at for at, entry in enumerate(sys.path) if entry in others), len(sys.path)), str(folder))


def _origin(name: str) -> str | None:
    """The file that `import name` gives, or None where the name is free."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__file__", None) or "built-in"
    spec = importlib.util.find_spec(name)
    return spec.origin if spec else None
