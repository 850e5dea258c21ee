"""Brings an experiment's runs into line with the folder. Every step can be repeated, so a kill costs nothing."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from json import dumps

from mlflow import MlflowClient, entities

from xbench.tracking import names
from xbench.tracking.desired_state import Run
from xbench.tracking.target import Target

_METRICS_A_CALL, _OTHERS_A_CALL = 1000, 100


def reconcile(
    client: MlflowClient, target: Target, experiment: str, wanted: Mapping[str, Run], closing: bool
) -> dict[str, str]:
    """Leave one MLflow run for each wanted one, and return their ids.

    MLflow cannot take back a parameter or a metric, so a run that holds an outdated one is replaced.
    """
    held: dict[str, list[entities.Run]] = defaultdict(list)
    for run in _search(client, experiment):
        if run.data.tags.get(names.OWNER) == target.owner:
            held[run.data.tags.get(names.IDENTITY, "")].append(run)
    ids = {}
    for identity, contents in wanted.items():
        candidates = held.pop(identity, [])
        kept = next((run for run in candidates if _can_become(run, contents)), None)
        for run in candidates:
            if run is not kept:
                client.delete_run(run.info.run_id)
        tags = {names.OWNER: target.owner, names.IDENTITY: identity}
        kept = kept or client.create_run(experiment, tags=tags, run_name=contents.name)
        ids[identity] = kept.info.run_id
        if kept.data.tags.get(names.STAMP) != contents.stamp:
            _fill(client, kept, contents)
        if closing and contents.status == "RUNNING":
            client.update_run(kept.info.run_id, "KILLED")
    # In a shared store, a run that we do not know may come from a copy of this folder.
    for run in [] if target.users_uri else [run for runs in held.values() for run in runs]:
        client.delete_run(run.info.run_id)
    return ids


def _search(client: MlflowClient, experiment: str) -> Iterator[entities.Run]:
    token = None
    while True:
        page = client.search_runs([experiment], max_results=100, order_by=["start_time ASC"], page_token=token)
        yield from page
        if not (token := page.token):
            return


def _can_become(run: entities.Run, contents: Run) -> bool:
    """Whether adding to the run is enough."""
    if run.data.tags.get(names.CURVE) not in (None, contents.curve and contents.curve.origin):
        return False
    metrics = {name: value for name, value in run.data.metrics.items() if name.startswith(("reveal_", "validation/"))}
    return metrics.items() <= contents.metrics.items() and run.data.params.items() <= contents.params.items()


def _fill(client: MlflowClient, run: entities.Run, contents: Run) -> None:
    run_id = run.info.run_id
    params = [entities.Param(*pair) for pair in contents.params.items() if pair[0] not in run.data.params]
    tags = contents.tags | ({names.CURVE: contents.curve.origin} if contents.curve else {})
    changed = [entities.RunTag(name, value) for name, value in tags.items() if run.data.tags.get(name) != value]
    for start in range(0, max(len(params), len(changed)), _OTHERS_A_CALL):
        part = slice(start, start + _OTHERS_A_CALL)
        client.log_batch(run_id, params=params[part], tags=changed[part])

    # MLflow ignores a point that it has already, if the time is the same too.
    points = [(name, value, run.info.start_time, 0) for name, value in contents.metrics.items()]
    points += [(name, value, run.info.start_time, level) for name, level, value in contents.by_level]
    done = {names.STAMP: contents.stamp}
    if contents.curve:
        fresh, offset = contents.curve.points_after(int(run.data.tags.get(names.CURVE_BYTES, 0)))
        points, done[names.CURVE_BYTES] = [*points, *fresh], str(offset)
    _log_points(client, run_id, points)

    if contents.shape and not (run.inputs and run.inputs.dataset_inputs):
        client.log_inputs(run_id, [_dataset_input(contents)])
    if contents.status == "RUNNING":
        client.update_run(run_id, "RUNNING")
    else:
        client.set_terminated(run_id, contents.status)
    client.log_batch(run_id, tags=[entities.RunTag(*pair) for pair in done.items()])


def _log_points(client: MlflowClient, run_id: str, points: Sequence[tuple[str, float, int, int]]) -> None:
    for start in range(0, len(points), _METRICS_A_CALL):
        client.log_batch(run_id, metrics=[entities.Metric(*each) for each in points[start : start + _METRICS_A_CALL]])


def _dataset_input(contents: Run) -> entities.DatasetInput:
    name, fingerprint = contents.params["dataset"][:500], contents.params["fingerprint"]
    source = dumps({"tags": {"fingerprint": fingerprint}})
    dataset = entities.Dataset(name, fingerprint, "code", source, profile=dumps(contents.shape))
    return entities.DatasetInput(dataset, [entities.InputTag("mlflow.data.context", "benchmark")])
