"""Draws a chart with Matplotlib, as SVG that can stand in a page or in a file of its own."""

import io
import re
import warnings
from collections.abc import Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from xbench.report.blocks import Chart, Panel, Trace
from xbench.report.palette import Look
from xbench.util.text import printable

_STYLE: Any = {
    "svg.fonttype": "none",  # text stays text: small, searchable, and editable for a paper
    "text.parse_math": False,  # a name may hold dollar signs
    "font.size": 10,
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ebebeb",
    "lines.markersize": 5.5,
    "legend.frameon": False,
}
_WIDTH, _PANEL_HEIGHT, _LEGEND_LINE = 10.5, 3.2, 0.24  # inches
_LEGEND_CHARACTERS, _LONGEST_NAME = 135, 58


def render(chart: Chart, looks: Mapping[str, Look]) -> str:
    """Return the chart as SVG, in our style whatever the user's Matplotlib settings."""
    text = io.StringIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the reader's fonts draw the text, not Matplotlib's
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE | {"svg.hashsalt": chart.name})  # ids are then unique and repeatable
        _figure(chart, looks).savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = text.getvalue()
    # Group ids would repeat from chart to chart, and nothing refers to them.
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return re.sub(r"\s*\n\s*", " ", svg).strip()


def _figure(chart: Chart, looks: Mapping[str, Look]) -> Figure:
    """The margins are fixed, because letting Matplotlib find them would draw everything twice."""
    styles: dict[str | None, dict[str, Any]] = {
        variant: {"color": looks[variant].colour, "marker": looks[variant].marker, "linestyle": "--" if dashed else "-"}
        for variant, _, dashed in chart.legend
    }
    labels = [_shortened(printable(series.label)) for series in chart.legend]
    across = max(1, min(len(labels), _LEGEND_CHARACTERS // (max(map(len, labels)) + 8)))
    legend_height = 0.15 + _LEGEND_LINE * -(-len(labels) // across)
    height = _PANEL_HEIGHT + legend_height
    share_y = all(panel.y == chart.panels[0].y for panel in chart.panels)
    grid = {"left": 0.065, "right": 0.985, "bottom": 0.55 / height, "top": 1 - legend_height / height}
    grid["wspace"] = 0.1 if share_y else 0.17
    figure = Figure(figsize=(_WIDTH, height))
    (row,) = figure.subplots(1, len(chart.panels), sharey=share_y, squeeze=False, gridspec_kw=grid)
    for axes, panel in zip(row, chart.panels, strict=True):
        others = [(trace.x, trace.y) for trace in panel.traces if trace.variant not in (None, *styles)]
        if others:  # in one call, as there may be hundreds
            axes.plot(*np.hstack(others), ".", color="#bbbbbb")
        for trace in panel.traces:
            if trace.variant in (None, *styles):
                _draw(axes, trace, styles.get(trace.variant))
        _label(axes, panel, with_y_title=axes is row[0] or not share_y)
    handles = [Line2D([], [], **style) for style in styles.values()]
    figure.legend(handles, labels, loc="upper center", ncols=across, handlelength=2.6, borderaxespad=0)
    return figure


def _draw(axes: Axes, trace: Trace, style: dict[str, Any] | None) -> None:
    if style is None:
        drawstyle = "steps-post" if trace.shape == "steps" else "default"
        axes.plot(trace.x, trace.y, drawstyle=drawstyle, color="#aaaaaa", linewidth=1.2)
    elif trace.shape == "points":
        axes.plot(trace.x, trace.y, markersize=8, markeredgecolor="white", markeredgewidth=0.6, **style)
        if trace.band:
            axes.vlines(trace.x, *trace.band, color=style["color"], alpha=0.25, linewidth=8)
    else:
        axes.plot(trace.x, trace.y, markevery=trace.marked, **style)
        if trace.band:
            axes.fill_between(trace.x, *trace.band, color=style["color"], alpha=0.13, linewidth=0)


def _label(axes: Axes, panel: Panel, *, with_y_title: bool) -> None:
    if panel.x.is_log:
        axes.set_xscale("log")
        axes.minorticks_off()
    if panel.x.ticks:
        axes.set_xticks(list(panel.x.ticks), list(panel.x.ticks.values()))
    for limits, set_limits in ((panel.x.limits, axes.set_xlim), (panel.y.limits, axes.set_ylim)):
        if limits != (None, None):
            set_limits(*limits)
    axes.set(xlabel=panel.x.title, ylabel=panel.y.title if with_y_title else "")


def _shortened(name: str) -> str:
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"
