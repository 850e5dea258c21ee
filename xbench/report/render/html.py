"""One page that holds its own styles and charts, and so works offline."""

from jinja2 import Environment, PackageLoader, StrictUndefined

import xbench
from xbench.report.blocks import MARKS
from xbench.report.document import Document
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
    return environment.get_template("page.html").render(document=document, marks=MARKS, version=xbench.__version__)
