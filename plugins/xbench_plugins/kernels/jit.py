"""The `kernel` decorator: compiled, free of the GIL, and cached where the cache cannot go stale."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba

from xbench import cache_folder

F = TypeVar("F", bound=Callable[..., Any])

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (xbench_plugins[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
# Enough to vectorise sums, without the flags that assume there is no NaN or infinity.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: F) -> F:
    """Compile on first call. Indices are not checked, and a division by zero gives inf or NaN, as in NumPy."""
    return _compiled(function)


def fast_kernel(function: F) -> F:
    """As `kernel`, but sums may be reordered, so that loops over dense vectors use SIMD."""
    return _compiled(function, fastmath=_FAST_MATH)


def inline_kernel(function: F) -> F:
    """As `kernel`, but pasted into its callers: a call in a hot loop pays to count references to its arrays."""
    return _compiled(function, inline="always")


def _compiled(function: Any, **options: Any) -> Any:
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    if numba.config.DISABLE_JIT or numba.config.BOUNDSCHECK:
        return dispatcher
    # Numba notices only changes to a kernel's own file, and would keep the old code of a callee in another.
    own_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder() / "kernels" / _digest(Path(function.__code__.co_filename)))
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # no folder can be written to, so each process compiles for itself
        pass
    finally:
        numba.config.CACHE_DIR = own_folder
    return dispatcher


@cache
def _digest(file: Path) -> str:
    """A hash of a source file and of every built-in module that it imports, at any remove."""
    files = [file]
    for source in files:
        files += [imported for imported in _imports(source) if imported not in files]
    return hashlib.sha256(b"".join(source.read_bytes() for source in files)).hexdigest()[:16]


@cache
def _imports(file: Path) -> list[Path]:
    found = []
    for module, names in _IMPORT.findall(file.read_text(encoding="utf-8")):
        path = _ROOT.joinpath(*module.split("."))
        found += [path.with_suffix(".py"), *(path / f"{name}.py" for name in re.findall(r"\w+", names))]
    return [path for path in dict.fromkeys(found) if path.is_file()]
