"""Bayesian personalised ranking."""

from typing import Annotated

import numpy as np
from annotated_types import Ge, Gt, Le

import xbench
from xbench_plugins.kernels.arrays import Csr, Floats, to_kernel
from xbench_plugins.kernels.dense import random_vectors
from xbench_plugins.kernels.randomness import new_stream
from xbench_plugins.kernels.threads import map_ranges, map_threads
from xbench_plugins.learners.factors.fold_in import FoldInLearner
from xbench_plugins.learners.factors.pairwise import Steps, fold_in_rows, train_block
from xbench_plugins.learners.factors.sampling import check_finite

_MOST_GROUPS, _FEWEST_LABELS_A_GROUP = 8, 64


class BPR(FoldInLearner):
    """Factorises the label matrix so that a row's labels outscore the rest, and folds a query in by the same steps.

    Rendle, Freudenthaler, Gantner and Schmidt-Thieme, "BPR: Bayesian Personalized Ranking from Implicit Feedback",
    2009, with a bias for each label. So that threads never share a vector, each pass deals the rows and the labels
    into groups, and a negative comes from its positive's group (after Gemulla, Nijkamp, Haas and Sismanis 2011).
    It ignores the features, so a query with nothing revealed is ranked by popularity.
    """

    factors: Annotated[int, Ge(1), Le(4096), xbench.Tune(16, 256, log=True)] = 64
    """The length of each row's and each label's vector."""
    iterations: Annotated[int, Ge(1)] = 50
    """The passes over the training labels."""
    negatives: Annotated[int, Ge(1), Le(1000)] = 4
    """The negatives drawn, uniformly, for each positive in a pass."""
    learning_rate: Annotated[float, Gt(0), Le(1), xbench.Tune(0.01, 0.3, log=True)] = 0.15
    """The size of a gradient step."""
    regularisation: Annotated[float, Ge(0), Le(1), xbench.Tune(1e-4, 0.1, log=True)] = 0.005
    """The weight decay of the three vectors in a step."""

    def _fit_label_vectors(self, task: xbench.Task) -> Floats:
        ones, random = to_kernel(task.train.labels), np.random.default_rng(self.random_state)
        rows, labels = (random_vectors(random, count, self.factors + 1, 0.1) for count in task.train.labels.shape)
        rows[:, -1] = 1
        for iteration in range(1, self.iterations + 1):
            task.log(iteration, share_of_pairs_in_order=self._train_pass(ones, rows, labels, random))
            task.progress(iteration, self.iterations)
        check_finite(labels, "bpr")
        return labels

    def _train_pass(self, ones: Csr, rows: Floats, labels: Floats, random: np.random.Generator) -> float:
        """Each group of rows meets each group of labels once, in rounds of blocks that share neither."""
        count = int(np.clip(len(labels) // _FEWEST_LABELS_A_GROUP, 1, _MOST_GROUPS))
        row_groups = np.array_split(random.permutation(len(rows)).astype(np.int32), count)
        groups = (random.permutation(len(labels)) % count).astype(np.int32)
        urns = [np.flatnonzero(groups == group).astype(np.int32) for group in range(count)]
        seed = int(random.integers(2**63))

        def train(block: int) -> tuple[int, int]:
            shift, group = divmod(block, count)
            own_rows, stream = row_groups[(group + shift) % count], new_stream(seed, block)
            return train_block(ones, own_rows, groups, urns[group], rows, labels, self._steps(), stream)

        rounds = [range(shift * count, (shift + 1) * count) for shift in range(count)]
        in_order, pairs = np.sum([map_threads(train, blocks, self.n_jobs) for blocks in rounds], axis=(0, 1))
        return float(in_order / max(pairs, 1))

    def _fold_in(self, revealed: Csr) -> Floats:
        vectors = np.zeros((len(revealed.starts) - 1, self.factors + 1), np.float32)
        # `places_` holds every label once, which makes it a uniform urn.
        settings = (self.places_, self.index_.vectors, self._steps(), self.iterations, self.random_state)
        map_ranges(
            lambda start, stop: fold_in_rows(revealed, start, vectors[start:stop], *settings), len(vectors), self.n_jobs
        )
        return vectors

    def _steps(self) -> Steps:
        return Steps(self.learning_rate, self.regularisation, self.negatives)
