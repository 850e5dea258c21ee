"""`xbench ui`: the results in MLflow's dashboard."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The results folder.")] = Path("xbench-results"),
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="The port on loopback.", show_default="5000, or a free one")
    ] = None,
) -> None:
    """Bring MLflow up to date with the results, start its UI, and print links to the comparison."""
    from xbench.cli.console import say
    from xbench.errors import InputError
    from xbench.results.folder import ResultsFolder
    from xbench.tracking import Tracker, ui_server
    from xbench.tracking.target import Target

    target = Target.of(ResultsFolder(folder).path)
    has_own_ui = target.uri.startswith(("http://", "https://"))
    port = 0 if has_own_ui else ui_server.free_port(port)
    say(f"Updating MLflow at {target} ...")
    experiment = Tracker(folder).sync(on_demand=True)
    if experiment is None:
        raise InputError("there is no dashboard to open; check MLFLOW_TRACKING_URI, or use `xbench report`")
    if has_own_ui:
        _print_links(str(target), experiment)
        return
    say("Starting its UI ...")
    try:
        with ui_server.serving(target, port) as process:
            _print_links(f"http://{ui_server.HOST}:{port}", experiment)
            say("Press Ctrl-C to stop.")
            process.wait()
    except KeyboardInterrupt:
        return
    raise InputError(f"MLflow's UI stopped; {target.files / 'ui.log'} says why")


def _print_links(address: str, experiment: str) -> None:
    from xbench.tracking.views import links

    for name, link in links(address, experiment).items():
        print(f"{name.capitalize() + ':':8}{link}", flush=True)
