"""Where the built-ins keep what they can make again."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("XBENCH_CACHE") or platformdirs.user_cache_dir("xbench"))
