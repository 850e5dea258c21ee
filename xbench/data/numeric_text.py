"""Sparse matrices as lines of text. Arrow does the formatting: it is quick, and gives the shortest exact decimals."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

_BLOCK_ROWS = 4096


def matrix_text(matrix: csr_array) -> Iterator[bytes]:
    """The Repository's plain matrix: a header `rows columns`, then `j:v j:v` for each row."""
    yield header(*matrix.shape)
    for rows in _blocks(matrix):
        yield _lines(_pairs(matrix[rows], 0))


def labelled_text(features: csr_array, labels: csr_array, first_feature: int) -> Iterator[bytes]:
    """`l1,l2 f:v f:v` for each row. A row with neither is one space, which readers tell from a stray blank line."""
    for rows in _blocks(labels):
        block = labels[rows]
        ids = _joined(block, pa.array(block.indices).cast(pa.string()), ",")
        yield _lines(pc.binary_join_element_wise(ids, _pairs(features[rows], first_feature), " "))


def header(*counts: int) -> bytes:
    return " ".join(map(str, counts)).encode() + b"\n"


def _blocks(matrix: csr_array) -> Iterator[slice]:
    return (slice(start, start + _BLOCK_ROWS) for start in range(0, matrix.shape[0], _BLOCK_ROWS))


def _pairs(matrix: csr_array, first_column: int) -> pa.Array:
    columns, values = (pa.array(part).cast(pa.string()) for part in (matrix.indices + first_column, matrix.data))
    return _joined(matrix, pc.binary_join_element_wise(columns, values, ":"), " ")


def _joined(matrix: csr_array, entries: pa.Array, separator: str) -> pa.Array:
    return pc.binary_join(pa.ListArray.from_arrays(matrix.indptr.astype("int32"), entries), separator)


def _lines(rows: pa.Array) -> bytes:
    return "".join(f"{row}\n" for row in rows.to_pylist()).encode()
