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
    """Check that a learner follows the interface. Only copies of it are fitted.

    Args:
        learner: An instance, a class, or a name as `-l` takes it.
        checks: One or more names from `CHECKS`.

    Raises:
        AssertionError: If a check fails. The message gives each fault and how to fix it.
        InputError: If the learner or a check is unknown.
    """
    __tracebackhide__ = True
    names = [checks] if isinstance(checks, str) else list(checks)
    for name in names:
        if name not in SUITE:
            raise unknown_name("check", name, SUITE)
    if isinstance(learner, str):
        learner = build_learner(learner)
    elif isinstance(learner, type):
        learner = learner()
    verdicts = [run_check(learner, name) for name in names]
    failures = [verdict for verdict in verdicts if verdict.status == "failed"]
    if failures:
        lines = [f"- {verdict.check}: {verdict.detail}\n  To fix it: {verdict.fix}" for verdict in failures]
        raise AssertionError("\n".join([f"{type(learner).__name__} does not conform.", *lines]))
