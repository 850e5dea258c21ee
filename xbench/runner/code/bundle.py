"""A learner's code: its identity, for a result's key, and its passage to the process that runs it.

An installed plugin is known by a hash of its package, and must be installed wherever it runs. A user's own modules
travel as source. A class that has no file, as in a notebook, travels by value.
"""

import hashlib
import importlib.abc
import importlib.util
import sys
from dataclasses import dataclass, replace
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

import cloudpickle

from xbench.errors import InputError
from xbench.learner import Learner
from xbench.results.record import digest
from xbench.runner.code.fingerprint import Description
from xbench.runner.code.local_imports import is_installed, local_sources
from xbench.specs.local_files import importing_user_code
from xbench.specs.parse import learners_within


@dataclass(frozen=True)
class Code:
    learner: bytes
    """The unfitted learner, by cloudpickle."""
    sources: dict[str, tuple[str, bytes]]
    """The path and the text of each local module that it may import."""
    packages: dict[str, str]
    """The hash of each installed package that defines it."""
    identity: str
    """A hash of the code and the parameters, less the seed and the thread count."""

    @classmethod
    def of(cls, learner: Learner) -> "Code":
        description = Description(learner)
        defining = {
            base.__module__ for part in learners_within(learner) for base in type(part).__mro__ if _is_plugin(base)
        }
        packages = {name.partition(".")[0] for name in defining if is_installed(name)}
        hashes = {package: package_digest(package) for package in sorted(packages)}
        sources = local_sources(defining | description.modules)
        texts = sorted(hashlib.sha256(text).hexdigest() for _, text in sources.values())
        try:
            pickled = cloudpickle.dumps(replace(learner))
        except Exception as error:
            raise InputError(
                f"{type(learner).__name__} cannot be sent to its own process ({error}); define it in a file"
            ) from error
        return cls(pickled, sources, hashes, digest(description.text, hashes, texts))

    def revive(self) -> Learner:
        """The learner, in the process that is to run it."""
        sys.meta_path.insert(0, _SentModules(self.sources))
        with importing_user_code():
            learner: Learner = cloudpickle.loads(self.learner)
        return learner

    def mismatch(self) -> str | None:
        """Why this machine cannot run the learner, if it cannot."""
        importlib.invalidate_caches()
        package_digest.cache_clear()
        for package, expected in self.packages.items():
            if importlib.util.find_spec(package) is None:
                return f"lacks the plugin package '{package}'; install it there"
            if package_digest(package) != expected:
                return f"has another version of the plugin package '{package}' than the run began with; run again"
        return None


@cache
def package_digest(package: str) -> str:
    spec = importlib.util.find_spec(package)
    assert spec is not None
    folders = [Path(folder) for folder in spec.submodule_search_locations or []]
    files = [file for folder in folders for file in sorted(folder.rglob("*")) if file.suffix in (".py", ".so", ".pyd")]
    return digest([hashlib.sha256(file.read_bytes()).hexdigest() for file in files or [Path(str(spec.origin))]])


def _is_plugin(cls: type) -> bool:
    return issubclass(cls, Learner) and cls is not Learner


class _SentModules(importlib.abc.SourceLoader):
    """Imports the text that the result's key was made from, whatever the file holds by now."""

    def __init__(self, sources: dict[str, tuple[str, bytes]]) -> None:
        self.paths = {name: path for name, (path, _) in sources.items()}
        self.texts = dict(sources.values())

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if fullname in self.paths:
            return importlib.util.spec_from_file_location(fullname, self.paths[fullname], loader=self)
        # A package with no __init__.py has no source, yet must exist for its modules to be found.
        inside = [name for name in self.paths if name.startswith(f"{fullname}.")]
        if not inside:
            return None
        spec = ModuleSpec(fullname, None, is_package=True)
        file = Path(self.paths[inside[0]])
        depth = inside[0].count(".") - fullname.count(".") + (file.name == "__init__.py")
        spec.submodule_search_locations = [str(file.parents[depth - 1])]
        return spec

    def get_filename(self, fullname: str) -> str:
        return self.paths[fullname]

    def get_data(self, path: str) -> bytes:
        return self.texts[path] if path in self.texts else Path(path).read_bytes()
