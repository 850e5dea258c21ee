"""`xbench list`."""

from typing import Annotated

import typer

from xbench.cli.console import out
from xbench.errors import InputError, unknown_name

_KINDS = ("learners", "metrics", "datasets", "formats", "plugins")


def command(
    kind: Annotated[str | None, typer.Argument(metavar=f"[{'|'.join(_KINDS)}]", help="What to list.")] = None,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="One of them, to see its parameters.")] = None,
) -> None:
    """Show the learners, metrics, data sets, formats and plugins on offer."""
    from xbench.cli import listing

    if kind is not None and kind not in _KINDS:
        raise InputError(f"{unknown_name('kind', kind, _KINDS)} (one learner is `xbench list learners NAME`)")
    if kind and name:
        out.print(listing.details(kind, name))
        return
    for each in [kind] if kind else _KINDS:
        out.print(listing.overview(each), "", sep="\n")
