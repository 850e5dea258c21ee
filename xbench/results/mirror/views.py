"""Links that open MLflow's UI on the comparison, and the saved views behind them.

MLflow does not document the views' format. Were it to change, the links would open on its default view.
"""

import json
from collections.abc import Sequence

from xbench.protocol import ascending
from xbench.results.mirror import names
from xbench.results.record import Result

_HEADLINES = ("P@1", "PSP@5")


def links(server: str, experiment: str) -> dict[str, str]:
    runs = f"{server.rstrip('/')}/#/experiments/{experiment}/runs?workflowType=machine_learning"
    return {
        "table": f"{runs}&viewStateShareKey=xbench",
        "charts": f"{runs}&viewStateShareKey=xbench-charts&compareRunsMode=CHART",
    }


def view_tags(results: Sequence[Result]) -> dict[str, str]:
    """The experiment's tags that hold the views."""
    metrics = list(dict.fromkeys(name for result in results for name in result.metrics))
    headlines = [name for name in _HEADLINES if name in metrics] or metrics[:2]
    levels = ascending(result.reveal for result in results if result.metrics)
    columns = [f"metrics.`{names.at_level(level, name)}`" for name in headlines for level in levels]
    table = {
        "selectedColumns": ["params.`learner`", "params.`dataset`", *columns],
        "runsHiddenMode": "SHOW_ALL",
        **({"orderByKey": columns[0], "orderByAsc": False} if columns else {}),
    }
    views = {"xbench": table, "xbench-charts": table}
    return {f"mlflow.sharedViewState.{name}": json.dumps(view) for name, view in views.items()}
