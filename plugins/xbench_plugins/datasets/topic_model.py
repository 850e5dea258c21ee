"""The process behind `synthetic`. Any change to a constant or to the order of the draws changes the data.

Topics, labels and words all have a place on one ring. Labels and words are ranked by frequency, and each octave of
ranks (1, 2-3, 4-7, ...) is spread evenly round the ring. So a frequent label serves a wide arc of topics and a rare
one a single topic, as in a taxonomy.
"""

from typing import NamedTuple

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Doubles, Ids, Offsets
from xbench_plugins.kernels.jit import inline_kernel, kernel
from xbench_plugins.kernels.randomness import Stream, next_below, next_uniform, shuffle

# The item of rank r has the weight (r + FLAT_HEAD)^-exponent.
FLAT_HEAD = 5.0
EXPONENT = 0.8
BACKGROUND_EXPONENT = 1.1

LABELS_PER_TOPIC = 20
TOPIC_WORDS, LABEL_WORDS = 200, 12
NOISE_LABEL_SHARE = 0.15
LABEL_WORD_SHARE, TOPIC_WORD_SHARE = 0.1, 0.25
# A row that needs nearly all of a small vocabulary stops after this many draws for each item.
MAX_DRAWS_PER_ITEM = 20


class TopicModel(NamedTuple):
    """What the training and the test rows share. Ids are shuffled, so that they say nothing about frequency."""

    label_ids: Ids
    """The labels, the most frequent first."""
    word_ids: Ids
    topic_labels: Ids
    """A row for each topic, the largest first: its labels, the likeliest first."""
    topic_words: Ids
    label_words: Ids


def new_topic_model(stream: Stream, labels: int, words: int, labels_per_row: float) -> TopicModel:
    label_ids, word_ids, topics = (_shuffled(stream, n) for n in (labels, words, max(8, labels // LABELS_PER_TOPIC)))
    topic_places, topic_arc = topics / len(topics), 1 / len(topics)
    label_places = np.empty(labels)
    label_places[label_ids] = _places(labels)
    return TopicModel(
        label_ids,
        word_ids,
        _draw_nearby(stream, label_ids, topic_places, topic_arc, max(40, int(8 * labels_per_row))),
        _draw_nearby(stream, word_ids, topic_places, topic_arc, TOPIC_WORDS),
        _draw_nearby(stream, word_ids, label_places, topic_arc, LABEL_WORDS),
    )


def draw_rows(stream: Stream, model: TopicModel, rows: int, nonzeros: int, labels_per_row: float) -> tuple[Csr, Csr]:
    """Each row's word counts, and its labels. The ids within a row are not sorted."""
    topics, word_counts, label_counts = _draw_topics_and_sizes(
        stream, len(model.topic_labels), rows, nonzeros, labels_per_row
    )
    labels, words = _allocate(label_counts, len(model.label_ids)), _allocate(word_counts, len(model.word_ids))
    _draw_labels(stream, model, topics, label_counts, labels)
    _draw_words(stream, model, topics, word_counts, labels, words)
    return _trimmed(words), _trimmed(labels)


def _shuffled(stream: Stream, count: int) -> Ids:
    ids = np.arange(count, dtype=np.int32)
    shuffle(stream, ids)
    return ids


def _allocate(counts: Offsets, columns: int) -> Csr:
    total = int(np.minimum(counts, columns).sum())
    return Csr(np.zeros(len(counts) + 1, np.int64), np.empty(total, np.int32), np.ones(total, np.float32), columns)


def _trimmed(matrix: Csr) -> Csr:
    return matrix._replace(ids=matrix.ids[: matrix.starts[-1]], values=matrix.values[: matrix.starts[-1]])


@inline_kernel
def _power_law(stream: Stream, count: int, exponent: float) -> int:
    """A rank below `count`, by inverting the distribution function."""
    power = 1 - exponent
    low, high = FLAT_HEAD**power, (count + FLAT_HEAD) ** power
    return min(int((low + next_uniform(stream) * (high - low)) ** (1 / power) - FLAT_HEAD), count - 1)


@kernel
def _octave(rank: int, count: int) -> tuple[int, int]:
    """The first rank of this rank's octave, and how many ranks the octave holds."""
    size = 1
    while 2 * size <= rank + 1:
        size *= 2
    return size - 1, min(size, count - size + 1)


@kernel
def _places(count: int) -> Doubles:
    """Where each rank lies on the ring, from 0 to 1."""
    places = np.empty(count)
    for rank in range(count):
        first, size = _octave(rank, count)
        places[rank] = (rank - first) / size
    return places


@kernel
def _draw_nearby(stream: Stream, ids: Ids, places: Doubles, arc: float, each: int) -> Ids:
    """For each place, some ids: the power law picks an octave, and the place picks among its few nearest members."""
    drawn = np.empty((len(places), each), np.int32)
    for owner in range(len(places)):
        for slot in range(each):
            first, size = _octave(_power_law(stream, len(ids), EXPONENT), len(ids))
            member = int(places[owner] * size + next_uniform(stream) * max(arc * size, 2.0))
            drawn[owner, slot] = ids[first + member % size]
    return drawn


@kernel
def _draw_topics_and_sizes(
    stream: Stream, topic_count: int, rows: int, nonzeros: int, labels_per_row: float
) -> tuple[Offsets, Offsets, Offsets]:
    """Each row's topic, number of words and number of labels. The last is negative binomial, so some rows are long."""
    topics, words, labels = np.empty(rows, np.int64), np.empty(rows, np.int64), np.ones(rows, np.int64)
    one_more = (labels_per_row - 1) / (labels_per_row + 1)
    for row in range(rows):
        topics[row] = _power_law(stream, topic_count, EXPONENT)
        words[row] = nonzeros - nonzeros // 2 + next_below(stream, 2 * (nonzeros // 2) + 1)
        for _ in range(2):
            while next_uniform(stream) < one_more:
                labels[row] += 1
    return topics, words, labels


@kernel
def _draw_labels(stream: Stream, model: TopicModel, topics: Offsets, counts: Offsets, labels: Csr) -> None:
    last_row = np.full(labels.columns, -1, np.int32)
    end = 0
    for row in range(len(topics)):
        full = end + min(counts[row], labels.columns)
        for _ in range(MAX_DRAWS_PER_ITEM * counts[row]):
            if next_uniform(stream) < NOISE_LABEL_SHARE:
                label = model.label_ids[_power_law(stream, labels.columns, EXPONENT)]
            else:
                label = model.topic_labels[topics[row], _power_law(stream, model.topic_labels.shape[1], EXPONENT)]
            if last_row[label] != row:
                last_row[label], labels.ids[end] = row, label
                end += 1
            if end == full:
                break
        labels.starts[row + 1] = end


@kernel
def _draw_words(stream: Stream, model: TopicModel, topics: Offsets, counts: Offsets, labels: Csr, words: Csr) -> None:
    last_entry = np.full(words.columns, -1, np.int64)
    end = 0
    for row in range(len(topics)):
        start, full = end, end + min(counts[row], words.columns)
        own_labels = labels.ids[labels.starts[row] : labels.starts[row + 1]]
        for _ in range(MAX_DRAWS_PER_ITEM * counts[row]):
            source = next_uniform(stream)
            if source < LABEL_WORD_SHARE:
                label = own_labels[next_below(stream, len(own_labels))]
                word = model.label_words[label, next_below(stream, LABEL_WORDS)]
            elif source < LABEL_WORD_SHARE + TOPIC_WORD_SHARE:
                word = model.topic_words[topics[row], _power_law(stream, TOPIC_WORDS, EXPONENT)]
            else:
                word = model.word_ids[_power_law(stream, words.columns, BACKGROUND_EXPONENT)]
            if last_entry[word] >= start:
                words.values[last_entry[word]] += 1
            else:
                last_entry[word], words.ids[end] = end, word
                end += 1
            if end == full:
                break
        words.starts[row + 1] = end
