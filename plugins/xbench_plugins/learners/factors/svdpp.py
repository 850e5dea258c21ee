"""SVD++."""

from typing import Annotated, Self

import numpy as np
from annotated_types import Ge, Gt, Le

import xbench
from xbench_plugins.kernels.arrays import Csr, Floats, label_counts, to_kernel
from xbench_plugins.kernels.dense import random_vectors
from xbench_plugins.kernels.randomness import new_stream
from xbench_plugins.kernels.threads import map_ranges
from xbench_plugins.learners.factors.fold_in import FoldInLearner
from xbench_plugins.learners.factors.implicit_feedback import LabelVectors, Steps, fold_in_rows, train_rows
from xbench_plugins.learners.factors.sampling import Noise, check_finite, label_noise

# The share of the learning rate that fits a query: small steps average the sampling noise away.
_FOLD_IN_RATE = 0.2


class SVDPlusPlus(FoldInLearner):
    """Describes a row by a vector of its own plus one for each of its labels, and folds a query in likewise.

    Koren, "Factorization Meets the Neighborhood", 2008. Labels are not ratings, so the loss is logistic, against
    negatives drawn by frequency. A label is left out of the sum that predicts it, as a hidden one will be. Each step
    moves vectors that every row shares, so it fits on one thread. It ignores the features, so a query with nothing
    revealed is ranked by popularity.
    """

    factors: Annotated[int, Ge(1), Le(4096), xbench.Tune(16, 256, log=True)] = 64
    """The length of each row's and each label's vectors."""
    iterations: Annotated[int, Ge(1)] = 20
    """The passes over the training labels."""
    negatives: Annotated[int, Ge(1), Le(1000)] = 10
    """The negatives drawn for each positive in a pass."""
    learning_rate: Annotated[float, Gt(0), Le(1), xbench.Tune(0.01, 0.3, log=True)] = 0.1
    """The size of the first gradient steps. It falls evenly over the passes."""
    regularisation: Annotated[float, Ge(0), Le(1), xbench.Tune(1e-4, 0.1, log=True)] = 0.003
    """The weight decay of the labels' vectors in a step."""
    row_regularisation: Annotated[float, Ge(0), Le(100), xbench.Tune(0.1, 10, log=True)] = 1.0
    """The weight decay of a row's own vector, which would otherwise learn the row's labels by heart."""

    def fit(self, task: xbench.Task) -> Self:
        super().fit(task)
        # Queries come numbered by the index.
        self.implied_: Floats = self.implied_[self.index_.ids]
        self.noise_: Noise = Noise(self.places_[self.noise_.urn], self.noise_.offsets[self.index_.ids])
        return self

    def _fit_label_vectors(self, task: xbench.Task) -> Floats:
        ones, random = to_kernel(task.train.labels), np.random.default_rng(self.random_state)
        self.noise_ = label_noise(label_counts(task.train.labels), self.negatives)
        rows = np.zeros((len(task.train), self.factors + 1), np.float32)
        labels = LabelVectors(*(random_vectors(random, ones.columns, self.factors + 1, 0.1) for _ in range(2)))
        # Starting at the offsets, a label that is seldom drawn keeps the low score that its count suggests.
        labels.scored[:, -1] = self.noise_.offsets - np.log(self.negatives)
        for done in range(self.iterations):
            order, steps = random.permutation(len(rows)).astype(np.int32), self._steps(1 - done / self.iterations)
            error = train_rows(ones, order, rows, labels, self.noise_, steps, new_stream(self.random_state, done))
            task.log(done + 1, mean_error=error)
            task.progress(done + 1, self.iterations)
        check_finite(labels.scored, "svdpp")
        self.implied_ = labels.implied
        return labels.scored

    def _fold_in(self, revealed: Csr) -> Floats:
        vectors = np.zeros((len(revealed.starts) - 1, self.factors + 1), np.float32)
        labels = LabelVectors(self.index_.vectors, self.implied_)
        settings = (labels, self.noise_, self._steps(_FOLD_IN_RATE), self.iterations, self.random_state)
        map_ranges(
            lambda start, stop: fold_in_rows(revealed, start, vectors[start:stop], *settings), len(vectors), self.n_jobs
        )
        return vectors

    def _steps(self, share: float) -> Steps:
        rate = share * self.learning_rate
        # A decay past the whole vector would flip its sign.
        return Steps(rate, self.regularisation, min(self.row_regularisation, 1 / rate), self.negatives)
