"""Finding labels by the names that people and other tools type."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property


class LabelIndex:
    """A name is matched exactly, or else without its outer spaces and however its accents were encoded."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._exact = _unambiguous(names)

    def find(self, name: str) -> int | None:
        """The label's id, or None unless exactly one has the name."""
        return self._exact[name] if name in self._exact else self._tidied.get(_tidy(name))

    @cached_property
    def _tidied(self) -> dict[str, int]:
        return _unambiguous(map(_tidy, self._names))


def _tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip())


def _unambiguous(names: Iterable[str]) -> dict[str, int]:
    uses = Counter(names := list(names))
    return {name: label for label, name in enumerate(names) if uses[name] == 1}
