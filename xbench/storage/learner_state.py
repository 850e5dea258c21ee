"""The default `Learner.save` and `Learner.load`: a folder of JSON and npz, with a format version."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from xbench.errors import InputError
from xbench.parameters import Configurable, parameters
from xbench.registry.discovery import learner_name, registry
from xbench.storage.atomic import read_versioned, write_json
from xbench.storage.serialize import READ_ERRORS, Arrays, NotPackable, load_arrays, pack, save_arrays, unpack

FORMAT, VERSION = "xbench-learner", 1

L = TypeVar("L", bound=Configurable)


def save_learner(learner: Configurable, folder: Path) -> None:
    arrays: Arrays = {}
    try:
        state = _pack_learner(learner, arrays)
    except NotPackable as error:
        raise NotPackable(f"{type(learner).__name__} needs a save() and load() of its own: {error}") from None
    save_arrays(folder / "arrays.npz", arrays)
    write_json(folder / "learner.json", {"format": FORMAT, "version": VERSION, **state})


def saved_class(folder: Path) -> Any:
    """The installed learner class that a saved state names."""
    return registry().get("learners", str(read_versioned(folder / "learner.json", FORMAT, VERSION).get("learner")))


def load_learner(cls: type[L], folder: Path) -> L:
    header = read_versioned(folder / "learner.json", FORMAT, VERSION)
    try:
        if header["learner"] not in (learner_name(cls), cls.__name__):
            raise InputError(f"{folder} holds a {header['learner']}, not a {learner_name(cls)}; load it with its class")
        return _unpack_learner(cls, header, load_arrays(folder / "arrays.npz"))
    except InputError:
        raise
    except READ_ERRORS as error:
        raise InputError(f"the model in {folder} is damaged ({error!r}); save it again") from error


def _pack_learner(learner: Configurable, arrays: Arrays) -> dict[str, Any]:
    def describe(value: Any) -> Any:
        if isinstance(value, Configurable):
            own: Arrays = {}
            return "learner", _pack_learner(value, own), own
        if _is_named_tuple(type(value)) and _find_class(type(learner), type(value).__name__) is type(value):
            return "record", type(value).__name__, value._asdict()
        raise NotPackable(f"a {type(value).__name__} cannot be written as JSON and arrays")

    given = {name: getattr(learner, name) for name in parameters(type(learner))}
    fitted = {name: value for name, value in vars(learner).items() if name.endswith("_") and name not in given}
    return {
        "learner": learner_name(type(learner)),
        "parameters": {name: pack(value, arrays, describe) for name, value in given.items()},
        "fitted": {name: pack(value, arrays, describe) for name, value in fitted.items()},
    }


def _unpack_learner(cls: type[L], state: Any, arrays: Any) -> L:
    def rebuild(description: Any) -> Any:
        match description:
            case "learner", inner, own:
                inner_class = _find_class(cls, inner["learner"]) or registry().get("learners", inner["learner"])
                return _unpack_learner(inner_class, inner, own)
            case "record", name, fields if record := _find_class(cls, name):
                return record(**fields)
        raise ValueError(f"unknown part {description[1]!r}")

    learner = cls(**{name: unpack(tree, arrays, rebuild) for name, tree in state["parameters"].items()})
    vars(learner).update({name: unpack(tree, arrays, rebuild) for name, tree in state["fitted"].items()})
    return learner


def _find_class(owner: type[Configurable], name: str) -> Any:
    """Find a named tuple or learner among those that the owner's modules import. Nothing new is imported."""
    return next((cls for cls in _visible_classes(owner) if cls.__name__ == name), None)


def _visible_classes(owner: type[Configurable]) -> Iterator[type]:
    pending = [base.__module__ for base in owner.__mro__]
    for module in pending:
        for value in list(vars(sys.modules[module]).values()) if module in sys.modules else []:
            if isinstance(value, type) and (_is_named_tuple(value) or issubclass(value, Configurable)):
                yield value
            # Named tuples are often defined beside the kernels and helpers that the learner imports.
            home = getattr(value, "__module__", None) if callable(value) else None
            if isinstance(home, str) and home not in pending and home.split(".")[0] == module.split(".")[0]:
                pending.append(home)


def _is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields")
