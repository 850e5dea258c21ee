"""The four charts of a board."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator

from xbench.report.analysis.breakdowns import Bins, Curve, Vector
from xbench.report.analysis.leaderboard import Leaderboard
from xbench.report.blocks import Chart
from xbench.report.formatting import level_name, level_phrase
from xbench.report.sections.costs import FIT, MEMORY, MODEL, RANK
from xbench.report.sections.drawing import Series, drawing

Point = tuple[float, float]

_AXIS_NAMES = {FIT: "Fit time", RANK: "Ranking time", MEMORY: "Peak memory", MODEL: "Model size"}


def by_level(name: str, board: Leaderboard, series: Sequence[Series]) -> Chart:
    with drawing(name, len(board.headline), series) as figure:
        for panel, key in zip(figure.panels, board.headline, strict=True):
            for each in series:
                _draw_levels(panel, board, key, each)
            panel.set_xticks(_positions(board), [level_name(level) for level in board.levels])
            panel.set(xlabel="Labels revealed", ylabel=f"{key} (%)")
        caption = (
            "Bands are 95% intervals over test rows. Revealed labels leave fewer to find, so a figure may fall as more "
            "are revealed: compare learners within a level."
        )
        return Chart(name, caption, figure.svg())


def by_cost(name: str, board: Leaderboard, series: Sequence[Series]) -> Chart | None:
    points = {
        cost: {
            variant: (spent, 100 * standing.value)
            for variant, standing in board.leaders.items()
            if (spent := cost.of(board.successes(variant)))
        }
        for cost in _AXIS_NAMES
    }
    costs = [cost for cost in points if points[cost]]
    if not costs:
        return None
    with drawing(name, len(costs), series, share_y=True) as figure:
        for panel, cost in zip(figure.panels, costs, strict=True):
            _draw_costs(panel, points[cost], series)
            _use_log_axis(panel, [spent for spent, _ in points[cost].values()], cost.written)
            panel.set_xlabel(_AXIS_NAMES[cost])
        figure.panels[0].set_ylabel(f"{board.headline[-1]} (%)")
        caption = (
            f"{board.headline[-1]} {level_phrase(board.focus)}. Up and left is better. "
            "The grey steps are the Pareto front: nothing is both cheaper and more accurate than a learner on it."
        )
        return Chart(name, caption, figure.svg())


def by_frequency(name: str, bins: Bins, recalls: Mapping[Series, Vector], k: int) -> Chart:
    with drawing(name, 1, list(recalls)) as figure:
        (panel,) = figure.panels
        for each, recall in recalls.items():
            panel.plot(100 * recall, **each.style)
        panel.set_xticks(range(len(bins.names)), bins.names)
        panel.set(xlabel="Training rows that have the label, from head to tail", ylabel=f"Found in the top {k} (%)")
        panel.set_ylim(bottom=0)
        caption = f"The share of hidden labels that reach the top {k}. The bins hold about equal shares of them."
        return Chart(name, caption, figure.svg())


def by_threshold(name: str, curves: Mapping[Series, Curve]) -> Chart:
    with drawing(name, 1, list(curves)) as figure:
        (panel,) = figure.panels
        for each, curve in curves.items():
            panel.plot(100 * curve.recall, 100 * curve.precision, markevery=[int(curve.f1.argmax())], **each.style)
        panel.set(xlabel="Recall (%)", ylabel="Precision (%)", ylim=(0, 102))
        panel.set_xlim(left=0)
        caption = (
            "Every stored label that scores at least a threshold becomes a tag, and the threshold falls from left to "
            "right. The marker is at the best F1."
        )
        return Chart(name, caption, figure.svg())


def pareto_front(points: Iterable[Point]) -> list[Point]:
    """The (cost, accuracy) points that no other beats in both, cheapest first."""
    front: list[Point] = []
    for point in sorted(points, key=lambda point: (point[0], -point[1])):
        if not front or point[1] > front[-1][1]:
            front.append(point)
    return front


def _positions(board: Leaderboard) -> list[int]:
    return [110 if level == "given" else level for level in board.levels]


def _draw_levels(panel: Axes, board: Leaderboard, key: str, series: Series) -> None:
    figures = np.full((len(board.levels), 3), np.nan)
    for row, level in zip(figures, board.levels, strict=True):
        if standing := board.columns[level, key].get(series.variant):
            row[:] = standing.value, *(standing.interval or (np.nan, np.nan))
    x, (values, lows, highs) = np.array(_positions(board)), 100 * figures.T
    on_line = x < 100  # "given" is no percentage, so no line leads to it
    colour = series.look.colour
    panel.plot(x[on_line], values[on_line], **series.style)
    panel.fill_between(x[on_line], lows[on_line], highs[on_line], color=colour, alpha=0.13, linewidth=0)
    if not on_line.all():
        panel.plot(x[-1], values[-1], **series.style)
        panel.vlines(x[-1], lows[-1], highs[-1], color=colour, alpha=0.25, linewidth=8)


def _draw_costs(panel: Axes, points: Mapping[str, Point], series: Sequence[Series]) -> None:
    panel.step(*zip(*pareto_front(points.values()), strict=True), where="post", color="#aaaaaa", linewidth=1.2)
    named = {each.variant: each for each in series}
    if others := [point for variant, point in points.items() if variant not in named]:
        panel.plot(*zip(*others, strict=True), ".", color="#bbbbbb")
    for variant, each in named.items():
        if variant in points:
            panel.plot(*points[variant], markersize=8, markeredgecolor="white", markeredgewidth=0.6, **each.style)


def _use_log_axis(panel: Axes, values: Sequence[float], written: Callable[[float], str]) -> None:
    """With at most four round ticks, in units that people read."""
    low, high = min(values) / 1.6, max(values) * 1.6
    decades = 10.0 ** np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
    for multiples in ([1], [1, 3], [1, 2, 5], [1, 1.5, 2, 3, 5, 7]):
        ticks = [tick for tick in np.outer(decades, multiples).ravel() if low <= tick <= high]
        if len(ticks) >= 2:
            break
    panel.set(xscale="log", xlim=(low, high))
    panel.xaxis.set_major_locator(FixedLocator(ticks[:: -(-len(ticks) // 4)]))
    panel.xaxis.set_minor_locator(NullLocator())
    panel.xaxis.set_major_formatter(FuncFormatter(lambda tick, _: written(tick)))
