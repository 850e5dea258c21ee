"""A data set as one file that can be mapped into memory: arrays, then JSON, then its length and a checksum."""

import json
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from xbench.data.columns import ColumnEncoder
from xbench.data.featurisers import Embeddings, TextAndColumns, TfIdf
from xbench.dataset import Dataset, LabelSpace, Rows, SplitKeys
from xbench.storage.atomic import atomic_write
from xbench.storage.serialize import Arrays, DataclassCodec, NotPackable, raw_bytes

Note = tuple[str, int, str]
"""What was logged while the data was read: the logger's name, the level and the message."""

_CODEC = DataclassCodec(Dataset, Rows, LabelSpace, SplitKeys, TfIdf, Embeddings, TextAndColumns, ColumnEncoder)
_TRAILER = struct.Struct("<QI")
_ALIGNMENT = 64


class Snapshot(NamedTuple):
    dataset: Dataset
    notes: list[Note]
    level: int
    """The lowest logging level that was recorded."""


def write_snapshot(path: Path, stamp: str, dataset: Dataset, notes: list[Note], level: int) -> None:
    """Store the data set, unless it holds an object that only a plugin knows."""
    try:
        tree, arrays = _CODEC.pack(dataset)
    except NotPackable:
        return
    header = {"stamp": stamp, "notes": notes, "level": level, "dataset": tree}
    checksum = 0
    with atomic_write(path) as file:
        for piece in _pieces(header, arrays):
            file.write(piece)
            checksum = zlib.crc32(piece, checksum)
        file.write(_TRAILER.pack(len(piece), checksum))


def read_snapshot(path: Path, stamp: str) -> Snapshot | None:
    """Load the data set, or return None if the file is missing, damaged, or has another stamp."""
    try:
        # Copy on write: to Numba a read-only array is another type, for which every kernel would compile again.
        mapped = np.asarray(np.memmap(path, np.uint8, "c"))
        body = mapped[: -_TRAILER.size]
        length, checksum = _TRAILER.unpack(mapped[-_TRAILER.size :].data)
        header = json.loads(body[-length:].tobytes())
        if header["stamp"] != stamp or zlib.crc32(body.data) != checksum:
            return None
        arrays = {
            name: np.ndarray(shape, dtype, body, start) for name, (shape, dtype, start) in header["arrays"].items()
        }
        return Snapshot(_CODEC.unpack(header["dataset"], arrays), header["notes"], header["level"])
    except (OSError, ValueError, KeyError, TypeError, struct.error):
        return None


def _pieces(header: dict[str, Any], arrays: Arrays) -> Iterator[Any]:
    places, start = {}, 0
    for name, array in arrays.items():
        places[name] = (array.shape, array.dtype.str, start)
        padding = bytes(-array.nbytes % _ALIGNMENT)
        yield from (raw_bytes(array), padding)
        start += array.nbytes + len(padding)
    yield json.dumps({**header, "arrays": places}).encode()
