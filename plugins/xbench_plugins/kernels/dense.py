"""Tall dense matrices with one short vector a row: factors, embeddings, centroids."""

from itertools import pairwise

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Doubles, Floats
from xbench_plugins.kernels.jit import fast_kernel, inline_kernel
from xbench_plugins.kernels.threads import map_threads

_MIN_ROWS, _MAX_BLOCKS = 1024, 64
# From this much work on, even a few rows are worth two blocks.
_MIN_WORK_TO_SPLIT = 8192


def row_blocks(rows: int) -> list[slice]:
    """Blocks of equally many rows, few enough that each may return a small matrix."""
    count = _block_count(rows)
    return [slice(rows * block // count, rows * (block + 1) // count) for block in range(count)]


def even_blocks(matrix: Csr, row_cost: int = 1) -> list[slice]:
    """Blocks of rows with equal work, where a row costs its entries plus `row_cost`. Some labels are on most rows."""
    rows = len(matrix.starts) - 1
    work = matrix.starts + row_cost * np.arange(rows + 1)
    count = max(_block_count(rows), 2 if work[-1] >= _MIN_WORK_TO_SPLIT else 1)
    cuts = np.searchsorted(work, np.arange(count + 1) * work[-1] // count)
    return [slice(start, stop) for start, stop in pairwise(np.unique(cuts).tolist())]


def _block_count(rows: int) -> int:
    """A power of two, which the usual numbers of threads share evenly."""
    return min(1 << (rows // (2 * _MIN_ROWS)).bit_length(), _MAX_BLOCKS)


def gram(left: Floats, right: Floats, threads: int) -> Doubles:
    """leftᵀ right, for two tall matrices."""
    parts = map_threads(lambda rows: left[rows].T @ right[rows], row_blocks(len(left)), threads)
    return np.sum(parts, axis=0, dtype=np.float64)


def transform(tall: Floats, small: Floats | Doubles, threads: int) -> Floats:
    """tall @ small."""
    small = small.astype(np.float32)
    product = np.empty((len(tall), small.shape[1]), np.float32)
    map_threads(lambda rows: np.matmul(tall[rows], small, out=product[rows]), row_blocks(len(tall)), threads)
    return product


def multiply(matrix: Csr, tall: Floats, threads: int) -> Floats:
    """matrix @ tall. A row of the result is rounded in the same way whatever rows come with it."""
    product = np.zeros((len(matrix.starts) - 1, tall.shape[1]), np.float32)
    map_threads(lambda rows: _multiply(matrix, tall, rows.start, rows.stop, product), even_blocks(matrix), threads)
    return product


def lengths(vectors: Floats) -> Doubles:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))


def unit_vectors(vectors: Floats) -> Floats:
    """Each row scaled to length 1. A row of zeros stays so."""
    return (vectors / np.maximum(lengths(vectors), 1e-30).astype(np.float32)[:, None]).astype(np.float32, copy=False)


def random_vectors(random: np.random.Generator, rows: int, width: int, length: float) -> Floats:
    """Vectors in random directions, of about the given length."""
    vectors = random.random((rows, width), np.float32)
    vectors -= 0.5
    vectors *= length * (12 / width) ** 0.5
    return vectors


@inline_kernel
def dot(left: Floats, right: Floats) -> np.float32:
    total = np.float32(0)
    for at in range(len(left)):
        total += left[at] * right[at]
    return total


@inline_kernel
def add_scaled(target: Floats, scale: float | np.floating, source: Floats) -> None:
    """target += scale · source, without a temporary array."""
    factor = np.float32(scale)
    for at in range(len(target)):
        target[at] += factor * source[at]


@inline_kernel
def set_scaled(target: Floats, scale: float | np.floating, source: Floats) -> None:
    """target = scale · source, without a temporary array."""
    factor = np.float32(scale)
    for at in range(len(target)):
        target[at] = factor * source[at]


@fast_kernel
def _multiply(matrix: Csr, tall: Floats, start: int, stop: int, product: Floats) -> None:
    starts, ids, values, _ = matrix
    for row in range(start, stop):
        total = product[row]
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            add_scaled(total, values[at], tall[np.uint32(ids[at])])
