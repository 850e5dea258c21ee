"""`xbench compare`."""

import dataclasses
import logging
from pathlib import Path
from typing import Annotated

import typer

from xbench.cli.console import out, print_json
from xbench.cli.selection_options import Datasets, Ks, Learners, Metrics, selection
from xbench.errors import InputError

logger = logging.getLogger(__name__)


def command(
    a: Annotated[str, typer.Argument(metavar="A", help="The baseline: a results folder, or a learner.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The folder or learner to compare with A.")],
    folder: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="For two learners, their folder, if not xbench-results.")
    ] = None,
    datasets: Datasets = None,
    learners: Learners = None,
    metrics: Metrics = None,
    ks: Ks = None,
    fail_on_regression: Annotated[
        bool, typer.Option("--fail-on-regression", help="Exit 1 if B is significantly worse, or fails where A ran.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the differences as JSON.")] = False,
) -> None:
    """Test the differences between two results folders, or between two learners in one."""
    from xbench.report.analysis.comparison import compare, folder_side, learner_side
    from xbench.report.render import terminal
    from xbench.report.sections import comparison
    from xbench.results.folder import ResultsFolder

    if folder is None and (ResultsFolder.exists(a) or ResultsFolder.exists(b)):
        old, new = (folder_side(ResultsFolder(path)) for path in (a, b))
    else:
        whole = folder_side(ResultsFolder(folder or "xbench-results"))
        old, new = (learner_side(whole, name) for name in (a, b))
    compared = compare(old, new, selection(datasets, learners, metrics, ks))
    found = compared.differences
    if fail_on_regression and all(each.verdict == "untested" for each in found):
        raise InputError("none of these metrics can be tested, so no regression could be found; add one such as P@1")
    if as_json:
        print_json([dataclasses.asdict(each) for each in found])
        for caveat in comparison.caveat_lines(compared):
            logger.warning("%s", caveat)
    else:
        terminal.print_blocks(comparison.blocks(old, new, compared), out)
    if fail_on_regression and any(each.is_regression for each in found):
        raise typer.Exit(1)
