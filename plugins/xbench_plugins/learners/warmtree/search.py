"""Finding similar rows at a cost that does not grow with their number."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

import xbench
from xbench_plugins.kernels.arrays import Csr, Floats, Ids, Offsets
from xbench_plugins.kernels.csr import keep_largest, row_count
from xbench_plugins.kernels.jit import fast_kernel, kernel
from xbench_plugins.kernels.scratch import zeroed_floats
from xbench_plugins.kernels.selection import key_id, make_key, select_best
from xbench_plugins.kernels.simd import prefetch

_POSTINGS = 1500
_QUERY_ENTRIES = 100
# An int32 with a longer id than this has too few bits left for the value.
_MAX_ID_BITS = 22
_MAGNITUDE_BINS = 256


@xbench.stored_as("warmtree.Packed")
class Packed(NamedTuple):
    """A sparse matrix at half the size: an entry holds its column in the low bits, and above it its rounded value."""

    starts: Offsets
    entries: NDArray[np.signedinteger]
    id_bits: int
    scale: float
    columns: int

    @classmethod
    def of(cls, matrix: Csr, exact: bool = False) -> Self:
        id_bits = matrix.columns.bit_length()
        entries: np.ndarray = np.empty(len(matrix.ids), np.int64 if exact or id_bits > _MAX_ID_BITS else np.int32)
        largest = max(float(matrix.values.max(initial=1e-30)), -float(matrix.values.min(initial=0)))
        # A power of two, so that rounding touches only the bits that do not fit.
        scale = 2.0 ** (np.frexp(largest * 1.01)[1].item() + 1 + id_bits - 8 * entries.itemsize)
        _pack(matrix, id_bits, scale, entries)
        return cls(matrix.starts, entries, id_bits, scale, matrix.columns)


@xbench.stored_as("warmtree.Index")
class Index(NamedTuple):
    """Items, and for each of their columns a list of the items with the largest values in it, the largest first."""

    items: Packed
    postings: Packed
    budget: int = 0
    """About how many postings a query reads. With 0 it reads the whole lists of its 100 largest entries."""

    @classmethod
    def of(cls, items: Csr, budget: int, listed: int | None = None) -> Self:
        """Index the items. Each is listed under its `listed` largest entries, or else under all."""
        postings = _postings(items if listed is None else keep_largest(items, listed), min(budget, _POSTINGS))
        return cls(Packed.of(items), Packed.of(postings), budget)

    def shortlist(self, queries: Csr, k: int) -> Ids:
        """For each query, the k items with the largest products as the postings estimate them, padded with -1."""
        found = np.full((row_count(queries), k), -1, np.int32)
        queries = queries if self.budget else keep_largest(queries, _QUERY_ENTRIES)
        _shortlist(queries, self.postings, self.budget or 2**40, zeroed_floats(self.postings.columns), found)
        return found

    def products(self, queries: Csr, chosen: Ids) -> Floats:
        """The product of each query with each of its chosen items, or 0 under padding."""
        return _products(queries, self.items, chosen, zeroed_floats(self.items.columns))

    def rows(self, chosen: Ids) -> Csr:
        """Some of the items."""
        return _unpack(self.items, chosen)


@kernel
def _pack(matrix: Csr, id_bits: int, scale: float, entries: NDArray[np.signedinteger]) -> None:
    for at in range(len(entries)):
        entries[at] = np.int64(np.rint(matrix.values[at] / scale)) << id_bits | matrix.ids[at]


@kernel
def _unpack(matrix: Packed, rows: Ids) -> Csr:
    starts = np.zeros(len(rows) + 1, np.int64)
    for place, row in enumerate(rows):
        starts[place + 1] = starts[place] + matrix.starts[row + 1] - matrix.starts[row]
    ids, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    for place, row in enumerate(rows):
        for at in range(starts[place], starts[place + 1]):
            entry = matrix.entries[matrix.starts[row] + at - starts[place]]
            ids[at], values[at] = entry & ((1 << matrix.id_bits) - 1), (entry >> matrix.id_bits) * matrix.scale
    return Csr(starts, ids, values, matrix.columns)


@kernel
def _postings(items: Csr, limit: int) -> Csr:
    """The transpose of rows of at most unit length, with each list roughly in falling magnitude and cut to a limit."""
    bins, first_in_bin = np.empty(len(items.ids), np.uint8), np.zeros(_MAGNITUDE_BINS + 1, np.int64)
    starts = np.zeros(items.columns + 1, np.int64)
    for at, column in enumerate(items.ids):
        bins[at] = (_MAGNITUDE_BINS - 1) * max(1 - np.sqrt(abs(items.values[at])), 0)
        first_in_bin[bins[at] + 1] += 1
        starts[column + 1] += 1
    for number in range(_MAGNITUDE_BINS):
        first_in_bin[number + 1] += first_in_bin[number]
    for column in range(items.columns):
        starts[column + 1] = starts[column] + min(starts[column + 1], limit)

    size = len(items.ids)
    rows, columns, values = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.float32)
    for row in range(len(items.starts) - 1):
        for at in range(items.starts[row], items.starts[row + 1]):
            place = first_in_bin[bins[at]]
            rows[place], columns[place], values[place] = row, items.ids[at], items.values[at]
            first_in_bin[bins[at]] += 1
    lists = Csr(starts, np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32), len(items.starts) - 1)
    ends = starts.copy()
    for place, column in enumerate(columns):
        if ends[column] < starts[column + 1]:
            lists.ids[ends[column]], lists.values[ends[column]] = rows[place], values[place]
            ends[column] += 1
    return lists


@kernel
def _shortlist(queries: Csr, postings: Packed, budget: int, sums: Floats, found: Ids) -> None:
    starts, entries, id_bits, _, _ = postings
    for row in range(len(found)):
        ids = queries.ids[queries.starts[row] : queries.starts[row + 1]]
        values = queries.values[queries.starts[row] : queries.starts[row + 1]]
        lengths = np.empty(len(ids), np.int64)
        for column in ids:
            prefetch(starts, column)
        for at, column in enumerate(ids):
            lengths[at] = starts[column + 1] - starts[column]
            prefetch(entries, starts[column])
        touched, count = np.empty(_share_budget(values, lengths, budget), np.uint32), np.uint64(0)
        for at, column in enumerate(ids):
            for place in range(np.uint64(starts[column]), np.uint64(starts[column] + lengths[at])):
                item = np.uint32(entries[place] & ((1 << id_bits) - 1))
                touched[count] = item
                count += np.uint64(sums[item] == 0)
                sums[item] += values[at] * np.float32(entries[place] >> id_bits)
        keys, count = np.empty(count, np.int64), np.uint64(0)
        for item in touched[: len(keys)]:
            keys[count] = make_key(sums[item], np.int64(item))
            count += np.uint64(sums[item] != 0)
            sums[item] = 0
        for place, key in enumerate(select_best(keys[:count], found.shape[1])):
            found[row, place] = key_id(key)


@kernel
def _share_budget(values: Floats, lengths: Offsets, budget: int) -> int:
    """Cut each list to a share of the budget that follows its squared query value. Returns the total length."""
    rate, total = 0.0, 0
    for _ in range(4):
        # What the short lists leave of their shares goes to the others.
        left, weight = budget, 1e-12
        for at in range(len(values)):
            is_whole = lengths[at] <= rate * values[at] ** 2
            left, weight = left - is_whole * lengths[at], weight + (not is_whole) * values[at] ** 2
        rate = max(rate, left / weight)
    for at in range(len(values)):
        lengths[at] = min(lengths[at], rate * values[at] ** 2)
        total += lengths[at]
    return total


@fast_kernel
def _products(queries: Csr, items: Packed, chosen: Ids, query: Floats) -> Floats:
    starts, entries, id_bits, scale, _ = items
    products = np.zeros(chosen.shape, np.float32)
    for row in range(len(chosen)):
        if queries.starts[row] == queries.starts[row + 1]:
            continue
        for item in chosen[row]:
            for line in range(4):
                prefetch(entries, starts[max(item, 0)] + 16 * line)
        for at in range(queries.starts[row], queries.starts[row + 1]):
            query[queries.ids[at]] = queries.values[at]
        for slot, item in enumerate(chosen[row]):
            if item >= 0:
                total = np.float32(0)
                for at in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                    total += np.float32(entries[at] >> id_bits) * query[np.uint32(entries[at] & ((1 << id_bits) - 1))]
                products[row, slot] = total * scale
        for at in range(queries.starts[row], queries.starts[row + 1]):
            query[queries.ids[at]] = 0
    return products
