"""When another pass is not worth its time. A curve is a fit's score on the held-out rows after each pass."""

from collections.abc import Sequence

from xbench_plugins.learners.selection import MIN_GAIN

# A score under this share of another is behind it by more than the order of the rows explains.
_CLEARLY_BEHIND = 0.98
# Until the leader has this share of its best score, the order of two curves may still change.
_LEVELLED = 0.95
_STILL_LEVEL = 0.99
_PASSES_AHEAD = 3


def best_pass(curve: Sequence[float]) -> int:
    return curve.index(max(curve)) + 1


def has_peaked(curve: Sequence[float], patience: int) -> bool:
    """Whether the last `patience` passes gained nothing, or the curve has fallen and is not coming back."""
    earlier = len(curve) - patience
    if earlier > 0 and max(curve) <= max(curve[:earlier]) * (1 + MIN_GAIN):
        return True
    # One fall says nothing: on Bibtex the second pass is the worst, and the third is better than the first.
    return len(curve) - best_pass(curve) >= 2 and _extrapolated(curve) < _CLEARLY_BEHIND * max(curve)


def has_converged(curve: Sequence[float]) -> bool:
    """Whether the score rose for some passes and stayed there, so that the optimum itself ranks well."""
    return best_pass(curve) > 2 and curve[-1] >= _STILL_LEVEL * max(curve)


def is_beaten(curve: Sequence[float], leader: Sequence[float], starts_slowly: bool) -> bool:
    """Whether a fit will not pass the best so far. One that starts slowly gets as many passes as that one took."""
    leader_then = max(leader[: len(curve)])
    is_comparable = not starts_slowly and leader_then >= _LEVELLED * max(leader)
    if is_comparable and max(curve) < _CLEARLY_BEHIND * leader_then:
        return True
    return len(curve) >= best_pass(leader) and max(*curve, _extrapolated(curve)) <= max(leader)


def _extrapolated(curve: Sequence[float]) -> float:
    """The score after a few more passes, at the best rate of the last few: one pass's gain is mostly noise."""
    recent = curve[-1 - _PASSES_AHEAD : -1]
    rates = [(curve[-1] - score) / passes for passes, score in enumerate(reversed(recent), 1)]
    return curve[-1] + _PASSES_AHEAD * max([0, *rates])
