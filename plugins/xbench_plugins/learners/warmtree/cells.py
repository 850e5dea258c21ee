"""Finding similar dense vectors without reading them all: an inverted file (Sivic and Zisserman 2003).

The vectors are grouped by spherical k-means, and a query reads only the cells whose centres are nearest to it.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

import xbench
from xbench_plugins.kernels.arrays import Floats, Ids, Offsets
from xbench_plugins.kernels.dense import unit_vectors
from xbench_plugins.kernels.jit import inline_kernel, kernel
from xbench_plugins.kernels.selection import key_id, make_key, select_best
from xbench_plugins.kernels.simd import prefetch
from xbench_plugins.kernels.threads import map_ranges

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
        used, cells, sizes = np.unique(
            _nearest_centres(vectors, centres, threads), return_inverse=True, return_counts=True
        )
        order = np.argsort(cells, kind="stable")
        return cls(as_bytes(centres[used]), np.cumsum([0, *sizes]), vectors[order]), order

    def nearest(self, queries: Bytes, k: int, budget: int) -> Ids:
        """For each query, the places in `vectors` of its k nearest among the `budget` that it reads, padded with -1."""
        found = np.full((len(queries), k), -1, np.int32)
        _nearest(self, queries, budget, found)
        return found

    def cosines(self, queries: Bytes, places: Ids) -> Floats:
        """Between each query and the vectors at its places, or 0 under padding."""
        return _products(queries, self.vectors, places) / UNIT**2


def as_bytes(unit: Floats) -> Bytes:
    return np.rint(UNIT * unit).clip(-127, 127).astype(np.int8)


def _nearest_centres(vectors: Bytes | Floats, centres: Floats, threads: int) -> NDArray[np.intp]:
    def block(start: int, stop: int) -> NDArray[np.intp]:
        return (vectors[start:stop] @ centres.T).argmax(axis=1)

    return np.concatenate(map_ranges(block, len(vectors), threads, _BLOCK_VECTORS))


@inline_kernel
def product(left: Bytes, row: int, right: Bytes, other: int) -> np.float32:
    total = np.int32(0)
    for lane in range(left.shape[1]):
        total = np.int32(total + np.int32(left[np.uint64(row), lane]) * np.int32(right[np.uint64(other), lane]))
    return np.float32(total)


@kernel
def _nearest(cells: Cells, queries: Bytes, budget: int, found: Ids) -> None:
    centres, starts, vectors = cells
    flat, width = vectors.reshape(vectors.size), vectors.shape[1]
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
                prefetch(flat, (place + _AHEAD) * width)
                prefetch(flat, (place + _AHEAD) * width + width // 2)
                keys[count] = make_key(product(queries, row, vectors, place), place)
                count += 1
        for slot, key in enumerate(select_best(keys[:count], found.shape[1])):
            found[row, slot] = key_id(key)


@kernel
def _products(queries: Bytes, vectors: Bytes, places: Ids) -> Floats:
    products = np.zeros(places.shape, np.float32)
    for row in range(len(places)):
        for slot, place in enumerate(places[row]):
            if place >= 0:
                products[row, slot] = product(queries, row, vectors, place)
    return products
