"""A data set as one file that can be mapped into memory: arrays, then JSON, then its length and a checksum."""

import dataclasses
import json
import struct
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from xbench.data.featurisers import Embeddings, TfIdf
from xbench.dataset import Dataset, LabelSpace, Rows, SplitKeys
from xbench.storage.atomic import atomic_write
from xbench.storage.serialize import Arrays, NotPackable, pack, unpack

Note = tuple[str, int, str]
"""What was logged while the data was read: the logger's name, the level and the message."""

_CLASSES = {cls.__name__: cls for cls in (Dataset, Rows, LabelSpace, SplitKeys, TfIdf, Embeddings)}
_TRAILER = struct.Struct("<QI")
_ALIGNMENT = 64


class Snapshot(NamedTuple):
    dataset: Dataset
    notes: list[Note]
    level: int
    """The least level of the notes that were kept."""


def write_snapshot(path: Path, stamp: str, dataset: Dataset, notes: list[Note], level: int) -> None:
    """Write nothing if the data set holds an object of a plugin's own."""
    arrays: Arrays = {}
    try:
        header = {"stamp": stamp, "notes": notes, "level": level, "dataset": pack(dataset, arrays, _as_fields)}
    except NotPackable:
        return
    checksum = 0
    with atomic_write(path) as file:
        for piece in _pieces(header, arrays):
            file.write(piece)
            checksum = zlib.crc32(piece, checksum)
        file.write(_TRAILER.pack(len(piece), checksum))


def read_snapshot(path: Path, stamp: str) -> Snapshot | None:
    """None if the file is missing, damaged, or has another stamp."""
    try:
        # Copy on write: to Numba a read-only array is another type, for which every kernel would compile again.
        mapped = np.asarray(np.memmap(path, np.uint8, "c"))
        body, (length, checksum) = mapped[: -_TRAILER.size], _TRAILER.unpack(mapped[-_TRAILER.size :].data)
        if zlib.crc32(body.data) != checksum or (header := json.loads(body[-length:].tobytes()))["stamp"] != stamp:
            return None
        arrays = {
            name: np.ndarray(shape, dtype, body, start) for name, (shape, dtype, start) in header["arrays"].items()
        }
        return Snapshot(unpack(header["dataset"], arrays, _from_fields), header["notes"], header["level"])
    except (OSError, ValueError, KeyError, TypeError, struct.error):
        return None


def _pieces(header: dict[str, Any], arrays: Arrays) -> Iterator[Any]:
    places, start = {}, 0
    for name, array in arrays.items():
        places[name] = (array.shape, array.dtype.str, start)
        padding = bytes(-array.nbytes % _ALIGNMENT)
        yield from (np.ascontiguousarray(array).reshape(-1).view(np.uint8), padding)
        start += array.nbytes + len(padding)
    yield json.dumps({**header, "arrays": places}).encode()


def _as_fields(value: Any) -> Any:
    if isinstance(value, Mapping):
        return "dict", dict(value)
    if type(value) not in _CLASSES.values():
        raise NotPackable(type(value).__name__)
    return type(value).__name__, {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def _from_fields(packed: Any) -> Any:
    name, fields = packed
    return fields if name == "dict" else _CLASSES[name](**fields)
