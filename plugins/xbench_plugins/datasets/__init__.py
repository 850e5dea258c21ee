"""The built-in data sets, each imported on first use."""

import xbench

_DATASETS = {
    "python-calls": "python_calls:PythonCalls",
    "synthetic": "synthetic:Synthetic",
}


@xbench.hookimpl
def xbench_datasets() -> dict[str, str]:
    return {name: f"{__name__}.{target}" for name, target in _DATASETS.items()}
