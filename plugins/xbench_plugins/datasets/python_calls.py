"""A real data set that needs no download: which names a function of the standard library calls."""

import hashlib
import json
import logging
import platform
import sys
import sysconfig
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import numpy as np
from annotated_types import Ge
from scipy.sparse import csr_array

import xbench
from xbench_plugins.datasets import python_source
from xbench_plugins.datasets.python_source import Function, functions_in, source_files

_TEST_ONE_IN = 5

logger = logging.getLogger(__name__)


class PythonCalls(xbench.DatasetSource):
    """From a function's module, name, arguments and docstring, the names that it calls. Made from this Python.

    A row is a function of the running Python's standard library that has a docstring. A hash of its full name puts
    one in five among the test rows, so a function stays in the same split in every version of Python.
    """

    min_callers: Annotated[int, Ge(1)] = 3
    """A name is a label if at least this many functions call it."""

    def load(self) -> xbench.Dataset:
        functions = _library_functions(Path(sysconfig.get_path("stdlib")))
        callers = Counter(name for function in functions for name in function.calls)
        names = sorted(name for name, count in callers.items() if count >= self.min_callers)
        if not names:
            raise xbench.InputError(
                f"python-calls found no name with {self.min_callers} callers in this Python's source files; "
                "lower min_callers, or choose other data with -d"
            )
        ids = {name: label for label, name in enumerate(names)}
        labelled = [function for function in functions if not ids.keys().isdisjoint(function.calls)]
        train = [function for function in labelled if not _is_test(function)]
        test = [function for function in labelled if _is_test(function)]
        space = xbench.LabelSpace(len(names), names=names)
        return xbench.Dataset("python-calls", _rows(train, ids), _rows(test, ids), space)


def _is_test(function: Function) -> bool:
    return int.from_bytes(hashlib.sha256(function.name.encode()).digest()[:8], "little") % _TEST_ONE_IN == 0


def _rows(functions: list[Function], ids: dict[str, int]) -> xbench.Rows:
    labels = [[ids[name] for name in function.calls if name in ids] for function in functions]
    starts = np.cumsum([0, *map(len, labels)])
    flat = [label for row in labels for label in row]
    matrix = csr_array((np.ones(len(flat)), flat, starts), shape=(len(functions), len(ids)))
    return xbench.Rows(csr_array((len(functions), 0)), matrix, [function.text for function in functions])


def _library_functions(library: Path) -> list[Function]:
    """Parsing takes seconds, so it is done once for each build of Python and each version of the parser."""
    key = hashlib.sha256(f"{sys.version} {library}".encode() + Path(python_source.__file__).read_bytes())
    cached = xbench.cache_folder() / "python-calls" / f"{key.hexdigest()[:16]}.json"
    with suppress(OSError, ValueError, TypeError):
        return [Function(*fields) for fields in json.loads(cached.read_bytes())]
    logger.info("Making python-calls from the standard library of Python %s", platform.python_version())
    functions = [function for file in source_files(library) for function in functions_in(file, library)]
    with suppress(OSError):  # with no folder to write to, it is made again each time
        cached.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=cached.parent, delete=False) as file:
            json.dump(functions, file)
        Path(file.name).replace(cached)
    return functions
