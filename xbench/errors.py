"""The errors that a person is meant to read."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message is one line that names the cause and the mend; commands exit with status 2."""


class Unsupported(Exception):
    """A learner declines a task, and says why. The result is skipped, not failed."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one if it looks like a slip."""
    by_folded = {choice.casefold(): choice for choice in known}
    if close := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        mend = f"did you mean '{by_folded[close[0]]}'?"
    elif by_folded:
        mend = f"choose from {', '.join(sorted(by_folded.values()))}"
    else:
        mend = "there are none"
    return InputError(f"unknown {kind} '{name}'; {mend}")
