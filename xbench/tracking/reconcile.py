"""One sync: the experiment, its runs, trials, views and report. Every step can be repeated, so a kill loses nothing."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from json import dumps
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient, entities

from xbench.tracking import names, sqlite_store, views
from xbench.tracking.desired_state import DesiredState, Run
from xbench.tracking.target import Target

_DESCRIPTION = "mlflow.note.content"
_METRICS_PER_CALL, _PARAMS_PER_CALL = 1000, 100


def reconcile(target: Target, closing: bool) -> dict[str, Any]:
    """Make MLflow match the folder. Return the id of the `experiment`, and whether it had to be `restored`."""
    with FileLock(target.files / "sync.lock"):  # against another run in the same folder
        sqlite_store.prepare(target)
        state, client = DesiredState.of(target.folder), MlflowClient(target.uri)
        experiment = _open_experiment(client, target, target.experiment)
        run_ids = _sync_runs(client, target, experiment.experiment_id, state.series, closing)
        if state.trials or client.get_experiment_by_name(target.trials_experiment):
            trials = _open_experiment(client, target, target.trials_experiment)
            _sync_runs(client, target, trials.experiment_id, state.trials, closing)
        report_tags = _attach_report(client, target, experiment, state, run_ids)
        for name, value in (views.view_tags(state.results) | report_tags).items():
            if experiment.tags.get(name) != value:
                client.set_experiment_tag(experiment.experiment_id, name, value)
        is_running = not closing and any(run.status == "RUNNING" for run in state.series.values())
        if not is_running and (report_tags or not state.results):
            target.mark_synced(state.stamp)
    return {"experiment": experiment.experiment_id, "restored": experiment.lifecycle_stage == "deleted"}


def _open_experiment(client: MlflowClient, target: Target, name: str) -> entities.Experiment:
    """Return the experiment as it was found. A deleted one blocks its name, so it is restored."""
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        kind = {"mlflow.experimentKind": "custom_model_development"}
        return client.get_experiment(client.create_experiment(name, target.artifacts, kind))
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return experiment


def _attach_report(
    client: MlflowClient, target: Target, experiment: entities.Experiment, state: DesiredState, run_ids: dict[str, str]
) -> dict[str, str]:
    """Only runs have artifacts, so one run holds the report. Return the experiment's tags that point to it."""
    path, tag = target.report_path(state.report_stamp), names.report_tag(target.owner)
    if not (state.results and path.exists()):
        return {}
    stamp, _, holder = experiment.tags.get(tag, "").partition(" ")
    if holder not in run_ids.values():
        stamp, holder = "", run_ids[state.results[0].series_id]
    is_lost = target.artifacts and not (target.files / "artifacts" / holder).exists()
    if stamp != state.report_stamp or is_lost:
        client.log_text(holder, path.read_text(encoding="utf-8"), "report.html")
    is_ours = experiment.tags.get(_DESCRIPTION, views.REPORT_TITLE).startswith(views.REPORT_TITLE)
    description = {_DESCRIPTION: views.report_link(experiment.experiment_id, holder)} if is_ours else {}
    return description | {tag: f"{state.report_stamp} {holder}"}


def _sync_runs(
    client: MlflowClient, target: Target, experiment: str, wanted: Mapping[str, Run], closing: bool
) -> dict[str, str]:
    """Leave one MLflow run for each wanted one, and return their ids.

    MLflow cannot remove a parameter or a metric, so a run that holds an outdated one is replaced.
    """
    existing: dict[str, list[entities.Run]] = defaultdict(list)
    for run in _search(client, experiment):
        if run.data.tags.get(names.OWNER) == target.owner:
            existing[run.data.tags.get(names.IDENTITY, "")].append(run)
    ids = {}
    for identity, desired in wanted.items():
        candidates = existing.pop(identity, [])
        kept = next((run for run in candidates if _can_become(run, desired)), None)
        for run in candidates:
            if run is not kept:
                client.delete_run(run.info.run_id)
        tags = {names.OWNER: target.owner, names.IDENTITY: identity}
        kept = kept or client.create_run(experiment, tags=tags, run_name=desired.name)
        ids[identity] = kept.info.run_id
        if kept.data.tags.get(names.STAMP) != desired.stamp:
            _fill(client, kept, desired)
        if closing and desired.status == "RUNNING":
            client.update_run(kept.info.run_id, "KILLED")
    # In a shared store, a run that we do not know may come from a copy of this folder.
    if not target.users_uri:
        for run in chain.from_iterable(existing.values()):
            client.delete_run(run.info.run_id)
    return ids


def _search(client: MlflowClient, experiment: str) -> Iterator[entities.Run]:
    token = None
    while True:
        page = client.search_runs([experiment], max_results=100, order_by=["start_time ASC"], page_token=token)
        yield from page
        token = page.token
        if not token:
            return


def _can_become(run: entities.Run, desired: Run) -> bool:
    """Whether the run can reach the desired state by additions alone."""
    if run.data.tags.get(names.CURVE) not in (None, desired.curve and desired.curve.origin):
        return False
    metrics = {name: value for name, value in run.data.metrics.items() if name.startswith(("reveal_", "validation/"))}
    return metrics.items() <= desired.metrics.items() and run.data.params.items() <= desired.params.items()


def _fill(client: MlflowClient, run: entities.Run, desired: Run) -> None:
    run_id = run.info.run_id
    params = [entities.Param(*pair) for pair in desired.params.items() if pair[0] not in run.data.params]
    tags = desired.tags | ({names.CURVE: desired.curve.origin} if desired.curve else {})
    changed = [entities.RunTag(name, value) for name, value in tags.items() if run.data.tags.get(name) != value]
    for start in range(0, max(len(params), len(changed)), _PARAMS_PER_CALL):
        part = slice(start, start + _PARAMS_PER_CALL)
        client.log_batch(run_id, params=params[part], tags=changed[part])

    # MLflow ignores a point that it has already, if the time is the same too.
    points = [(name, value, run.info.start_time, 0) for name, value in desired.metrics.items()]
    points += [(name, value, run.info.start_time, level) for name, level, value in desired.by_level]
    done = {names.STAMP: desired.stamp}
    if desired.curve:
        fresh, offset = desired.curve.points_after(int(run.data.tags.get(names.CURVE_BYTES, 0)))
        points, done[names.CURVE_BYTES] = [*points, *fresh], str(offset)
    _log_points(client, run_id, points)

    if desired.shape and not (run.inputs and run.inputs.dataset_inputs):
        client.log_inputs(run_id, [_dataset_input(desired)])
    if desired.status == "RUNNING":
        client.update_run(run_id, "RUNNING")
    else:
        client.set_terminated(run_id, desired.status)
    client.log_batch(run_id, tags=[entities.RunTag(*pair) for pair in done.items()])


def _log_points(client: MlflowClient, run_id: str, points: Sequence[tuple[str, float, int, int]]) -> None:
    for start in range(0, len(points), _METRICS_PER_CALL):
        client.log_batch(run_id, metrics=[entities.Metric(*each) for each in points[start : start + _METRICS_PER_CALL]])


def _dataset_input(desired: Run) -> entities.DatasetInput:
    name, fingerprint = desired.params["dataset"][:500], desired.params["fingerprint"]
    source = dumps({"tags": {"fingerprint": fingerprint}})
    dataset = entities.Dataset(name, fingerprint, "code", source, profile=dumps(desired.shape))
    return entities.DatasetInput(dataset, [entities.InputTag("mlflow.data.context", "benchmark")])
