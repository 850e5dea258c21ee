"""`xbench predict`: a saved model's labels for new rows."""

import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from xbench.cli.read_options import with_read_options

if TYPE_CHECKING:
    from xbench.dataset import Rows
    from xbench.model import Model


@with_read_options
def command(
    folder: Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that `xbench train` wrote.")],
    file: Annotated[
        Path | None, typer.Argument(help="A table, one text a line, numeric lines or npz; - for standard input.")
    ] = None,
    texts: Annotated[list[str] | None, typer.Option("--text", help="A text to predict for. Repeat for more.")] = None,
    known: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Labels that every row is known to have.")
    ] = None,
    known_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Each row's known labels, as `data reveal` writes them.")
    ] = None,
    k: Annotated[
        int | None,
        typer.Option(
            "-k", min=1, metavar="N", help="The most labels for a row.", show_default="5, or 20 under a threshold"
        ),
    ] = None,
    no_threshold: Annotated[
        bool,
        typer.Option("--no-threshold", help="Give the k best labels, ignoring the threshold of train --precision."),
    ] = False,
    spec: Annotated[
        str | None, typer.Option("--learner", "-l", metavar="FILE.py:CLASS", help="The class, if no plugin offers it.")
    ] = None,
    threads: Annotated[int | None, typer.Option(min=1, metavar="N", help="Threads.", show_default="all cores")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a list with each row's labels and scores.")] = False,
    *,
    read_options: dict[str, Any],
) -> None:
    """Print each row's best labels, as `name:score` with tabs between, leaving out its known labels."""
    from dataclasses import replace

    from xbench.errors import InputError
    from xbench.external.read import read_scores
    from xbench.model import load_model
    from xbench.runner.process.resources import usable_cores
    from xbench.specs.parse import parse_spec

    if file and texts:
        raise InputError("give either a file or --text, not both")
    model = load_model(folder, spec and parse_spec(spec)[0])
    model.learner.n_jobs = threads or usable_cores()
    predictor = model._predictor
    shared = [name for typed in known or [] for name in predictor.split_names(typed)]
    if file or not (texts or known or sys.stdin.isatty()):
        queries = _read(file or Path("-"), model, read_options)
    else:
        queries = predictor.queries(texts or None, [[]] * len(texts or [""]) if shared else None)
    labels = queries.labels + predictor.known_matrix([shared] * len(queries))
    if known_file:
        labels += read_scores(known_file, len(queries), model.label_space) != 0
    rows = predictor.predict(replace(queries, labels=labels), k, not no_threshold)
    sys.stdout.writelines(_json_lines(rows) if as_json else map(_pair_line, rows))


def _read(file: Path, model: "Model", read_options: dict[str, Any]) -> "Rows":
    import tempfile

    from xbench.cli.console import say
    from xbench.data import read_rows
    from xbench.errors import InputError

    if str(file) != "-":
        context: dict[str, Any] = {"features": model.features, "featuriser": model.featuriser}
        return read_rows(file, model.label_space, trained_with=model.read_options, **context, **read_options)
    with tempfile.TemporaryDirectory(prefix="xbench-") as scratch:
        copy = Path(scratch, "input.txt")
        if not copy.write_bytes(sys.stdin.buffer.read()):
            raise InputError("there is nothing to predict from; give a file, --text or --known")
        if model.featuriser and not read_options.keys() & {"format", "delimiter"}:
            say("Each line of standard input is one text; give a table as a file")
        try:
            return _read(copy, model, read_options)
        except InputError as error:
            raise InputError(str(error).replace(str(copy), "standard input")) from error


def _pair_line(row: list[tuple[str, float]]) -> str:
    return "\t".join(f"{_printable(name)}:{_shortest(score)}" for name, score in row) + "\n"


def _json_lines(rows: list[list[tuple[str, float]]]) -> list[str]:
    records = ({"labels": [name for name, _ in row], "scores": [_shortest(each) for _, each in row]} for row in rows)
    return ["[\n", ",\n".join(map(json.dumps, records)), "\n]\n"]


def _shortest(score: float) -> float:
    """Round to the fewest digits that identify the float32, so that printing creates no ties."""
    import numpy as np

    return float(str(np.nan_to_num(np.float32(score))))


def _printable(name: str) -> str:
    """A tab or a line break in a name would shift the rows, and an escape code would control the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", " ", name)
