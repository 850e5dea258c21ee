"""The conformance suite for learners, to call from a plugin's own tests. `xbench check` runs the same checks."""

from collections.abc import Iterable

from xbench.errors import unknown_name
from xbench.learner import Learner
from xbench.specs.parse import build_learner
from xbench.testing.suite import SUITE, run_check

__all__ = ["CHECKS", "check_learner"]

CHECKS = tuple(SUITE)
"""The names of the checks. Later releases may add to them."""


def check_learner(learner: Learner | type[Learner] | str, checks: str | Iterable[str] = CHECKS) -> None:
    """Raise `AssertionError`, with each fault and its fix, unless the learner passes. It is never itself fitted.

    The learner is an instance, a class, or a name as `-l` takes it.
    """
    __tracebackhide__ = True
    names = [checks] if isinstance(checks, str) else list(checks)
    if unknown := [name for name in names if name not in SUITE]:
        raise unknown_name("check", unknown[0], SUITE)
    if isinstance(learner, str):
        learner = build_learner(learner)
    elif isinstance(learner, type):
        learner = learner()
    failures = [verdict for name in names if (verdict := run_check(learner, name)).status == "failed"]
    if failures:
        lines = [f"- {verdict.check}: {verdict.detail}\n  To fix it: {verdict.fix}" for verdict in failures]
        raise AssertionError("\n".join([f"{type(learner).__name__} does not conform.", *lines]))
