"""Python values as JSON plus plain arrays: what xbench stores and sends in place of pickles."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from xbench.matrices import check_indices

Arrays = dict[str, NDArray[Any]]
_COMPRESSED = {cls.__name__: cls for cls in (sparse.csr_array, sparse.csc_array, sparse.csr_matrix, sparse.csc_matrix)}


class NotPackable(TypeError):
    """A value that JSON and arrays cannot hold."""


def _refuse(value: Any) -> Any:
    raise NotPackable(f"a {type(value).__name__} cannot be written as JSON and arrays")


def pack(value: Any, arrays: Arrays, other: Callable[[Any], Any] = _refuse) -> Any:
    """The value as JSON, with its arrays moved into `arrays`. `other` turns any other object into packable values."""

    def packed(item: Any) -> Any:
        return pack(item, arrays, other)

    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        name = f"a{len(arrays)}"
        arrays[name] = np.asarray(value)
        return {"array" if isinstance(value, np.ndarray) else "scalar": name}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if sparse.issparse(value):
        matrix = value if type(value).__name__ in _COMPRESSED else value.tocsr()
        parts = [packed(part) for part in (matrix.data, matrix.indices, matrix.indptr)]
        return {"sparse": [type(matrix).__name__, [int(size) for size in matrix.shape], *parts]}
    if type(value) in (list, tuple):
        return {type(value).__name__: [packed(item) for item in value]}
    if type(value) is dict:
        return {"dict": [[packed(key), packed(item)] for key, item in value.items()]}
    return {"other": packed(other(value))}


def unpack(tree: Any, arrays: Mapping[str, NDArray[Any]], other: Callable[[Any], Any] = _refuse) -> Any:
    """The reverse of `pack`."""

    def unpacked(item: Any) -> Any:
        return unpack(item, arrays, other)

    if not isinstance(tree, dict):
        return tree
    match next(iter(tree.items())):
        case "array", name:
            return arrays[name]
        case "scalar", name:
            return arrays[name][()]
        case "sparse", [kind, shape, *parts]:
            matrix = _COMPRESSED[kind](tuple(map(unpacked, parts)), shape=tuple(shape))
            check_indices(matrix if matrix.format == "csr" else matrix.T, "the stored matrices")
            return matrix
        case "list", items:
            return list(map(unpacked, items))
        case "tuple", items:
            return tuple(map(unpacked, items))
        case "dict", items:
            return {unpacked(key): unpacked(item) for key, item in items}
        case "other", inner:
            return other(unpacked(inner))
    raise ValueError(f"not a packed value: {str(tree)[:80]}")
