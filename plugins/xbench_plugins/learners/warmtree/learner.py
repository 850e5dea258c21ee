"""The WarmTree learner."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from annotated_types import Ge, Gt, Le
from scipy import sparse

import xbench
from xbench_plugins.kernels.arrays import Floats, Ids
from xbench_plugins.kernels.threads import map_ranges, map_threads
from xbench_plugins.kernels.topk import rank_rows
from xbench_plugins.learners.warmtree.candidates import gather
from xbench_plugins.learners.warmtree.panel import TreeSettings, label_sources, neighbour_sources, row_sources
from xbench_plugins.learners.warmtree.rehearsal import held_out_folds, split_labels
from xbench_plugins.learners.warmtree.reranker import Lessons, fit_reranker
from xbench_plugins.learners.warmtree.search import best_first, entries
from xbench_plugins.learners.warmtree.sources import Question, Source
from xbench_plugins.learners.warmtree.views import Scaling, View

_BLOCK_ROWS = 512
# Each held-out row is asked about twice, showing a share of its labels from each range. Below 0 is a cold start.
_SHOWN_SHARES = ((-0.25, 0.5), (0.4, 1.0))
_SHOWN_AGAIN = (0.6, 1.0)


class WarmTree(xbench.Learner):
    """Pools labels from label trees, similar rows and co-occurrence, and re-ranks them with a small network.

    One fit ranks at every reveal level. The network learns on held-out training rows, under simulated reveal levels,
    how far to trust each source on this data set. Row features and label features are used where there are any.
    A ranking holds at most `candidates` labels, and none that the query already has. The method is xbench's own.
    """

    propensity_exponent: Annotated[float, Ge(0), Le(4), xbench.Tune(0.0, 1.5)] = 0.5
    """Scores are multiplied by the inverse propensity to this power: 0 is best for P, and 1 for PSP."""
    transductive: bool = False
    """Whether to learn from the other queries' revealed labels too, which takes one fit for each level."""
    candidates: Annotated[int, Ge(1), Le(10_000)] = 100
    """The number of labels that are re-ranked for each query."""
    cost: Annotated[float, Gt(0), Le(1e6), xbench.Tune(0.1, 4.0, log=True)] = 0.5
    """The cost C of the trees' classifiers."""
    beam: Annotated[int, Ge(1), Le(10_000)] = 10
    """The number of nodes that a search keeps at each level of a tree."""
    held_out: Annotated[int, Ge(1)] = 6000
    """The number of training rows that the network learns from, where there are enough."""
    passes: Annotated[int, Ge(0), xbench.Tune(2, 12)] = 5
    """The network's passes over those rows; 0 ranks by the sources' pooled ranks alone."""

    def fit(self, task: xbench.Task) -> Self:
        random = np.random.default_rng(self.random_state)
        lessons = self._prepare(task, random)
        # Through map_threads, to keep BLAS on one thread, where its rounding is always the same.
        [self.reranker_] = map_threads(lambda _: fit_reranker(lessons, self.passes, random, task.log), [None], 1)
        return self

    def rank(self, queries: xbench.Rows, k: int) -> xbench.Ranking:
        view = self.scaling_.view(queries)

        def fill(start: int, stop: int, labels: Ids, scores: Floats) -> None:
            found = gather(self.sources_, self._question(view.take(slice(start, stop))))
            best = best_first(found.labels, self.reranker_.shares(found) * self.boosts_[found.labels], k)
            labels[start:stop], scores[start:stop] = best.labels, best.scores

        return rank_rows(fill, len(queries), k, self.n_jobs, _BLOCK_ROWS)

    def _prepare(self, task: xbench.Task, random: np.random.Generator) -> Lessons:
        self.scaling_ = Scaling.fit(task.train)
        self.boosts_ = (task.label_space.inverse_propensities**self.propensity_exponent).astype(np.float32)
        train, settings = self.scaling_.view(task.train), TreeSettings(self.cost, self.beam)
        with_peers = self.transductive and task.queries is not None and task.queries.labels.nnz > 0
        of_labels = label_sources(task.label_space.features, self.scaling_)
        folds = held_out_folds(train.features, self.held_out, random, self.n_jobs)
        lessons: list[Lessons] = []
        for done, fold in enumerate(folds):
            task.progress(done, len(folds) + 2)
            rest = train.take(np.delete(np.arange(len(task.train), dtype=np.int32), fold))
            sources = of_labels + row_sources(rest, settings, random, self.n_jobs)
            held = train.take(fold)
            for low, high in _SHOWN_SHARES:
                shown, hidden = split_labels(held.labels, random.uniform(low, high, len(fold)), random)
                asked = held.showing(shown)
                peers = neighbour_sources(asked, are_peers=True) if with_peers else []
                lessons += self._lessons(sources + peers, asked, hidden, np.arange(len(fold), dtype=np.int32))
        self.sources_ = of_labels + row_sources(train, settings, random, self.n_jobs)
        if with_peers:
            queries = self.scaling_.view(task.queries)
            self.sources_ += neighbour_sources(queries, are_peers=True)
            rows = random.permutation(np.flatnonzero(np.diff(queries.labels.indptr)))[: self.held_out].astype(np.int32)
            shown, hidden = split_labels(queries.labels[rows], random.uniform(*_SHOWN_AGAIN, len(rows)), random)
            lessons += self._lessons(self.sources_, queries.take(rows).showing(shown), hidden, rows)
        return Lessons(*map(np.concatenate, zip(*lessons, strict=True)))

    def _lessons(self, sources: Sequence[Source], asked: View, hidden: sparse.csr_array, selves: Ids) -> list[Lessons]:
        def block(start: int, stop: int) -> Lessons:
            rows = slice(start, stop)
            found = gather(sources, self._question(asked.take(rows), selves[rows]))
            hits = entries(hidden[rows], found.labels)
            counts = hits.sum(axis=1)
            useful = counts > 0
            return Lessons(found.evidence[useful], found.prior[useful], hits[useful] / np.sqrt(counts[useful, None]))

        return map_ranges(block, len(selves), self.n_jobs, _BLOCK_ROWS)

    def _question(self, view: View, selves: Ids | None = None) -> Question:
        return Question(view, min(self.candidates, view.labels.shape[1]), selves)
