"""Results folders made by hand, and what MLflow holds of them."""

import json

import numpy as np
from mlflow import MlflowClient

import xbench
from tests.support import easy_dataset
from xbench import scoring
from xbench.results.folder import ResultsFolder
from xbench.results.record import Result, digest
from xbench.results.stored_dataset import describe

DATASET = easy_dataset(rows=60, test_rows=30)
OTHER = easy_dataset(rows=60, test_rows=30, seed=1, name="other")


def result(variant="alpha", reveal=0, seed=0, params=None, data=DATASET, **fields):
    params = {"trees": 50} if params is None else params
    record = {"learner": variant, "fit_seconds": 1.5, "depth": 5, **describe(data), **fields}
    extra = [] if data is DATASET and "code" not in fields else [data.fingerprint, fields.get("code")]
    key = digest(variant, reveal, seed, params, *extra)
    return Result(variant=variant, reveal=reveal, seed=seed, params=params, key=key, **record)


def add(folder, *arguments, **fields):
    """Store a result with a random ranking, and its true scores."""
    folder = ResultsFolder.create(folder)
    data = fields.get("data", DATASET)
    folder.add_dataset(data)
    blank = result(*arguments, **fields)
    if blank.status != "ok":
        return folder.add(blank)
    scores = np.random.default_rng(int(blank.key, 16)).random(data.test.labels.shape)
    ranking = xbench.Ranking.from_scores(scores + 0.3 * data.test.labels.toarray(), 5)
    metrics = scoring.score(folder.dataset(blank.fingerprint).outcome(blank, ranking), ["P@1", "PSP@5"])
    return folder.add(result(*arguments, **fields, metrics=metrics), ranking)


def log_point(folder, step, values, variant="alpha", level=None, time=1.7e9):
    path = folder / "curves" / f"{result(variant).series_id}.jsonl"
    path.parent.mkdir(exist_ok=True)
    header = {"dataset": "easy", "fingerprint": DATASET.fingerprint, "learner": variant, "variant": variant, "seed": 0}
    lines = [] if path.exists() else [header]
    lines.append({"level": level, "step": step, "time": time + step, "values": values})
    with path.open("a") as file:
        file.writelines(json.dumps(line) + "\n" for line in lines)
    return path


def client_of(folder):
    return MlflowClient(f"sqlite:///{folder / 'mlflow.db'}")


def runs_of(client, experiment="xbench"):
    found = client.get_experiment_by_name(experiment)
    return sorted(client.search_runs([found.experiment_id]), key=lambda run: run.info.run_name) if found else []


def history(client, run, name):
    return sorted((point.step, point.value) for point in client.get_metric_history(run.info.run_id, name))
