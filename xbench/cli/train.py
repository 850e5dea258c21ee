"""`xbench train`: fit one learner, and save it as a model."""

from pathlib import Path
from typing import Annotated, Any

import typer

from xbench.cli.read_options import with_read_options

_FROM_RESULTS = "Taking a result's parameters"


@with_read_options
def command(
    data: Annotated[str, typer.Option("--dataset", "-d", metavar="NAME|PATH", help="The data set.")] = "python-calls",
    spec: Annotated[
        str | None,
        typer.Option("--learner", "-l", metavar="NAME[:param=value]", help="The learner.", show_default="swiftxml"),
    ] = None,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The model's folder.")] = Path("xbench-model"),
    all_rows: Annotated[bool, typer.Option("--all-rows", help="Fit on the test rows too.")] = False,
    precision: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Store a threshold at which this share of the labels is right, as in 0.9."),
    ] = None,
    reveal: Annotated[
        str | None,
        typer.Option(
            metavar="LEVEL",
            help="The percentage of a new row's labels that will be known, for --precision and --from-results.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1, metavar="N", help="The learner's seed.")] = 0,
    threads: Annotated[int | None, typer.Option(min=1, metavar="N", help="Threads.", show_default="all cores")] = None,
    from_results: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A results folder.", rich_help_panel=_FROM_RESULTS)
    ] = None,
    variant: Annotated[
        str | None, typer.Option(metavar="NAME", help="The result's variant.", rich_help_panel=_FROM_RESULTS)
    ] = None,
    *,
    read_options: dict[str, Any],
) -> None:
    """Fit a learner, and save it with its vectoriser and label names for `xbench predict`."""
    import re
    import shlex
    from dataclasses import replace

    from rich.progress import Progress

    from xbench.cli.console import err, say
    from xbench.data import load_dataset
    from xbench.errors import InputError
    from xbench.model import Model
    from xbench.model.folder import check_can_save
    from xbench.model.train import inductive
    from xbench.protocol import parse_level
    from xbench.registry.discovery import learner_name
    from xbench.results.lookup import recall_learner
    from xbench.runner.process.resources import usable_cores

    if from_results is None and variant:
        raise InputError("--variant chooses a stored result; name its folder with --from-results")
    if from_results is None and precision is None and reveal:
        raise InputError("--reveal chooses a stored result or a threshold; add --from-results or --precision")
    level = None if reveal is None else parse_level(reveal)
    if from_results is None:
        learner = inductive(spec or "swiftxml")
        check_can_save(out, learner)
        dataset = load_dataset(data, **read_options)
    else:
        dataset = load_dataset(data, **read_options)
        learner, result = recall_learner(from_results, dataset, spec, variant, level, seed)
        check_can_save(out, learner)
        say(f"Using the parameters of {result.variant} at level {result.reveal}: {result.params}")
    learner = replace(learner, random_state=seed, n_jobs=threads or usable_cores())
    with Progress(console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task("Fitting", total=None)
        model = Model.train(
            learner,
            dataset,
            all_rows=all_rows,
            progress=lambda done, total: bar.update(task, completed=done, total=total),
            precision=precision,
            reveal=level,
        )
    model.save(out)
    if all_rows:
        rows = f"all {len(dataset.train) + len(dataset.test):,} rows"
    else:
        rows = f"{len(dataset.train):,} training rows (--all-rows adds {len(dataset.test):,} more)"
    in_file = re.search(r"[^=]+?\.py:\w+", spec or "")
    local = ["-l", in_file[0]] if in_file else []
    say(f"Saved {learner_name(type(learner))}, fitted on {rows}, in {out}")
    if model.thresholds is not None:
        for line in model.thresholds.summary():
            say(line)
    say(f"To use it: {shlex.join(['xbench', 'predict', str(out), 'FILE', *local])}")
