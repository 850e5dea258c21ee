"""One look for each learner, in every chart and dashboard."""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

# Okabe and Ito's colours for colour-blind readers, with an indigo in place of their yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#222222", "#332288")
_MARKERS = "osD^vPX<>"  # one more than the colours, so that learners who share a colour differ in shape


class Look(NamedTuple):
    colour: str
    marker: str


def looks(variants: Iterable[str]) -> dict[str, Look]:
    """A look for each variant in a results folder. It comes from the name, so it seldom changes as others join."""
    names = sorted(set(variants))
    slots: dict[str, int] = {}
    for start in range(0, len(names), len(COLOURS)):
        free = list(range(start, start + len(COLOURS)))
        for name in names[start : start + len(COLOURS)]:
            wish = start + zlib.crc32(name.encode(errors="replace")) % len(COLOURS)
            slots[name] = next((slot for slot in free if slot >= wish), free[0])
            free.remove(slots[name])
    return {name: Look(COLOURS[slot % len(COLOURS)], _MARKERS[slot % len(_MARKERS)]) for name, slot in slots.items()}
