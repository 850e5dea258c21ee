"""The PD-Sparse learner."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, NamedTuple, Self

import numpy as np
from annotated_types import Ge, Gt, Le
from scipy import sparse

import xbench
from xbench_plugins.kernels.arrays import to_kernel
from xbench_plugins.kernels.sparse_topk import top_products
from xbench_plugins.learners.pdsparse.solver import SearchSettings, Solver
from xbench_plugins.learners.pdsparse.stopping import best_pass, has_converged, has_peaked, is_beaten
from xbench_plugins.learners.selection import METRIC, climb, spread_sample
from xbench_plugins.learners.version_1 import check_linear, checking

_HELD_OUT_SHARE, _MAX_HELD_OUT_ROWS = 0.1, 3000
_MAX_PASSES = 50
_EARLY_LISTINGS = 64
# V is a sum of features times duals, so the search for λ starts at a fraction of a typical feature's value.
_FIRST_L1, _L1_FACTOR, _MAX_L1_STEPS = 0.3, 1 / 3, 5
# A step down in λ about doubles the time of a pass and the size of the model.
_MIN_L1_GAIN = 0.01
# On more non-zero features than this, λ is chosen on a sample of the rows, small enough to pay for the last fit.
_MAX_ENTRIES_FOR_L1, _MAX_SAMPLE_SHARE = 1_500_000, 1 / 4


class _Fit(NamedTuple):
    """A fit's scores on the held-out rows, and its model after the best pass."""

    curve: list[float]
    l1: float
    passes: int
    weights: sparse.csr_array
    summary: dict[str, float]


class PDSparse(xbench.Learner):
    """A linear model with a max-margin loss and an L1 penalty, which leave few weights and few support labels.

    Yen, Huang, Zhong, Ravikumar and Dhillon, "PD-Sparse: A Primal and Dual Sparse Approach to Extreme Multiclass and
    Multilabel Classification", ICML 2016. It minimises ½|W|² + l1 |W|₁ + C Σ max(0, 1 + best wrong score − worst true
    score) by dual block-coordinate Frank-Wolfe. Where rows have many noisy labels that optimum ranks poorly, so the
    authors stop on held-out rows. By default this learner chooses `passes` and `l1` by nDCG@5 on a held-out tenth of
    the rows, at its own cost, and keeps the best model. It gives up a λ as soon as those rows show that it is behind.
    With both given it holds nothing out.

    Like the authors' program, it scales nothing, adds no bias, and skips rows with no features or no labels. Unlike
    it, it also stops on the duality gap, and counts the search's cost instead of timing it, so that a run repeats. The
    search reads a copy of W, rebuilt at least once a pass and with its longest lists sampled, on all threads; the
    updates run on one thread. Within a pass they do not store new entries of V that are far below λ, and after it V
    is computed exactly from the duals. It ignores revealed labels. Diagnostics give the paper's k_A, the support
    labels a row, and k_W, the non-zero weights a feature.
    """

    C: Annotated[float, Gt(0), Le(1e9), xbench.Tune(0.1, 10, log=True)] = 1.0
    """The weight of the loss."""
    l1: Annotated[Annotated[float, Ge(0), Le(1e9)] | None, xbench.Tune(0.001, 1, log=True)] = None
    """The paper's λ, the weight of the L1 penalty. A larger one gives a smaller model. None chooses it."""
    passes: Annotated[int | None, Ge(1), xbench.Tune(1, 50, log=True)] = None
    """The maximum number of passes over the rows. None chooses it, up to 50."""
    patience: Annotated[int, Ge(1)] = 3
    """While choosing `passes`, stop after at most this many without a gain on the held-out rows."""
    tolerance: Annotated[float, Ge(0), Le(1)] = 0.01
    """Stop when the duality gap, estimated from a sample of rows, is at most this share of the objective."""
    samples: Annotated[int, Ge(1), Le(10**6)] = 16
    """The minimum number of features that a search samples from a row. Each reads at most 16 times as many weights."""
    max_added: Annotated[int, Ge(1), Le(10_000)] = 100
    """The maximum number of labels that one search adds to a row's active set. Fewer take less memory."""
    refit_passes: Annotated[int, Ge(0), xbench.Tune(choices=(0, 10))] = 0
    """The passes of an optional last phase, which solves for the non-zeros of W again without the L1 penalty."""

    needs_features = True
    after_load = checking(check_linear)

    def fit(self, task: xbench.Task) -> Self:
        l1 = _FIRST_L1 * _typical_value(task.train.features) if self.l1 is None else self.l1
        if self.l1 is not None and self.passes is not None:
            return self._solve(task, l1, self.passes)
        try:
            held_out = task.hold_out(_HELD_OUT_SHARE, max_rows=_MAX_HELD_OUT_ROWS)
        except xbench.Unsupported:
            return self._solve(task, l1, self.passes or _MAX_PASSES)
        best = self._choose(held_out, l1)
        if self.refit_passes:  # it needs the duals, and the same rows and seed give them again
            return self._solve(held_out.task, best.l1, best.passes)
        # A new fit on all rows would be unchecked, and an early pass's accuracy swings with the order of the rows.
        self.weights_, self.summary_ = best.weights, {**best.summary, "passes": best.passes, "l1": best.l1}
        return self

    def rank(self, queries: xbench.Rows, k: int) -> xbench.Ranking:
        return top_products(to_kernel(queries.features), to_kernel(self.weights_), k, self.n_jobs)

    def diagnostics(self) -> dict[str, float | str]:
        return dict(self.summary_)

    def _solver(self, rows: xbench.Rows, l1: float) -> Solver:
        search = SearchSettings(self.samples, self.max_added, self.random_state, self.n_jobs)
        if self.passes is None:
            # Where rows have many labels the best pass is the first or second. So the search must start wide, and
            # keep up with W, which changes fastest then.
            min_added = max(round((rows.labels.nnz / len(rows)) ** 2), 1)
            search = search._replace(min_added=min_added, early_listings=_EARLY_LISTINGS)
        return Solver(rows.features, rows.labels, self.C, l1, search)

    def _solve(self, task: xbench.Task, l1: float, passes: int) -> Self:
        solver = self._solver(task.train, l1)
        solver.solve(passes, self.tolerance, task, passes_after=self.refit_passes)
        if self.refit_passes:
            solver.fix_support()
            solver.solve(self.refit_passes, self.tolerance, task)
        self.weights_ = solver.weights()
        self.summary_ = {**solver.summary(), "passes": solver.passes, "l1": l1}
        return self

    def _choose(self, held_out: xbench.HoldOut, first_l1: float) -> _Fit:
        """The best model on the held-out rows, over whichever of `l1` and `passes` are not given."""
        train, steps = held_out.task.train, itertools.count(1)
        if self.l1 is not None:
            return self._best_pass(self._solver(train, self.l1), held_out, steps, self.patience)
        share = _MAX_ENTRIES_FOR_L1 / max(train.features.nnz, 1)
        count = len(train) if share >= 1 else max(1, int(min(share, _MAX_SAMPLE_SHARE) * len(train)))
        best = self._race(spread_sample(train, count), first_l1, held_out, steps)
        if count == len(train):
            return best
        # V is a sum over the rows, so the noise that λ must remove grows as the root of their number.
        l1 = best.l1 * (len(train) / count) ** 0.5
        return self._best_pass(self._solver(train, l1), held_out, steps, self._patience_after(best))

    def _race(self, rows: xbench.Rows, first_l1: float, held_out: xbench.HoldOut, steps: Iterator[int]) -> _Fit:
        """The fit of the best λ. Where the first λ's optimum ranks well, each smaller one starts from the last."""
        solver = self._solver(rows, first_l1)
        fits = {first_l1: self._best_pass(solver, held_out, steps, self.patience)}
        # The last phase solves again from λ and the passes alone.
        goes_on = has_converged(fits[first_l1].curve) and not self.refit_passes

        def score(l1: float) -> float:
            nonlocal solver
            if goes_on and l1 < first_l1:
                solver.change_l1(l1)
                fits[l1] = self._best_pass(solver, held_out, steps, patience=1)
            elif l1 not in fits:
                solver, leader = self._solver(rows, l1), max(fits.values(), key=lambda fit: max(fit.curve))
                fits[l1] = self._best_pass(solver, held_out, steps, self._patience_after(leader), leader)
            return max(fits[l1].curve)

        return fits[climb(score, first_l1, _L1_FACTOR, _MAX_L1_STEPS, _MIN_L1_GAIN)]

    def _patience_after(self, leader: _Fit) -> int:
        """Where the best fit so far peaked at once, later passes have been shown to harm."""
        return min(self.patience, leader.passes - 1)

    def _best_pass(
        self, solver: Solver, held_out: xbench.HoldOut, steps: Iterator[int], patience: int, leader: _Fit | None = None
    ) -> _Fit:
        """Make passes until the held-out score has peaked, or cannot pass the leader's. `steps` numbers the logs."""
        model, l1, last_pass = replace(self), solver.l1, solver.passes + _MAX_PASSES
        silent = replace(held_out.task, log=_ignore, progress=_ignore)
        curve: list[float] = []
        while True:
            solver.solve(self.passes or 1, self.tolerance, silent)
            model.weights_ = solver.weights()
            curve.append(held_out.score(model, METRIC))
            held_out.task.log(next(steps), held_out_score=curve[-1], tried_l1=l1)
            held_out.task.progress(solver.passes, self.passes or last_pass)
            if best_pass(curve) == len(curve):
                best = _Fit(curve, l1, solver.passes, model.weights_, solver.summary())
            del model.weights_
            is_solved = self.passes or solver.passes == last_pass or solver.gap <= self.tolerance
            has_lost = leader and is_beaten(curve, leader.curve, starts_slowly=l1 > leader.l1)
            if is_solved or has_lost or has_peaked(curve, patience):
                return best


def _ignore(*steps: int, **values: float) -> None:
    pass


def _typical_value(features: sparse.csr_array) -> float:
    """The root mean square of the non-zero values."""
    return float(np.sqrt(np.square(features.data, dtype=np.float64).sum() / max(features.nnz, 1)))
