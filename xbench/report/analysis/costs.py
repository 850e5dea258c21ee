"""What a learner cost: time, memory and model size."""

from collections.abc import Callable, Iterable, Sequence
from statistics import median
from typing import NamedTuple

from xbench.report.formatting import seconds, size
from xbench.results.record import Result

Point = tuple[float, float]


class Cost(NamedTuple):
    """One kind of cost, and the field of `Result` that holds it."""

    heading: str
    field: str
    format: Callable[[float], str]

    def of(self, results: Sequence[Result]) -> float | None:
        """Return the median over the results that have this cost, or None if none has."""
        values = [getattr(result, self.field) for result in results]
        measured = [value for value in values if value is not None]
        return median(measured) if measured else None

    def text(self, results: Sequence[Result]) -> str:
        value = self.of(results)
        return "" if value is None else self.format(value)


FIT = Cost("Fit", "fit_seconds", seconds)
FIT_CPU = Cost("Fit CPU", "fit_cpu_seconds", seconds)
RANK = Cost("Rank", "rank_seconds", seconds)
RANK_CPU = Cost("Rank CPU", "rank_cpu_seconds", seconds)
MEMORY = Cost("Memory", "peak_memory_bytes", size)
MODEL = Cost("Model", "model_bytes", size)
MAIN_COSTS = (FIT, RANK, MEMORY, MODEL)
COSTS = (FIT, FIT_CPU, RANK, RANK_CPU, MEMORY, MODEL)


def pareto_front(points: Iterable[Point]) -> list[Point]:
    """Return the (cost, accuracy) points that no other point beats in both, cheapest first."""
    front: list[Point] = []
    for point in sorted(points, key=lambda point: (point[0], -point[1])):
        if not front or point[1] > front[-1][1]:
            front.append(point)
    return front
