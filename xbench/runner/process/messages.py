"""Messages between processes: a JSON header, then the arrays that it names, as raw bytes."""

import dataclasses
import io
import json
from typing import IO, Any

import numpy as np

from xbench.dataset import Dataset, LabelSpace, Rows, SplitKeys
from xbench.ranking import Ranking
from xbench.runner.code.bundle import Code
from xbench.runner.job import Answer, Job, Limits
from xbench.storage.serialize import Arrays, NotPackable, pack, unpack

_CLASSES = {cls.__name__: cls for cls in (Answer, Code, Dataset, Job, LabelSpace, Limits, Ranking, Rows, SplitKeys)}


def send(stream: IO[bytes], message: Any) -> None:
    arrays: Arrays = {}
    tree = pack(message, arrays, _describe)
    layout = {name: [array.dtype.str, array.shape] for name, array in arrays.items()}
    stream.write(json.dumps([tree, layout]).encode() + b"\n")
    for array in arrays.values():
        stream.write(_bytes_of(np.ascontiguousarray(array)))
    stream.flush()


def receive(stream: Any) -> Any:
    """The next message. Raises `EOFError` if the other end went away first."""
    header = stream.readline()
    if not header.endswith(b"\n"):
        raise EOFError
    tree, layout = json.loads(header)
    arrays = {name: np.empty(shape, dtype) for name, (dtype, shape) in layout.items()}
    for array in arrays.values():
        if array.nbytes and stream.readinto(_bytes_of(array)) != array.nbytes:
            raise EOFError
    return unpack(tree, arrays, _rebuild)


def dumps(message: Any) -> bytes:
    buffer = io.BytesIO()
    send(buffer, message)
    return buffer.getvalue()


def loads(data: bytes) -> Any:
    return receive(io.BytesIO(data))


def _bytes_of(array: np.ndarray) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _describe(value: Any) -> Any:
    if isinstance(value, bytes):
        return "bytes", np.frombuffer(value, np.uint8)
    for name, cls in _CLASSES.items():
        if isinstance(value, cls):
            return name, {field.name: getattr(value, field.name) for field in dataclasses.fields(cls)}
    raise NotPackable(f"a {type(value).__name__} cannot be sent to another process")


def _rebuild(description: Any) -> Any:
    name, content = description
    return content.tobytes() if name == "bytes" else _CLASSES[name](**content)
