"""Crammer and Singer's SVM."""

from typing import Annotated, Self

from annotated_types import Ge, Gt, Le

import xbench
from xbench_plugins.learners.linear.base import LinearLearner
from xbench_plugins.learners.pdsparse.solver import SearchSettings, Solver


class MulticlassSVM(LinearLearner):
    """One linear model for all labels, which must score a row's true label above every other by a margin.

    Crammer and Singer, "On the Algorithmic Implementation of Multiclass Kernel-based Vector Machines", JMLR 2001. It
    minimises ½|W|² + C Σ max(0, 1 + best wrong score − true score). A row with several labels uses its lowest true
    score. It is solved as `pdsparse` is, without the L1 penalty, so a row holds duals for its support labels alone.
    It ignores revealed labels.
    """

    C: Annotated[float, Gt(0), Le(1e9), xbench.Tune(0.001, 10, log=True)] = 1.0
    """The weight of the loss."""
    passes: Annotated[int, Ge(1)] = 100
    """The maximum number of passes over the rows."""
    tolerance: Annotated[float, Ge(0), Le(1)] = 0.01
    """Stop when the duality gap, estimated from a sample of rows, is at most this share of the objective."""

    def fit(self, task: xbench.Task) -> Self:
        search = SearchSettings(samples=32, max_added=100, seed=self.random_state, threads=self.n_jobs)
        solver = Solver(self._inputs(task.train), task.train.labels, self.C, 0.0, search)
        solver.solve(self.passes, self.tolerance, task)
        self.weights_ = solver.weights()
        self.summary_ = {**solver.summary(), "passes": solver.passes}
        return self

    def diagnostics(self) -> dict[str, float | str]:
        return dict(self.summary_)
