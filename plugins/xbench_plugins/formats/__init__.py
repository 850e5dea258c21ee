"""The built-in file formats, each imported on first use."""

import xbench

_FORMATS = {
    "repository": "repository:Repository",
}


@xbench.hookimpl
def xbench_formats() -> dict[str, str]:
    return {name: f"{__name__}.{target}" for name, target in _FORMATS.items()}
