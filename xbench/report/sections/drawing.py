"""A row of panels under one legend, as SVG that can stand in a page or in a file."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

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


@dataclass(frozen=True)
class Series:
    """How one variant is drawn."""

    variant: str
    label: str
    look: Look
    is_transductive: bool

    @property
    def style(self) -> dict[str, Any]:
        return {
            "color": self.look.colour,
            "marker": self.look.marker,
            "linestyle": "--" if self.is_transductive else "-",
        }


class Drawing:
    """The margins are fixed, as letting Matplotlib find them would draw everything twice."""

    def __init__(self, panels: int, series: Sequence[Series], *, share_y: bool) -> None:
        labels = [_shortened(printable(each.label)) for each in series]
        across = max(1, min(len(labels), _LEGEND_CHARACTERS // (max(map(len, labels)) + 8)))
        legend_height = 0.15 + _LEGEND_LINE * -(-len(labels) // across)
        height = _PANEL_HEIGHT + legend_height
        self._figure = Figure(figsize=(_WIDTH, height))
        margins = {"left": 0.065, "right": 0.985, "bottom": 0.55 / height, "top": 1 - legend_height / height}
        grid = margins | {"wspace": 0.1 if share_y else 0.17}
        self.panels: list[Axes] = list(
            self._figure.subplots(1, panels, sharey=share_y, squeeze=False, gridspec_kw=grid)[0]
        )
        handles = [Line2D([], [], **each.style) for each in series]
        self._figure.legend(handles, labels, loc="upper center", ncols=across, handlelength=2.6, borderaxespad=0)

    def svg(self) -> str:
        text = io.StringIO()
        self._figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        svg = text.getvalue()
        # Group ids would repeat from chart to chart, and nothing refers to them.
        svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
        return re.sub(r"\s*\n\s*", " ", svg).strip()


@contextmanager
def drawing(name: str, panels: int, series: Sequence[Series], *, share_y: bool = False) -> Iterator[Drawing]:
    """A drawing in our style, whatever the user's own settings. `name` makes its ids unique and repeatable."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the reader's fonts draw the text, not Matplotlib's
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE | {"svg.hashsalt": name})
        yield Drawing(panels, series, share_y=share_y)


def _shortened(name: str) -> str:
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"
