"""From a name or a path to a `Dataset`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from xbench.dataset import Dataset
from xbench.errors import InputError
from xbench.loading.options import check_options
from xbench.registry import registry
from xbench.sources import ReadOptions
from xbench.specs import configure, parse_spec


def load_dataset(name_or_path: str | os.PathLike[str] | Dataset, **options: Any) -> Dataset:
    """Load a file, a folder, an archive or a named data set."""
    given = check_options(options)
    weights = {name: given[name] for name in ("propensity_a", "propensity_b") if name in given}
    if isinstance(name_or_path, Dataset):
        return replace(name_or_path, **weights)
    for path in (Path(name_or_path), Path(os.environ.get("XBENCH_DATA", "")) / name_or_path):
        if path.exists():
            return replace(registry().instance("formats", "repository").read(path, ReadOptions(**given)), **weights)
    name, settings = parse_spec(str(name_or_path))
    if name not in registry().names("datasets"):
        raise InputError(f"there is no file, folder or data set named '{name_or_path}'")
    return replace(configure(registry().get("datasets", name), settings, name).load(), **weights)
