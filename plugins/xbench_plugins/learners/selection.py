"""Making a learner's own choices on held-out rows."""

from collections.abc import Callable

import numpy as np

import xbench

METRIC = "nDCG@5"
"""What the choices maximise. On a few hundred rows, P@1 is too noisy."""
MIN_GAIN = 0.003
"""A smaller relative gain is not worth more fitting."""


def spread_sample(rows: xbench.Rows, count: int) -> xbench.Rows:
    """Evenly spaced rows, or the same object if it has no more than `count`."""
    return rows if len(rows) <= count else rows.take(np.linspace(0, len(rows) - 1, count).astype(np.intp))


def climb(
    score: Callable[[float], float], start: float, factor: float, max_steps: int, min_gain: float = MIN_GAIN
) -> float:
    """Return the best value among `start` times the powers of `factor`, by hill climbing.

    It multiplies by `factor` while the score rises. If the first such step does not help, it divides instead. A step
    that multiplies must gain `min_gain`, which may be raised where such steps are costly.
    """
    best, best_score = start, score(start)
    for step, gain in ((factor, min_gain), (1 / factor, MIN_GAIN)):
        for _ in range(max_steps):
            next_score = score(best * step)
            if next_score <= best_score * (1 + gain):
                break
            best, best_score = best * step, next_score
        if best != start:
            break
    return best
