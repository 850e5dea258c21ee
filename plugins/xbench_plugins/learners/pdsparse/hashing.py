"""A hash table from labels to numbers, stored in a range of cells, whose probes rarely branch.

A bucket is one cache line: eight keys, then their eight values. It fills from the front, and overflows into the next
bucket. A key is a label plus one, so that zeroed cells are an empty table. `keys` and `values` are two views of the
same cells.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from xbench_plugins.kernels.arrays import Floats, Ids
from xbench_plugins.kernels.jit import inline_kernel

SLOTS = 8
BUCKET = 2 * SLOTS
ABSENT = SLOTS
"""Where a missing label's value is: a cell of the first bucket, which belongs to no table and stays zero."""


@inline_kernel
def home_bucket(label: int, buckets: int) -> int:
    """The first cell of the label's own bucket, counted from its table's start. All tables share one hash."""
    return BUCKET * ((((label * 0x9E3779B1) & 0xFFFFFFFF) * buckets) >> 32)


@inline_kernel
def find(keys: Ids, start: int, buckets: int, label: int) -> int:
    """The cell that holds the label's value, or `ABSENT`."""
    at = start + home_bucket(label, buckets)
    slot = _slot_of(keys, at, label + 1)
    # One branch tests both that the label is missing and that the bucket is full, so may have overflowed.
    while slot + (keys[np.uint64(at + SLOTS - 1)] == 0) * BUCKET == SLOTS:
        at = at + BUCKET if at + BUCKET < start + buckets * BUCKET else start
        slot = _slot_of(keys, at, label + 1)
    return at + SLOTS + slot if slot < SLOTS else ABSENT


@inline_kernel
def insert(keys: Ids, values: Floats, start: int, buckets: int, label: int, value: float) -> None:
    """Add a label that the table lacks. The table must have a free slot."""
    at = start + home_bucket(label, buckets)
    while keys[np.uint64(at + SLOTS - 1)] != 0:
        at = at + BUCKET if at + BUCKET < start + buckets * BUCKET else start
    at += _slot_of(keys, at, 0)
    keys[np.uint64(at)], values[np.uint64(at + SLOTS)] = label + 1, value


@intrinsic
def _slot_of(_: Any, keys: Any, at: Any, key: Any) -> Any:
    """The first position of `key` among the eight keys from `at`, or 8, by one SIMD comparison."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(32), SLOTS)
        first = builder.gep(context.make_array(keys)(context, builder, arguments[0]).data, [arguments[1]])
        bucket = builder.load(builder.bitcast(first, vector.as_pointer()), align=4)
        wanted = builder.insert_element(vector(None), arguments[2], ir.IntType(32)(0))
        equal = builder.icmp_signed("==", bucket, builder.shuffle_vector(wanted, wanted, vector(None)))
        return builder.zext(builder.cttz(builder.bitcast(equal, ir.IntType(SLOTS)), ir.IntType(1)(0)), ir.IntType(64))

    return types.int64(keys, types.int64, types.int32), generate
