"""A small dual encoder, trained from scratch: a text's vector is the weighted sum of its terms' vectors.

A label's vector is that of its text, plus one of its own. Unlike a tree's classifiers, the terms' vectors are shared by
all labels, so a rare label gains from what common ones teach, such as a word's translation.

The loss is a softmax over the labels of a batch, which leaves a row's other true labels out of the denominator (Gupta
and others 2024). A batch is made of runs of rows with similar labels, so that its negatives are hard ones.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

import xbench
from xbench_plugins.kernels.arrays import Csr, Floats, Ids, to_kernel
from xbench_plugins.kernels.csr import column_sizes, keep_largest, row_count, row_sizes, side_by_side, unit_length
from xbench_plugins.kernels.dense import dot, set_scaled, unit_vectors
from xbench_plugins.kernels.jit import fast_kernel, kernel
from xbench_plugins.kernels.randomness import Stream, new_stream, next_bits, shuffle
from xbench_plugins.kernels.scratch import zeroed_ids
from xbench_plugins.kernels.simd import prefetch
from xbench_plugins.kernels.threads import one_blas_thread
from xbench_plugins.learners.warmtree.cells import WIDTH, Bytes, as_bytes
from xbench_plugins.learners.warmtree.views import Flags

_MAX_TERMS = 250_000
_LABEL_TERMS = 64
# Many rows need few passes, and so do rows with many labels.
_ROW_VISITS, _PAIR_VISITS, _FEWEST_PASSES, _MOST_PASSES = 600_000, 3_000_000, 2, 8
_BATCH_ROWS, _RUN_ROWS, _BATCH_PAIRS = 256, 8, 768
_KEPT_SHARE = 0.6
_SHARPNESS = 12
_RATE, _FIRST_SQUARE = 1.0, 0.01
# Training waits on memory, so the vectors are 16-bit integers, in which this stands for 1.
_UNIT = 2048
_AHEAD = 6
_BLOCK_VECTORS = 4096

Shorts = NDArray[np.int16]


@xbench.stored_as("warmtree.Encoder")
class Encoder(NamedTuple):
    places: Ids
    """For each term, its row of `terms`, or -1 if it is too rare to have one."""
    terms: Bytes
    labels: Bytes

    def encode(self, rows: Csr) -> Floats:
        every_row = np.arange(row_count(rows), dtype=np.int32)
        return _encoded(rows, every_row, self.places, self.terms)

    def encode_labels(self, labels: Csr) -> Floats:
        """The direction of the weighted sum of each row's labels."""
        return unit_vectors(_sums(labels, self.labels))

    def cosines(self, vectors: Floats, labels: Ids) -> Floats:
        """Between each row's vector and each of its labels."""
        return _cosines(vectors, self.labels, labels)


def fit_encoders(
    rows: Csr, labels: Csr, label_texts: Csr | None, order: Ids, is_late: Flags | None, random: np.random.Generator
) -> list[Encoder]:
    """Train without the late rows, if there are any, and then go on with them. Return the encoder after each stage.

    Args:
        rows: The rows' terms, at unit length.
        labels: The rows' labels.
        label_texts: The labels' terms, in the same columns as the rows'.
        order: The labels that rows have, with similar ones close together.
        is_late: Which rows the first stage must not see.
        random: Draws the first vectors, the batches and the terms to drop.
    """
    if label_texts is None:
        label_texts = to_kernel(sparse.csr_array((labels.columns, rows.columns)))
    trainer, numbers = _Trainer(rows, labels, label_texts, order, random), np.arange(row_count(rows), dtype=np.int32)
    enough = min(_ROW_VISITS // len(numbers), _PAIR_VISITS // max(len(labels.ids), 1))
    passes = int(np.clip(enough, _FEWEST_PASSES, _MOST_PASSES))
    early = numbers if is_late is None else numbers[~is_late]
    for _ in range(passes):
        trainer.pass_over(early)
    if is_late is None:
        return [trainer.encoder()]
    first, late = trainer.encoder(), numbers[is_late]
    for _ in range(passes // 2):
        # Some early rows go with the late ones, or the labels that only they have would drift.
        trainer.pass_over(np.concatenate([late, random.permutation(early)[: len(late) // 2]]))
    return [first, trainer.encoder()]


class _Trainer:
    """Adagrad, on one thread."""

    def __init__(self, rows: Csr, labels: Csr, label_texts: Csr, order: Ids, random: np.random.Generator) -> None:
        self.rows, self.labels, self.random = rows, labels, random
        label_texts = unit_length(keep_largest(label_texts, _LABEL_TERMS))
        counts = column_sizes(rows) + column_sizes(label_texts)
        commonest = np.sort(np.argsort(-counts, kind="stable")[:_MAX_TERMS])
        self.term_count = len(commonest)
        self.places = np.full(rows.columns + labels.columns, -1, np.int32)
        self.places[commonest] = np.arange(self.term_count)
        self.places[rows.columns :] = self.term_count + np.arange(labels.columns)
        self.label_terms = side_by_side(label_texts, to_kernel(sparse.eye_array(labels.columns)), 1.0)
        self.positions = np.zeros(labels.columns, np.int32)
        self.positions[order] = np.arange(len(order))

        bound = int(_UNIT * (3 / WIDTH) ** 0.5)  # for vectors of about unit length
        self.table = random.integers(-bound, bound, (self.term_count + labels.columns, WIDTH), np.int16)
        self.table[self.term_count :] //= 10
        self.squares = np.full(len(self.table), _FIRST_SQUARE, np.float32)

    def pass_over(self, rows: Ids) -> None:
        rows = rows[row_sizes(self.labels)[rows] > 0]
        with one_blas_thread():
            for batch in self._batches(rows) if len(rows) else []:
                self._step(batch)

    def encoder(self) -> Encoder:
        """The encoder as it stands."""
        every_label = np.arange(self.labels.columns, dtype=np.int32)
        blocks = np.array_split(every_label, len(every_label) // _BLOCK_VECTORS + 1)
        labels = [as_bytes(_encoded(self.label_terms, block, self.places, self.table)) for block in blocks]
        terms = _scaled_to_bytes(self.table[: self.term_count])
        return Encoder(self.places[: self.rows.columns], terms, np.vstack(labels))

    def _batches(self, rows: Ids) -> list[Ids]:
        rows, (starts, ids, _, _) = self.random.permutation(rows), self.labels
        one_label = ids[self.random.integers(starts[rows], starts[rows + 1])]
        rows = rows[np.argsort(self.positions[one_label], kind="stable")]
        run_keys = self.random.permutation(len(rows))[np.arange(len(rows)) // _RUN_ROWS]
        return np.array_split(rows[np.argsort(run_keys, kind="stable")], -(-len(rows) // _BATCH_ROWS))

    def _step(self, batch: Ids) -> None:
        stream = new_stream(int(self.random.integers(2**31)), 0)
        present, truth = _batch_labels(self.labels, batch, _BATCH_PAIRS, stream, zeroed_ids(self.labels.columns))
        sides = (
            _sample(self.rows, batch, self.places, _KEPT_SHARE, stream),
            _sample(self.label_terms, present, self.places, 1.0, stream),
        )
        row_sums, label_sums = (_sums(side, self.table) / np.float32(_UNIT) for side in sides)
        for side, slopes in zip(sides, gradients(row_sums, label_sums, truth), strict=True):
            _adagrad_step(side, slopes, self.table, self.squares)


def gradients(row_sums: Floats, label_sums: Floats, truth: Csr) -> tuple[Floats, Floats]:
    """The loss's gradient in each side's vectors, over the sharpness. A row weighs the root of its number of labels."""
    (rows, row_lengths), (labels, label_lengths) = _directions(row_sums), _directions(label_sums)
    errors = (_SHARPNESS * rows) @ labels.T
    _odds_to_errors(np.exp(errors, out=errors), truth)
    return _before_scaling(errors @ labels, rows, row_lengths), _before_scaling(errors.T @ rows, labels, label_lengths)


def _scaled_to_bytes(vectors: Shorts) -> Bytes:
    """Only directions are compared, so the scale need not be kept."""
    scale = np.float32(127 / max(vectors.max(initial=0), -vectors.min(initial=0), 1e-30))
    blocks = np.array_split(vectors, len(vectors) // _BLOCK_VECTORS + 1)
    return np.vstack([np.rint(np.multiply(block, scale)).astype(np.int8) for block in blocks])


def _encoded(matrix: Csr, rows: Ids, places: Ids, table: Shorts | Bytes) -> Floats:
    return unit_vectors(_sums(_sample(matrix, rows, places, 1.0, new_stream(0, 0)), table))


@kernel
def _batch_labels(labels: Csr, batch: Ids, most: int, stream: Stream, places: Ids) -> tuple[Ids, Csr]:
    """The labels of a sample of the batch's pairs, and rows × those labels. The sample caps a step's cost."""
    starts = np.zeros(len(batch) + 1, np.int64)
    for number, row in enumerate(batch):
        starts[number + 1] = starts[number] + labels.starts[row + 1] - labels.starts[row]
    pairs = np.empty(starts[-1], np.int32)
    for number, row in enumerate(batch):
        for at in range(starts[number + 1] - starts[number]):
            pairs[starts[number] + at] = labels.ids[labels.starts[row] + at]
    present, count = pairs.copy(), 0
    shuffle(stream, present)
    for label in present[:most]:
        if not places[label]:
            present[count], places[label] = label, count + 1
            count += 1
    kept, stops = 0, starts.copy()
    for number in range(len(batch)):
        for label in pairs[stops[number] : stops[number + 1]]:
            pairs[kept] = places[label] - 1
            kept += places[label] > 0
        starts[number + 1] = kept
    for label in present[:count]:
        places[label] = 0
    return present[:count], Csr(starts, pairs[:kept], np.ones(kept, np.float32), count)


@kernel
def _sample(matrix: Csr, rows: Ids, places: Ids, share: float, stream: Stream) -> Csr:
    """Some rows, with a random share of their terms, each renumbered by its place in the table."""
    starts, size = np.zeros(len(rows) + 1, np.int64), 1
    for row in rows:
        size += matrix.starts[row + 1] - matrix.starts[row]
    ids, values, count = np.empty(size, np.int32), np.empty(size, np.float32), np.uint64(0)
    state, bound = next_bits(stream), np.uint64(share * 2**32)
    for number, row in enumerate(rows):
        first = drawn = count
        for at in range(np.uint64(matrix.starts[row]), np.uint64(matrix.starts[row + 1])):
            # A linear congruential draw is good enough here, and several times as quick as the stream's.
            state = state * np.uint64(6364136223846793005) + np.uint64(1)
            ids[drawn], values[drawn] = matrix.ids[at], matrix.values[at]
            drawn += np.uint64(state >> np.uint64(32) < bound)
        for at in range(first, drawn):
            place = places[np.uint32(ids[at])]
            ids[count], values[count] = place, values[at]
            count += np.uint64(place >= 0)
        starts[number + 1] = count
    return Csr(starts, ids[:count], values[:count], len(places))


@fast_kernel
def _sums(rows: Csr, table: Shorts | Bytes) -> Floats:
    starts, ids, values, _ = rows
    width = table.shape[1]
    sums, flat = np.zeros((len(starts) - 1, width), np.float32), table.reshape(table.size)
    for row in range(len(sums)):
        for at in range(starts[row], starts[row + 1]):
            coming = ids[min(at + _AHEAD, len(ids) - 1)] * width
            for line in range(0, WIDTH + 1, 32):
                prefetch(flat, coming + line)
            term, value = np.uint64(ids[at]), values[at]
            for lane in range(width):
                sums[row, lane] += value * np.float32(table[term, lane])
    return sums


@fast_kernel
def _directions(vectors: Floats) -> tuple[Floats, Floats]:
    """The vectors at unit length, and their lengths."""
    units, lengths = np.empty_like(vectors), np.empty(len(vectors), np.float32)
    for row in range(len(vectors)):
        lengths[row] = np.sqrt(dot(vectors[row], vectors[row]))
        set_scaled(units[row], 1 / max(lengths[row], 1e-30), vectors[row])
    return units, lengths


@fast_kernel
def _odds_to_errors(odds: Floats, truth: Csr) -> None:
    """Replace each label's odds by the loss's gradient in its logit."""
    positives = np.empty(odds.shape[1], np.float32)
    for row in range(len(odds)):
        own, true = odds[row], truth.ids[truth.starts[row] : truth.starts[row + 1]]
        for at, label in enumerate(true):
            positives[at], own[label] = own[label], 0
        negatives, total = np.float32(0), np.float32(0)
        for label in range(len(own)):
            negatives += own[label]
        for at in range(len(true)):
            positives[at] = 1 / (np.sqrt(len(true)) * (positives[at] + negatives))
            total += positives[at]
        for label in range(len(own)):
            own[label] *= total
        for at, label in enumerate(true):
            own[label] = -positives[at] * negatives


@fast_kernel
def _before_scaling(slopes: Floats, units: Floats, lengths: Floats) -> Floats:
    """Carry a gradient back through the scaling to unit length."""
    for row in range(len(slopes)):
        along, factor = dot(slopes[row], units[row]), np.float32(1 / max(lengths[row], 0.1))
        for lane in range(slopes.shape[1]):
            slopes[row, lane] = factor * (slopes[row, lane] - along * units[row, lane])
    return slopes


@fast_kernel
def _adagrad_step(rows: Csr, slopes: Floats, table: Shorts, squares: Floats) -> None:
    """Each term has one rate for its whole vector."""
    starts, ids, values, _ = rows
    flat, width = table.reshape(table.size), table.shape[1]
    steps = np.empty(len(ids), np.float32)
    for row in range(len(slopes)):
        square = dot(slopes[row], slopes[row])
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            term, value = np.uint64(ids[at]), values[at]
            squares[term] += value * value * square
            steps[at] = np.float32(_RATE * _UNIT) * value / np.sqrt(squares[term])
    for row in range(len(slopes)):
        for at in range(starts[row], starts[row + 1]):
            coming = ids[min(at + _AHEAD, len(ids) - 1)] * width
            for line in range(0, WIDTH + 1, 32):
                prefetch(flat, coming + line)
            term, step = np.uint64(ids[at]), steps[at]
            for lane in range(width):
                moved = np.int32(table[term, lane]) - np.int32(np.rint(step * slopes[row, lane]))
                table[term, lane] = min(max(np.int32(moved), np.int32(-32767)), np.int32(32767))


@fast_kernel
def _cosines(vectors: Floats, table: Bytes, chosen: Ids) -> Floats:
    cosines, width = np.empty(chosen.shape, np.float32), table.shape[1]
    for row in range(len(chosen)):
        for slot in range(chosen.shape[1]):
            product, square, label = np.float32(0), np.float32(1e-6), np.uint64(max(chosen[row, slot], 0))
            for lane in range(width):
                entry = np.float32(table[label, lane])
                product, square = product + entry * vectors[row, lane], square + entry * entry
            cosines[row, slot] = product / np.sqrt(square) if chosen[row, slot] >= 0 else 0
    return cosines
