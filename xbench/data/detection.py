"""Which format reads a file or a folder."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from xbench.errors import InputError
from xbench.registry.discovery import OWN_DISTRIBUTION, registry
from xbench.storage.streams import open_data

log = logging.getLogger(__name__)


def formats() -> dict[str, Any]:
    """Return the formats that load. Third-party ones come first, since a built-in would accept any table."""
    entries, loaded = registry().entries["formats"], {}
    for name in sorted(entries, key=lambda name: entries[name].plugin.distribution == OWN_DISTRIBUTION):
        try:
            loaded[name] = registry().instance("formats", name)
        except Exception as error:
            log.warning("the format '%s' is left out: %s", name, error)
    return loaded


def detect(path: Path) -> str | None:
    """Return the name of the first format that recognises the path."""
    for name, candidate in formats().items():
        try:
            if candidate.detect(path):
                return name
        except (InputError, OSError):
            raise
        except Exception as error:
            log.warning("the format '%s' is left out: it failed on %s with %r", name, path, error)
    return None


def table_format(options: Mapping[str, Any]) -> Any:
    """Return the format that reads DataFrames."""
    name = options.get("format") or "table"
    reader = registry().instance("formats", name)
    if not hasattr(reader, "read_frame"):
        raise InputError(f"the format '{name}' cannot read a DataFrame; choose 'table' or 'interactions'")
    return reader


def visible(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if not path.name.startswith(".") and path.name != "__MACOSX"]


def unrecognised(path: Path) -> InputError:
    """Explain why no format recognises the path."""
    contents = visible(path) if path.is_dir() else [path]
    for file in contents[:50]:
        if file.is_file() and (file == path or file.suffix.lower() not in (".pdf", ".html", ".htm")):
            with open_data(file) as stream:  # refuses web pages, pickles and the like by name
                if file == path and not stream.read(2**16).strip(b"\xef\xbb\xbf \t\r\n"):
                    return InputError(f"{path} is empty; export or download it again")
    found = f"holds {', '.join(file.name for file in contents[:8]) or 'nothing'}, which is" if path.is_dir() else "is"
    return InputError(
        f"{path} {found} in no layout that xbench knows; give the path of one data set, "
        f"or name its layout with --format ({', '.join(registry().names('formats'))})"
    )
