"""Whether `train --precision` keeps its promise, and how well `calibrated` is calibrated."""

from dataclasses import replace
from typing import Any

import numpy as np

import xbench
from benchmarks.common import THREADS, Bench, show
from xbench.data import prepare_rows
from xbench.matrices import empty
from xbench.model.threshold import DEPTH
from xbench.specs.parse import build_learner

DATASETS = ("debian-deps-text", "wikispeedia-links", "jobbert-esco")
LEARNERS = ("warmtree", "pfastrexml", "dismec")
PRECISION = 0.9


def precision(bench: Bench, datasets: tuple[str, ...] = DATASETS, learners: tuple[str, ...] = LEARNERS) -> None:
    """Half of the test rows choose the threshold, and the other half are new."""
    rows = []
    for name in datasets:
        whole = xbench.load_dataset(bench.path(name))
        # Blocks, as neighbouring rows may be near-duplicates.
        is_new = np.arange(len(whole.test)) // 20 % 2 == 1
        new = whole.test.take(np.flatnonzero(is_new))
        dataset = replace(whole, test=whole.test.take(np.flatnonzero(~is_new)), excluded=None, test_groups=None)
        for learner in learners:
            for all_rows in (False, True):
                figures = _trained_for_precision(learner, dataset, new, all_rows)
                rows.append(
                    {"data set": name, "learner": learner, "--all-rows": "yes" if all_rows else "no", **figures}
                )
    show(rows)


def promise(bench: Bench, splits: int = 200) -> None:
    """How often new rows fall short, over random splits of Bibtex into 3,000 training and 1,000 test rows."""
    bibtex = xbench.load_dataset(bench.path("bibtex"))
    pool = xbench.data.join_rows([bibtex.train, bibtex.test])
    rows = []
    for all_rows in (False, True):
        found = []
        for seed in range(splits):
            order = np.random.default_rng(seed).permutation(len(pool))
            train, test, new = (pool.take(part) for part in np.split(order, [3000, 4000]))
            dataset = replace(bibtex, train=train, test=test)
            found.append(_trained_for_precision("knn", dataset, new, all_rows)["precision"])
        reached = np.array([value for value in found if isinstance(value, float)])
        rows.append(
            {
                "--all-rows": "yes" if all_rows else "no",
                "splits": splits,
                "refused": splits - len(reached),
                "mean precision": reached.mean(),
                "lowest": reached.min(),
                "below 90": int((reached < 100 * PRECISION).sum()),
            }
        )
    show(rows)


def calibration(bench: Bench, datasets: tuple[str, ...] = DATASETS) -> None:
    learners = ["dismec", "calibrated:learner=dismec"]
    paths = [bench.path(name) for name in datasets]
    results = bench.run(paths, learners, [0, 40, 80], metrics=["P@1", "ECE@1", "ECE@5"], keep_models=False)
    show(results[["dataset", "variant", "reveal", "P@1", "ECE@1", "ECE@5"]].to_dict("records"))


def _trained_for_precision(name: str, dataset: xbench.Dataset, new: xbench.Rows, all_rows: bool) -> dict[str, Any]:
    learner = replace(build_learner(name), n_jobs=THREADS)
    try:
        model = xbench.Model.train(learner, dataset, precision=PRECISION, all_rows=all_rows)
    except xbench.InputError as refusal:
        return {"precision": str(refusal), "recall": "", "stated recall": "", "recall in hindsight": ""}
    features = new.features if model.featuriser is None else empty(len(new), 0)
    queries = replace(new, features=features, labels=empty(*new.labels.shape))
    queries = prepare_rows(queries, model.featuriser, model.read_options)

    hits, _ = _hits_and_scores(model, queries, new, use_threshold=True)
    all_hits, scores = _hits_and_scores(model, queries, new, use_threshold=False)
    found = np.cumsum(all_hits[np.argsort(-scores, kind="stable")])
    in_hindsight = found[found / np.arange(1, len(found) + 1) >= PRECISION].max(initial=0)
    return {
        "precision": 100 * float(hits.mean()),
        "recall": 100 * hits.sum() / new.labels.nnz,
        "stated recall": 100 * model.thresholds.cold.recall,
        "recall in hindsight": 100 * in_hindsight / new.labels.nnz,
    }


def _hits_and_scores(model: xbench.Model, queries: xbench.Rows, truth: xbench.Rows, use_threshold: bool) -> Any:
    ids = {name: label for label, name in enumerate(model.label_names)}
    predicted = model._predictor.predict(queries, DEPTH, use_threshold)
    rows, labels, scores = zip(
        *((row, ids[name], score) for row, pairs in enumerate(predicted) for name, score in pairs), strict=True
    )
    return truth.labels[np.array(rows), np.array(labels)] > 0, np.array(scores)
