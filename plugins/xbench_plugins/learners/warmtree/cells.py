"""Finding similar dense vectors without reading them all: an inverted file (Sivic and Zisserman 2003).

The vectors are grouped by spherical k-means, and a query reads only the cells whose centres are nearest to it.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray
from scipy import sparse

import xbench
from xbench_plugins.kernels.arrays import Floats, Ids, Offsets
from xbench_plugins.kernels.dense import unit_vectors
from xbench_plugins.kernels.jit import kernel
from xbench_plugins.kernels.selection import key_id, make_key, select_best
from xbench_plugins.kernels.simd import prefetch, vector_address
from xbench_plugins.kernels.threads import map_ranges

WIDTH = 128
# In a unit vector's bytes, this stands for 1. Few of its entries are over a half, and those are cut.
UNIT = 256
_CELLS_PER_ROOT = 2
_SAMPLE_PER_CELL, _ITERATIONS = 24, 4
_MOST_CELLS_READ = 32
_BLOCK_VECTORS = 1024
_AHEAD = 16

Bytes = NDArray[np.int8]


@xbench.stored_as("warmtree.Cells")
class Cells(NamedTuple):
    centres: Bytes
    starts: Offsets
    vectors: Bytes
    """One cell after another."""

    @classmethod
    def of(cls, vectors: Bytes, random: np.random.Generator, threads: int) -> tuple[Self, NDArray[np.intp]]:
        """Group some vectors. Also returns the row that each came from."""
        count = math.ceil(_CELLS_PER_ROOT * len(vectors) ** 0.5)
        sample = vectors[random.permutation(len(vectors))[: _SAMPLE_PER_CELL * count]].astype(np.float32)
        centres = sample[:count]
        for _ in range(_ITERATIONS):
            places = _nearest_centres(sample, centres, threads), np.arange(len(sample))
            members = sparse.csr_array((np.ones(len(sample), np.float32), places))
            centres = unit_vectors(members @ sample)
        cells = _nearest_centres(vectors, centres, threads)
        used, sizes = np.unique(cells, return_counts=True)
        order = np.argsort(cells, kind="stable")
        return cls(as_bytes(centres[used]), np.cumsum([0, *sizes]), vectors[order]), order

    def nearest(self, queries: Bytes, k: int, budget: int) -> Ids:
        """For each query, the places in `vectors` of its k nearest among the `budget` that it reads, padded with -1."""
        found = np.full((len(queries), k), -1, np.int32)
        _nearest(self, queries, budget, found)
        return found


def as_bytes(unit: Floats) -> Bytes:
    """Unit vectors at a quarter of the size."""
    return np.rint(UNIT * unit).clip(-127, 127).astype(np.int8)


def _nearest_centres(vectors: Bytes | Floats, centres: Floats, threads: int) -> NDArray[np.intp]:
    def block(start: int, stop: int) -> NDArray[np.intp]:
        return (vectors[start:stop] @ centres.T).argmax(axis=1)

    return np.concatenate(map_ranges(block, len(vectors), threads, _BLOCK_VECTORS))


@intrinsic
def product(_: Any, left: Any, row: Any, right: Any, other: Any) -> Any:
    """`product(left, row, right, other)` is `left[row] @ right[other]`, in half the time that a loop takes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored, wide = (ir.VectorType(ir.IntType(bits), WIDTH) for bits in (8, 32))

        def load(kind: Any, array: Any, number: Any) -> Any:
            address = vector_address(context, builder, kind, array, builder.mul(number, number.type(WIDTH)), stored)
            return builder.sext(builder.load(address, align=1), wide)

        terms = builder.mul(load(left, *arguments[:2]), load(right, *arguments[2:]))
        kind = ir.FunctionType(wide.element, [wide])
        add_up = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.add.v{WIDTH}i32")
        return builder.sitofp(builder.call(add_up, [terms]), ir.FloatType())

    return types.float32(left, types.int64, right, types.int64), generate


@kernel
def _nearest(cells: Cells, queries: Bytes, budget: int, found: Ids) -> None:
    centres, starts, vectors = cells
    flat = vectors.reshape(vectors.size)
    by_cell, keys = np.empty(len(centres), np.int64), np.empty(budget, np.int64)
    for row in range(len(queries)):
        if product(queries, row, queries, row) == 0:
            continue
        for cell in range(len(centres)):
            by_cell[cell] = make_key(product(queries, row, centres, cell), cell)
        near, count = select_best(by_cell, _MOST_CELLS_READ), 0
        for done in range(len(near)):
            cell = key_id(select_best(near[done:], 1)[0])
            for place in range(starts[cell], min(starts[cell + 1], starts[cell] + budget - count)):
                for line in range(0, WIDTH, 64):
                    prefetch(flat, (place + _AHEAD) * WIDTH + line)
                keys[count] = make_key(product(queries, row, vectors, place), place)
                count += 1
        for slot, key in enumerate(select_best(keys[:count], found.shape[1])):
            found[row, slot] = key_id(key)


@kernel
def byte_cosines(queries: Bytes, vectors: Bytes, places: Ids) -> Floats:
    """Between each query and the vectors at its places, or 0 under padding."""
    cosines = np.zeros(places.shape, np.float32)
    for row in range(len(places)):
        for slot, place in enumerate(places[row]):
            if place >= 0:
                cosines[row, slot] = product(queries, row, vectors, place) / UNIT**2
    return cosines
