"""What the re-ranker learns from: queries whose hidden labels are known, with the evidence on their candidates."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

import xbench
from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.csr import keep_largest, row_count, row_sizes, take_rows
from xbench_plugins.kernels.jit import kernel
from xbench_plugins.kernels.threads import map_ranges
from xbench_plugins.learners.warmtree.candidate_sources import (
    Profiles,
    Proposals,
    QueryBatch,
    Similarities,
    Source,
    TreeSource,
)
from xbench_plugins.learners.warmtree.candidates import BLOCK_ROWS, Candidates, gather
from xbench_plugins.learners.warmtree.fit_sources import SourceTrainer
from xbench_plugins.learners.warmtree.names import NameMatches
from xbench_plugins.learners.warmtree.reranker import Examples
from xbench_plugins.learners.warmtree.search import Index
from xbench_plugins.learners.warmtree.views import Flags, View, reveal_some, split_labels
from xbench_plugins.learners.warmtree.votes import entries

_LARGEST_SHARE = 0.2
_MAX_FOLDS = 5
_DUPLICATES_PER_ROW = 5
_DUPLICATE_COSINE = 0.5
_DUPLICATE_BUDGET = 300
_LARGEST_GROUP = 64
_CANDIDATES = 64
# An example keeps its first candidates, and a sample of the others.
_ALWAYS_KEPT, _SAMPLED = 22, 10
_ROWS_PER_TEXTLESS = 16
_LEAST_QUERY_SHARE = 0.6


def held_out_folds(
    task: xbench.Task, features: Csr, wanted: int, random: np.random.Generator, threads: int
) -> list[Flags]:
    """Folds of at most a fifth of the training rows, with up to `wanted` rows in all. Validation rows need none.

    Where the data set does not say how its test rows were split off, they may or may not have near-duplicates in the
    training set. The re-ranker must see both cases, so half the groups of near-duplicates stay together.
    """
    if task.validation is not None:
        return []
    rows = len(task.train)
    share = min(_LARGEST_SHARE, wanted / rows)
    folds = min(wanted // math.ceil(_LARGEST_SHARE * rows), _MAX_FOLDS) or 1
    if task.split_keys is None or task.split_keys.kind == "duplicates":
        group = near_duplicates(features, threads)
        stays_together = random.random(rows)[group] < 0.5
        keys = random.permutation(rows)[np.where(stays_together, group, np.arange(rows))]
        task = replace(task, split_keys=xbench.SplitKeys("group", keys))
    return [np.isin(np.arange(rows), np.asarray(fold.row_numbers)) for fold in task.hold_outs(share, folds)]


def near_duplicates(features: Csr, threads: int) -> Ids:
    """For each row, one row of its group of near-duplicates. Groups are joined closest first, up to a size limit."""
    index = Index.of(features, _DUPLICATE_BUDGET, listed=16)

    def block(start: int, stop: int) -> tuple[Ids, Floats]:
        queries = take_rows(features, slice(start, stop))
        nearest = index.shortlist(keep_largest(queries, 16), _DUPLICATES_PER_ROW + 1)
        return nearest, index.products(queries, nearest)

    nearest, cosines = map(np.vstack, zip(*map_ranges(block, row_count(features), threads, 2048), strict=True))
    row, place = np.nonzero(cosines >= _DUPLICATE_COSINE)
    closest_first = np.argsort(-cosines[row, place], kind="stable")
    pairs = np.column_stack([row, nearest[row, place]]).astype(np.int32)
    return _join_groups(pairs[closest_first], row_count(features))


@kernel
def _join_groups(pairs: Ids, rows: int) -> Ids:
    """Union-find, in which a row points straight at its group's first row, and each group is a ring of rows."""
    group, following, sizes = np.empty(rows, np.int32), np.empty(rows, np.int32), np.empty(rows, np.int32)
    for row in range(rows):
        group[row], following[row], sizes[row] = row, row, 1
    for at in range(len(pairs)):
        kept, joined = group[pairs[at, 0]], group[pairs[at, 1]]
        if kept != joined and sizes[kept] + sizes[joined] <= _LARGEST_GROUP:
            member = joined
            for _ in range(sizes[joined]):
                group[member], member = kept, following[member]
            following[kept], following[joined] = following[joined], following[kept]
            sizes[kept] += sizes[joined]
    return group


class _Reveal(NamedTuple):
    """One way to query some rows."""

    revealed: Csr
    hidden: Csr
    peers: Sequence[Source] = ()


@dataclass(frozen=True)
class ExampleBuilder:
    """Hides some labels of some rows, and records the sources' evidence on each candidate."""

    trainer: SourceTrainer

    def from_held_out(self, sources: list[Source], rows: View, with_peers: bool) -> Iterator[Examples]:
        """Examples from rows that the sources have not seen. They serve as each other's peers.

        Each row is queried from a cold start and, if it has several labels, with a random share of them revealed.
        """
        sizes, random = row_sizes(rows.labels), self.trainer.random
        cold = split_labels(rows.labels, np.zeros_like(sizes), random)
        reveals = []
        for revealed, hidden in (cold, reveal_some(rows.labels, random.random(rows.size), random)):
            peers = self.trainer.neighbours(rows.with_labels(revealed), are_peers=True) if with_peers else []
            reveals.append(_Reveal(revealed, hidden, peers))
        textless = None if rows.texts is None else rows.without_texts()
        for own, is_asked in ((reveals[:1], sizes == 1), (reveals, sizes > 1)):
            asked = np.flatnonzero(is_asked).astype(np.int32)
            yield from self._examples(sources, rows, own, asked)
            if textless is not None:
                # A model may be asked about features or known labels alone.
                yield from self._examples(sources, textless, own, asked[::_ROWS_PER_TEXTLESS])

    def from_queries(self, sources: list[Source], queries: View, limit: int) -> Iterator[Examples]:
        """Examples from the queries' revealed labels: the only ones that show how near real queries lie to the rest.

        A label that is truly hidden counts as wrong here. That scales all of a row's probabilities alike, which a
        softmax does not see.
        """
        sizes, random = row_sizes(queries.labels), self.trainer.random
        counts = (random.uniform(_LEAST_QUERY_SHARE, 1, queries.size) * sizes).astype(np.int64)
        reveal = _Reveal(*split_labels(queries.labels, counts, random))
        asked = random.permutation(np.flatnonzero(sizes))[:limit].astype(np.int32)
        return self._examples(sources, queries, [reveal], asked)

    def _examples(self, sources: list[Source], rows: View, reveals: list[_Reveal], asked: Ids) -> Iterator[Examples]:
        seed, depth = int(self.trainer.random.integers(2**31)), min(_CANDIDATES, rows.labels.columns)

        def block(start: int, stop: int) -> list[Examples]:
            numbers, random, examples = asked[start:stop], np.random.default_rng([seed, start]), []
            view = rows.take(numbers)
            ready: dict[int, Proposals] = {}
            for revealed, hidden, peers in reveals:
                batch = QueryBatch(view.with_labels(take_rows(revealed, numbers)), depth, numbers)
                ready = ready or {at: each.propose(batch) for at, each in enumerate(sources) if _ignores_known(each)}
                found = gather([*sources, *peers], batch, ready)
                examples.append(sampled_examples(found, entries(take_rows(hidden, numbers), found.labels), random))
            return examples

        return chain.from_iterable(map_ranges(block, len(asked), self.trainer.threads, BLOCK_ROWS))


def _ignores_known(source: Source) -> bool:
    """Whether the source proposes the same whatever is revealed, so that one search serves all of a row's queries."""
    match source:
        case TreeSource(space="text" | "features") | Profiles(from_known=False) | NameMatches() | Similarities():
            return True
    return False


def sampled_examples(found: Candidates, hits: Floats, random: np.random.Generator) -> Examples:
    """The rows that have a hidden label among their candidates, with a sample of their unlikely candidates.

    Hidden labels take up to half of the sample. Each label in it stands for those of its kind that were left out: a
    hidden one weighs more, and a wrong one's prior rises to keep the softmax's denominator.
    """
    rows = np.flatnonzero(hits.any(axis=1))[:, None]
    unlikely = hits[rows[:, 0], _ALWAYS_KEPT:]
    all_hidden, sampled = unlikely.sum(axis=1, keepdims=True), min(unlikely.shape[1], _SAMPLED)
    # Negative places count from the end, where the hidden labels are.
    hidden_last = np.argsort(unlikely + random.random(unlikely.shape), axis=1)
    sample = np.take_along_axis(hidden_last, np.arange(sampled) - all_hidden.clip(max=sampled // 2).astype(int), axis=1)
    kept = np.hstack([np.tile(np.arange(hits.shape[1])[:_ALWAYS_KEPT], (len(rows), 1)), _ALWAYS_KEPT + sample])
    targets, prior = hits[rows, kept], found.prior[rows, kept]
    is_hidden = targets[:, _ALWAYS_KEPT:]
    hidden, all_wrong = is_hidden.sum(axis=1, keepdims=True), unlikely.shape[1] - all_hidden
    prior[:, _ALWAYS_KEPT:] += (1 - is_hidden) * np.log(all_wrong.clip(1) / (sampled - hidden).clip(1))
    targets[:, _ALWAYS_KEPT:] *= all_hidden / hidden.clip(1)
    # Weight targets by 1/√(positives in the row).
    targets /= np.sqrt(targets.sum(axis=1, keepdims=True).clip(1))
    return Examples(found.evidence[rows, :, kept], prior, targets, found.labels[rows, kept])
