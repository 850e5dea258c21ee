"""The WarmTree learner."""

from typing import Annotated, Self

import numpy as np
from annotated_types import Ge, Gt, Le

import xbench
from xbench_plugins.kernels.arrays import Floats, Ids
from xbench_plugins.kernels.threads import one_blas_thread
from xbench_plugins.kernels.topk import rank_rows
from xbench_plugins.learners.warmtree.candidate_sources import QueryBatch
from xbench_plugins.learners.warmtree.candidates import BLOCK_ROWS, gather
from xbench_plugins.learners.warmtree.fit_sources import SourceTrainer, label_sources, neighbour_sources
from xbench_plugins.learners.warmtree.reranker import Examples, fit_reranker
from xbench_plugins.learners.warmtree.search import best_first
from xbench_plugins.learners.warmtree.training_data import ExampleBuilder, held_out_folds
from xbench_plugins.learners.warmtree.views import Scaling


class WarmTree(xbench.Learner):
    """Pools labels from label trees, similar rows and co-occurrence, and re-ranks them with a small network.

    One fit ranks at every reveal level. The network learns on held-out training rows, under simulated reveal levels,
    how to combine the sources on this data set. Row features and label features are used where there are any.
    A ranking holds at most `candidates` labels, and none that the query already has. The method is xbench's own.
    """

    propensity_exponent: Annotated[float, Ge(0), Le(4), xbench.Tune(0.0, 1.5)] = 0.25
    """Scores are multiplied by the inverse propensity to this power: 0 is best for P, and 1 for PSP."""
    transductive: bool = False
    """Whether to learn from the other queries' revealed labels too, which takes one fit for each level."""
    candidates: Annotated[int, Ge(1), Le(2000)] = 100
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
        if len(task.train) < 2:
            raise xbench.Unsupported("it needs at least two training rows, as it holds some out")
        random = np.random.default_rng(self.random_state)
        self.scaling_ = Scaling.fit(task.train)
        self.boosts_ = (task.label_space.inverse_propensities**self.propensity_exponent).astype(np.float32)
        examples = self._fit_sources(task, random)
        with one_blas_thread():
            self.reranker_ = fit_reranker(examples, self.passes, random, task.log)
        task.progress(1, 1)
        return self

    def rank(self, queries: xbench.Rows, k: int) -> xbench.Ranking:
        view, count = self.scaling_.view(queries), min(self.candidates, len(self.boosts_))

        def fill(start: int, stop: int, labels: Ids, scores: Floats) -> None:
            found = gather(self.sources_, QueryBatch(view.take(slice(start, stop)), count))
            best = best_first(found.labels, self.reranker_.shares(found) * self.boosts_[found.labels], k)
            labels[start:stop], scores[start:stop] = best.labels, best.scores

        return rank_rows(fill, len(queries), k, self.n_jobs, BLOCK_ROWS)

    def _fit_sources(self, task: xbench.Task, random: np.random.Generator) -> Examples:
        """Fit the sources without each fold, to make examples from it, and then on all the rows."""
        trainer, builder = SourceTrainer(self.cost, self.beam, random, self.n_jobs), ExampleBuilder(random, self.n_jobs)
        train = self.scaling_.view(task.train)
        queries = task.queries if self.transductive and task.queries and task.queries.labels.nnz else None
        of_labels = label_sources(task.label_space.features, self.scaling_)
        folds = held_out_folds(train.features, self.held_out, random, self.n_jobs)
        examples: list[Examples] = []
        for done, fold in enumerate(folds, 1):
            rest = train.take(np.delete(np.arange(train.size, dtype=np.int32), fold))
            examples += builder.from_held_out(of_labels + trainer.sources(rest), train.take(fold), queries is not None)
            task.progress(done, len(folds) + 2)
        self.sources_ = of_labels + trainer.sources(train)
        if queries is not None:
            peers = self.scaling_.view(queries)
            self.sources_ += neighbour_sources(peers, are_peers=True)
            examples += builder.from_queries(self.sources_, peers, self.held_out)
        task.progress(len(folds) + 1, len(folds) + 2)
        return Examples(*map(np.concatenate, zip(*examples, strict=True)))
