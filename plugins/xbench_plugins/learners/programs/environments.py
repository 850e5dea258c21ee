"""Python environments for other programs, built by uv and kept in the cache."""

import hashlib
import json
import os
import platform
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock
from uv import find_uv_bin

import xbench
from xbench_plugins.learners.programs.base import run_program

# These pin the versions of xbench's own environment, and a program has one of its own because it needs others.
_PINS = ("UV_CONSTRAINT", "UV_BUILD_CONSTRAINT", "UV_OVERRIDE", "UV_EXCLUDE", "UV_REQUIRE_HASHES")


def python_with(base: str, *installs: Sequence[str]) -> Path:
    """Return the Python of an environment, which is built at its first use.

    Args:
        base: The Python to build it from: a path, or a version such as "3.12".
        *installs: The arguments of each `uv pip install` to run in it.
    """
    name = hashlib.sha256(json.dumps([base, platform.machine(), installs]).encode()).hexdigest()[:16]
    folder = (xbench.cache_folder() / "environments" / name).absolute()
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    finished = folder / "finished"  # an environment cannot be built elsewhere and moved into place
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not (finished.exists() and python.exists()):
            uv = find_uv_bin()
            run_program([uv, "venv", "--quiet", "--clear", "--no-project", "--python", base, folder], folder.parent)
            env = {name: value for name, value in os.environ.items() if name not in _PINS}
            for arguments in installs:
                install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", python]
                run_program([*install, *arguments], folder.parent, env)
            finished.touch()
    return python
