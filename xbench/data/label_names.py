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
        return self._exact[name] if name in self._exact else self._normalised.get(_normalise(name))

    @cached_property
    def _normalised(self) -> dict[str, int]:
        return _unambiguous(map(_normalise, self._names))


def _normalise(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip())


def _unambiguous(names: Iterable[str]) -> dict[str, int]:
    names = list(names)
    uses = Counter(names)
    return {name: label for label, name in enumerate(names) if uses[name] == 1}
