"""Links that open MLflow's UI on the comparison, and the saved views behind them.

MLflow does not document the views' format. If it changes, the links open on its default view.
"""

import json
from collections.abc import Sequence
from typing import Any

from xbench.protocol import Level, ascending
from xbench.results.record import Result
from xbench.tracking import names

REPORT_TITLE = "[The report of these results]"
_HEADLINES = ("P@1", "PSP@5")
_MAX_CHARTS = 12  # older servers hold 5,000 characters in a tag


def links(server: str, experiment: str) -> dict[str, str]:
    runs = f"{server.rstrip('/')}/#/experiments/{experiment}/runs?workflowType=machine_learning"
    return {
        "table": f"{runs}&viewStateShareKey=xbench",
        "charts": f"{runs}&viewStateShareKey=xbench-charts&compareRunsMode=CHART",
    }


def report_link(experiment: str, run: str) -> str:
    """Markdown, for the experiment's description."""
    return f"{REPORT_TITLE}(#/experiments/{experiment}/runs/{run}/artifacts/report.html?workflowType=machine_learning)"


def view_tags(results: Sequence[Result]) -> dict[str, str]:
    """The experiment's tags that hold the views."""
    metrics = list(dict.fromkeys(name for result in results for name in result.metrics))
    headlines = [name for name in _HEADLINES if name in metrics] or metrics[:2]
    levels = ascending(result.reveal for result in results if result.metrics)
    table = _table(headlines, list(dict.fromkeys(levels[:1] + levels[-1:])))
    views = {"xbench": table, "xbench-charts": table | _charts(list(dict.fromkeys(headlines + metrics)), levels)}
    return {f"mlflow.sharedViewState.{name}": json.dumps(view) for name, view in views.items()}


def _table(metrics: Sequence[str], levels: Sequence[Level]) -> dict[str, Any]:
    """Few enough columns for a laptop. The last metric at the last level comes first, and sorts the rows."""
    keys = [names.at_level(level, name) for level in reversed(levels) for name in reversed(metrics)]
    scores = {f"metrics.`{key}`": 25 + 7 * len(key) for key in keys}
    chosen = {"params.`learner`": 105, "params.`dataset`": 105} | scores
    widths = {"attributes.`Run Name`": 190, "runDateAndNestInfo": 40} | chosen  # the dates cannot be hidden
    view = {"selectedColumns": list(chosen), "columnOrder": list(widths), "columnWidths": widths}
    order = {"orderByKey": next(iter(scores)), "orderByAsc": False} if scores else {}
    return view | order | {"runsHiddenMode": "SHOW_ALL"}


def _charts(metrics: Sequence[str], levels: Sequence[Level]) -> dict[str, Any]:
    """The metrics against the level come first. MLflow adds a section below for each other prefix."""
    has_lines = len([level for level in levels if level != "given"]) > 1
    keys = [names.key(name) if has_lines else names.at_level(levels[0], name) for name in metrics[:_MAX_CHARTS]]
    # By default smoothing is on, and the lines miss the values.
    axes = {"xAxisKey": "step", "range": {}, "lineSmoothness": 0}
    common = axes | {"type": "LINE" if has_lines else "BAR", "metricSectionId": "xbench"}
    charts = [common | {"uuid": key, "metricKey": key, "deleted": False, "isGenerated": False} for key in keys]
    title = "By percentage revealed (the step)" if has_lines else "Metrics"
    section = {"uuid": "xbench", "name": title, "display": True, "isReordered": True, "columns": 2, "cardHeight": 440}
    return {"compareRunCharts": charts, "compareRunSections": [section], "isAccordionReordered": True}
