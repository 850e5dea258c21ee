"""One pass of the mirror: the experiment, its runs, its trials, its views and its report."""

import contextlib
from pathlib import Path
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient, entities

from xbench.tracking import names, sqlite_store, views
from xbench.tracking.desired_state import Contents
from xbench.tracking.runs import reconcile
from xbench.tracking.target import Target

_DESCRIPTION = "mlflow.note.content"


def mirror(target: Target, closing: bool) -> dict[str, Any]:
    """Returns the id of the `experiment`, and whether it had to be `restored`."""
    with FileLock(target.files / "sync.lock"):  # against another run in the same folder
        sqlite_store.prepare(target, _migrate)
        return _update(target, closing)


def _update(target: Target, closing: bool) -> dict[str, Any]:
    contents, client = Contents.of(target.folder), MlflowClient(target.uri)
    experiment = _open_experiment(client, target, target.experiment)
    run_ids = reconcile(client, target, experiment.experiment_id, contents.series, closing)
    if contents.trials or client.get_experiment_by_name(target.trials_experiment):
        trials = _open_experiment(client, target, target.trials_experiment)
        reconcile(client, target, trials.experiment_id, contents.trials, closing)
    tags = views.view_tags(contents.results) | _attach_report(client, target, experiment, contents, run_ids)
    for name, value in tags.items():
        if experiment.tags.get(name) != value:
            client.set_experiment_tag(experiment.experiment_id, name, value)
    return {"experiment": experiment.experiment_id, "restored": experiment.lifecycle_stage == "deleted"}


def _migrate(path: Path) -> None:
    """MLflow makes its tables on first opening a store."""
    with contextlib.chdir(path.parent):
        MlflowClient(f"sqlite:///{path.name}")


def _open_experiment(client: MlflowClient, target: Target, name: str) -> entities.Experiment:
    """The experiment as it was found. A deleted one blocks its name, so it is restored."""
    if (experiment := client.get_experiment_by_name(name)) is None:
        kind = {"mlflow.experimentKind": "custom_model_development"}
        return client.get_experiment(client.create_experiment(name, target.artifacts, kind))
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return experiment


def _attach_report(
    client: MlflowClient, target: Target, experiment: entities.Experiment, contents: Contents, run_ids: dict[str, str]
) -> dict[str, str]:
    """Only runs have files, so one run holds the report. Returns the experiment's tags that point to it."""
    path, tag = target.report_path(contents.report_stamp), names.report_tag(target.owner)
    if not (contents.results and path.exists()):
        return {}
    stamp, _, holder = experiment.tags.get(tag, "").partition(" ")
    if holder not in run_ids.values():
        stamp, holder = "", run_ids[contents.results[0].series_id]
    is_lost = target.artifacts and not (target.files / "artifacts" / holder).exists()
    if stamp != contents.report_stamp or is_lost:
        client.log_text(holder, path.read_text(encoding="utf-8"), "report.html")
    is_ours = experiment.tags.get(_DESCRIPTION, views.REPORT_TITLE).startswith(views.REPORT_TITLE)
    description = {_DESCRIPTION: views.report_link(experiment.experiment_id, holder)} if is_ours else {}
    return description | {tag: f"{contents.report_stamp} {holder}"}
