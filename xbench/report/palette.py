"""One look for each learner, in every chart and dashboard."""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

# For colour-blind readers: Okabe and Ito's colours, with an indigo in place of their yellow, which is faint on white.
# Only a folder of more than eight learners goes on to the second eight, which are from Paul Tol's schemes.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#222222", "#332288"),
    *("#882255", "#999933", "#44AA99", "#AA4499", "#117733", "#CC6677", "#888888", "#663333"),
)
_BANK = 8
_MARKERS = "osD^vPX<>"  # a number prime to that of the colours, so that learners who share a colour differ in shape


class Look(NamedTuple):
    colour: str
    marker: str


def looks(variants: Iterable[str]) -> dict[str, Look]:
    """A look for each variant in a results folder. It comes from the name, so it seldom changes as others join."""
    names = sorted(set(variants))
    slots: dict[str, int] = {}
    for start in range(0, len(names), _BANK):
        free = list(range(start, start + _BANK))
        for name in names[start : start + _BANK]:
            wish = start + zlib.crc32(name.encode(errors="replace")) % _BANK
            slots[name] = next((slot for slot in free if slot >= wish), free[0])
            free.remove(slots[name])
    return {name: Look(COLOURS[slot % len(COLOURS)], _MARKERS[slot % len(_MARKERS)]) for name, slot in slots.items()}
