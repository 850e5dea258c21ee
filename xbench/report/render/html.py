"""One page that holds its own styles and charts, and so works offline."""

from jinja2 import Environment, PackageLoader, StrictUndefined

import xbench
from xbench.report.blocks import MARKS, Document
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
    return environment.get_template("page.html").render(document=document, marks=MARKS, version=xbench.__version__)
