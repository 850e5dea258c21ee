"""One colour and marker for each learner, the same in every chart and in MLflow."""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

# For colour-blind readers: Okabe and Ito's colours, with an indigo in place of their yellow, which is faint on white.
# Only a folder of more than eight learners goes on to the second eight, which are from Paul Tol's schemes.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#222222", "#332288"),
    *("#882255", "#999933", "#44AA99", "#AA4499", "#117733", "#CC6677", "#888888", "#663333"),
)
_GROUP = 8
_MARKERS = "osD^vPX<>"  # 9 markers against 16 colours, so learners that share a colour differ in shape


class Look(NamedTuple):
    colour: str
    marker: str


def looks(variants: Iterable[str]) -> dict[str, Look]:
    """Assign each variant a colour and a marker. They come from its name, so they rarely change as others are added."""
    names = sorted(set(variants))
    slots: dict[str, int] = {}
    for start in range(0, len(names), _GROUP):
        free = list(range(start, start + _GROUP))
        for name in names[start : start + _GROUP]:
            preferred = start + zlib.crc32(name.encode(errors="replace")) % _GROUP
            slots[name] = next((slot for slot in free if slot >= preferred), free[0])
            free.remove(slots[name])
    return {name: Look(COLOURS[slot % len(COLOURS)], _MARKERS[slot % len(_MARKERS)]) for name, slot in slots.items()}
