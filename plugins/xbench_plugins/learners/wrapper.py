"""What learners that wrap other learners share."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import xbench


class Composite(xbench.Learner):
    """A learner made of others. It needs what any of them needs, and fits copies of them with its own seed."""

    def _members(self) -> Sequence[xbench.Learner]:
        raise NotImplementedError

    def __post_init__(self) -> None:
        super().__post_init__()
        members = self._members()
        for member in members:
            if not isinstance(member, xbench.Learner):
                raise xbench.InputError(f"{type(self).__name__}: {member!r} is not a learner; pass an xbench.Learner")
        for trait in ("transductive", "needs_text", "needs_features"):
            setattr(self, trait, any(getattr(each, trait) for each in (type(self), *members)))
        for trait in ("deterministic", "warm_up", "batched"):
            setattr(self, trait, all(getattr(each, trait) for each in (type(self), *members)))

    def set_up(self) -> None:
        for member in self._members():
            member.set_up()

    def key_files(self) -> list[Path]:
        return [file for member in self._members() for file in member.key_files()]

    def _fit_copy(self, member: xbench.Learner, task: xbench.Task) -> xbench.Learner:
        """Fit a copy, so that the learner given as a parameter stays unfitted."""
        copy = replace(member, random_state=self.random_state, n_jobs=self.n_jobs)
        copy.fit(task if copy.transductive else replace(task, queries=None))
        return copy

    def _rank_with(self, fitted: xbench.Learner, queries: xbench.Rows, k: int) -> xbench.Ranking:
        fitted.n_jobs = self.n_jobs  # a loaded model may be given other threads than it was fitted on
        return fitted.rank(queries, k)


class Wrapper(Composite):
    """A learner around one other, whose fitted copy is `fitted_`. A subclass may change the rows that it sees."""

    learner: xbench.Learner

    accepts_dense = True  # the wrapped learner converts the features if it has to

    def _members(self) -> Sequence[xbench.Learner]:
        return [self.learner]

    def _transform(self, rows: xbench.Rows) -> xbench.Rows:
        """The rows as the wrapped learner sees them."""
        return rows

    def fit(self, task: xbench.Task) -> Self:
        self.fitted_ = self._fit_copy(self.learner, task.map_rows(self._transform))
        return self

    def rank(self, queries: xbench.Rows, k: int) -> xbench.Ranking:
        return self._rank_with(self.fitted_, self._transform(queries), k)

    def diagnostics(self) -> dict[str, float | str]:
        return self.fitted_.diagnostics()
