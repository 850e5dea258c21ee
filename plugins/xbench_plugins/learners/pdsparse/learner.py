"""The PD-Sparse learner."""

from typing import Annotated, Self

from annotated_types import Ge, Gt, Le

import xbench
from xbench_plugins.kernels.arrays import to_kernel
from xbench_plugins.kernels.sparse_topk import top_products
from xbench_plugins.learners.pdsparse.solver import SearchSettings, Solver


class PDSparse(xbench.Learner):
    """A linear model with a max-margin loss and an L1 penalty, which leave few weights and few support labels.

    Yen, Huang, Zhong, Ravikumar and Dhillon, "PD-Sparse: A Primal and Dual Sparse Approach to Extreme Multiclass and
    Multilabel Classification", ICML 2016. It minimises ½|W|² + l1 |W|₁ + C Σ max(0, 1 + best wrong score − worst true
    score) by dual block-coordinate Frank-Wolfe. Like the authors' program, it scales nothing, adds no bias, and skips
    rows with no features or no labels. Unlike it, it stops on the duality gap, and counts the search's cost instead of
    timing it, so that a run repeats. The search reads a copy of W, rebuilt at least once a pass and with its longest
    lists sampled, on all threads; the updates use the exact W, on one thread. It ignores revealed labels. Diagnostics
    give the paper's k_A, the support labels a row, and k_W, the non-zero weights a feature.
    """

    C: Annotated[float, Gt(0), Le(1e9), xbench.Tune(0.1, 10, log=True)] = 1.0
    """The weight of the loss."""
    l1: Annotated[float, Ge(0), Le(1e9), xbench.Tune(0.001, 1, log=True)] = 0.1
    """The paper's λ, the weight of the L1 penalty. A larger one gives a smaller model and a faster search."""
    passes: Annotated[int, Ge(1), xbench.Tune(1, 50, log=True)] = 50
    """The maximum number of passes over the rows. Where rows have many noisy labels, stopping early ranks better."""
    tolerance: Annotated[float, Ge(0), Le(1)] = 0.01
    """Stop when the duality gap, estimated from a sample of rows, is at most this share of the objective."""
    samples: Annotated[int, Ge(1), Le(10**6)] = 16
    """The minimum number of features that a search samples from a row. Each reads at most 16 times as many weights."""
    max_added: Annotated[int, Ge(1), Le(10_000)] = 100
    """The maximum number of labels that one search adds to a row's active set. Fewer take less memory."""
    refit_passes: Annotated[int, Ge(0), xbench.Tune(choices=(0, 10))] = 0
    """The passes of an optional last phase, which solves for the non-zeros of W again without the L1 penalty."""

    needs_features = True

    def fit(self, task: xbench.Task) -> Self:
        search = SearchSettings(self.samples, self.max_added, self.random_state, self.n_jobs)
        solver = Solver(task.train.features, task.train.labels, self.C, self.l1, search)
        solver.solve(self.passes, self.tolerance, task, passes_after=self.refit_passes)
        if self.refit_passes:
            solver.fix_support()
            solver.solve(self.refit_passes, self.tolerance, task)
        self.weights_ = solver.weights()
        self.summary_ = {**solver.summary(), "passes": solver.passes}
        return self

    def rank(self, queries: xbench.Rows, k: int) -> xbench.Ranking:
        return top_products(to_kernel(queries.features), to_kernel(self.weights_), k, self.n_jobs)

    def diagnostics(self) -> dict[str, float | str]:
        return dict(self.summary_)
