"""Learners that live in a file of the user's, with no packaging."""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from xbench.errors import InputError, unknown_name


def load_local_class(file: str, name: str) -> Any:
    """Import the file as a script would be, so that it finds the modules beside it, and return one class."""
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"there is no file {file}; give the path of the file that defines {name}")
    module = _import_file(path)
    classes = {key: value for key, value in vars(module).items() if isinstance(value, type)}
    if name not in classes:
        raise InputError(f"{file}: {unknown_name('class', name, classes)}")
    return classes[name]


def _import_file(path: Path) -> ModuleType:
    name = path.stem.replace(".", "_")
    # Another file may have the name already, or a library may: random.py, say.
    while (origin := _origin(name)) not in (None, str(path)):
        name += "_"
    if origin and name in sys.modules:
        return sys.modules[name]
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        # Compiled here, because Python's own cache misses an edit that keeps the size within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise InputError(f"{path.name} cannot be imported: {type(error).__name__}: {error}") from error
    return module


def _origin(name: str) -> str | None:
    """The file that `import name` gives, or None where the name is free."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__file__", None) or "built-in"
    spec = importlib.util.find_spec(name)
    return spec.origin if spec else None
