"""The time of work that a learner read from a cache, which still counts as its own."""

import threading

_lock = threading.Lock()
_totals = [0.0, 0.0]


def add_cached_time(wall_seconds: float, cpu_seconds: float) -> None:
    """Count work that a learner read from a cache as if it had done it now. Outside a run this has no effect.

    Call it during `fit` or `rank`, so that a cache never makes a learner look cheaper than it is.

    Args:
        wall_seconds: The elapsed time that the work took when it was done.
        cpu_seconds: Its CPU time, over all threads.

    Raises:
        ValueError: If a time is negative or not finite.
    """
    if not all(0 <= seconds < float("inf") for seconds in (wall_seconds, cpu_seconds)):
        raise ValueError(f"times must be finite and at least 0, not {wall_seconds} and {cpu_seconds}")
    with _lock:
        _totals[0] += wall_seconds
        _totals[1] += cpu_seconds


def cached_time() -> tuple[float, float]:
    """The wall and CPU seconds that this process has added so far."""
    return _totals[0], _totals[1]
