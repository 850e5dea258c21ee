"""The files that make a model folder an MLflow model. They are written without importing MLflow, which is slow.

MLflow reads them as YAML, of which JSON is a subset.
"""

import json
import platform
import re
import sys
import uuid
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from xbench.model.predict import Predictor
from xbench.registry.discovery import OWN_DISTRIBUTION, learner_name, registry
from xbench.specs.parse import learners_within
from xbench.storage.atomic import write_json

# The last is one that MLflow adds to a model that it downloads from its registry.
NAMES = ("MLmodel", "requirements.txt", "python_env.yaml", "conda.yaml", "registered_model_meta")
KNOWN_COLUMN = "known_labels"
_LOADER = "xbench.model.pyfunc"  # saved models name this module, so it must never move
_ALWAYS_PINNED = ("mlflow", "numba", "numpy", "pandas", "scikit-learn", "scipy")
_PINNED_IF_IMPORTED = ("implicit", "napkinxc", "omikuji", "sentence_transformers", "torch")


def write(folder: Path, model: Predictor) -> None:
    python, requirements = platform.python_version(), _requirements(model)
    flavour = {
        "loader_module": _LOADER,
        "python_version": python,
        "env": {"virtualenv": "python_env.yaml", "conda": "conda.yaml"},
    }
    description = {
        "flavors": {"python_function": flavour},
        "signature": {part: json.dumps(schema) for part, schema in _signature(model).items()},
        "mlflow_version": metadata.version("mlflow-skinny"),
        "model_uuid": uuid.uuid4().hex,
        "utc_time_created": datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S.%f"),
    }
    write_json(folder / "MLmodel", description)
    (folder / "requirements.txt").write_text("".join(f"{line}\n" for line in requirements), encoding="utf-8")
    virtualenv = {"python": python, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]}
    write_json(folder / "python_env.yaml", virtualenv)
    conda = [f"python={python}", "pip", {"pip": requirements}]
    write_json(folder / "conda.yaml", {"name": "xbench-model", "channels": ["conda-forge"], "dependencies": conda})


def _signature(model: Predictor) -> dict[str, list[dict[str, Any]]]:
    """Known labels are declared as a string, though a list will do: MLflow serves CSV only if every type is plain."""
    # MLflow would refuse integers for a "double" or a "string", so xbench checks numbers and categories itself.
    others = [name for option in ("numeric_columns", "category_columns") for name in model.read_options.get(option, ())]
    inputs: list[dict[str, Any]] = [
        {"type": "any" if name in others else "string", "name": name, "required": True} for name in model.input_columns
    ]
    if inputs:
        known = dict.fromkeys([model.read_options.get("known_column", KNOWN_COLUMN), KNOWN_COLUMN])
        inputs += [{"type": "string", "name": name, "required": False} for name in known]
    elif model.features:
        inputs = [{"type": "tensor", "tensor-spec": {"dtype": "float32", "shape": [-1, model.features]}}]
    else:
        inputs = [{"type": "string", "name": KNOWN_COLUMN, "required": True}]
    outputs = {"labels": "string", "scores": "double"}
    return {
        "inputs": inputs,
        "outputs": [{"type": "array", "items": {"type": kind}, "name": name} for name, kind in outputs.items()],
        "params": [{"name": "k", "type": "long", "default": model.default_k, "shape": None}],
    }


def _requirements(model: Predictor) -> list[str]:
    entries = registry().entries["learners"]
    learners = [learner_name(type(learner)) for learner in learners_within(model.learner)]
    plugins = [entries[name].plugin.distribution for name in learners if name in entries]
    extras = [name for name in _PINNED_IF_IMPORTED if name in sys.modules]
    pins = map(_pin, dict.fromkeys([OWN_DISTRIBUTION, *plugins, *_ALWAYS_PINNED, *extras]))
    return [pin for pin in pins if pin]


def _pin(name: str) -> str | None:
    """A requirement for the installed version: from the same address if it did not come from an index."""
    try:
        distribution = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        return None
    origin = json.loads(distribution.read_text("direct_url.json") or "null")
    if origin is None or name in _ALWAYS_PINNED:  # conda's packages record the folder that they were built in
        return f"{distribution.name}=={distribution.version.partition('+')[0]}"
    address = re.sub(r"^(https?://)[^/]*@", r"\1", origin["url"])
    if "vcs_info" in origin:
        address = f"{origin['vcs_info']['vcs']}+{address}@{origin['vcs_info']['commit_id']}"
    if "subdirectory" in origin:
        address += f"#subdirectory={origin['subdirectory']}"
    return f"{distribution.name} @ {address}"
