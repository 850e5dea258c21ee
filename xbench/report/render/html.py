"""One page that holds its own styles, charts and scripts, and so works offline.

The page is complete without scripts: its tables are HTML and its charts are SVG. With scripts, `explore.js` adds the
controls, and `charts.js` draws the charts again with BokehJS, so that their points can be read.
"""

import base64
import gzip
import importlib.util
import math
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

import xbench
from xbench.report.blocks import MARKS, Chart, Document, Explorer
from xbench.report.render import svg
from xbench.util.text import printable


def render(document: Document) -> str:
    environment = Environment(
        loader=PackageLoader("xbench.report.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["svg"] = lambda chart: svg.render(chart, document.looks)
    # A figure for each panel, so that a phone can stack them.
    environment.filters["panels"] = lambda chart: [replace(chart, panels=[panel]) for panel in chart.panels]
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    blocks = document.blocks
    data = {
        "looks": document.looks,
        "charts": {block.name: vars(block) for block in blocks if isinstance(block, Chart)},
        "datasets": [dataset for block in blocks if isinstance(block, Explorer) for dataset in block.datasets],
    }
    library = _chart_library() if data["datasets"] else ""
    page = environment.get_template("page.html")
    return page.render(document=document, marks=MARKS, version=xbench.__version__, data=_as_json(data), library=library)


@cache
def _chart_library() -> str:
    """Return BokehJS from the installed `bokeh` package, gzipped and in base64: 0.5 MB instead of 1.4 MB."""
    package = importlib.util.find_spec("bokeh")  # importing it would take a second
    if package is None or package.origin is None:
        return ""
    folder = Path(package.origin).parent / "server" / "static" / "js"
    source = b"\n".join((folder / name).read_bytes() for name in ("bokeh.min.js", "bokeh-api.min.js"))
    return base64.b64encode(gzip.compress(source, compresslevel=5, mtime=0)).decode()


def _as_json(value: Any) -> Any:
    """Convert to JSON values. Text is escaped as in the rest of the page, so that names can be matched."""
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, float):
        return None if math.isnan(value) else float(f"{value:.8g}")
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {_as_json(key): _as_json(each) for key, each in value.items()}
    return [_as_json(each) for each in value] if isinstance(value, list | tuple | range) else value
