"""What a run costs beside its learners: reading, scoring and starting."""

import gzip
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from scipy import sparse

import xbench
from benchmarks.common import Bench, median_seconds, show


def reading(bench: Bench) -> None:
    """debian-deps' training and test rows as plain text. Ours includes checking them and writing the cache."""
    from sklearn.datasets import load_svmlight_file

    folder = bench.scratch / "plain"
    folder.mkdir()
    for name in ("train.txt", "test.txt"):
        text = gzip.decompress((bench.path("debian-deps") / f"{name}.gz").read_bytes())
        (folder / name).write_bytes(text)
        (bench.scratch / name).write_bytes(text.partition(b"\n")[2])  # scikit-learn cannot skip the header

    def uncached() -> None:
        with mock.patch.dict(os.environ, XBENCH_CACHE=tempfile.mkdtemp(dir=bench.scratch)):
            xbench.load_dataset(folder)

    def scikit_learn() -> None:
        for name in ("train.txt", "test.txt"):
            load_svmlight_file(str(bench.scratch / name), multilabel=True, zero_based=True)

    xbench.load_dataset(folder)
    theirs = median_seconds(scikit_learn, 5)
    times = {"text": median_seconds(uncached, 5), "cache": median_seconds(lambda: xbench.load_dataset(folder), 5)}
    show([{"from": way, "s": ours, "scikit-learn s": theirs, "speed-up": theirs / ours} for way, ours in times.items()])


def scoring(bench: Bench) -> None:
    """P, nDCG, PSP and PSnDCG at k from 1 to 5 on debian-deps. Ours includes checking and filtering the ranking."""
    from napkinxc import metrics

    dataset = xbench.load_dataset(bench.path("debian-deps"))
    random, shape = np.random.default_rng(0), dataset.test.labels.shape
    noise = sparse.random_array(shape, density=20 / shape[1], rng=random)
    ranking = xbench.Ranking.from_scores(noise + 0.8 * dataset.test.labels, 5)
    truth, lists = sparse.csr_matrix(dataset.test.labels), ranking.labels.tolist()
    weights = dataset.label_space.inverse_propensities

    def napkinxc() -> None:
        metrics.precision_at_k(truth, lists, 5)
        metrics.ndcg_at_k(truth, lists, 5)
        metrics.psprecision_at_k(truth, lists, weights, 5)
        metrics.psndcg_at_k(truth, lists, weights, 5)

    ours, theirs = (
        median_seconds(lambda: xbench.evaluate(ranking, dataset, k=range(1, 6)), 5),
        median_seconds(napkinxc, 3),
    )
    show([{"s": ours, "napkinxc.metrics s": theirs, "speed-up": theirs / ours}])


def first_run_seconds(bench: Bench, tree: Path | None = None) -> float:
    """The elapsed time of a bare `xbench run` in an empty folder, with empty caches and MLflow on.

    `tree` is a checkout of the version to run. By default it is this one.
    """
    folder = Path(tempfile.mkdtemp(dir=bench.scratch))
    tree = (tree or Path(xbench.__file__).parents[1]).resolve()
    environment = os.environ | {
        "XBENCH_CACHE": str(folder / "cache"),
        "PYTHONPATH": os.pathsep.join([str(tree), str(tree / "plugins")]),
    }
    command = [sys.executable, "-m", "xbench", "run"]
    return median_seconds(
        lambda: subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True), 1
    )


def startup(bench: Bench) -> None:
    """Whole commands, with MLflow on. The first run starts with an empty cache, so it compiles every kernel."""
    environment = os.environ | {"XBENCH_CACHE": str(bench.scratch / "cache")}

    def seconds(arguments: list[str], repeats: int) -> float:
        command = [sys.executable, "-m", "xbench", *arguments]
        return median_seconds(
            lambda: subprocess.run(command, cwd=bench.scratch, env=environment, check=True, capture_output=True),
            repeats,
        )

    show(
        [
            {"command": "xbench --help", "s": seconds(["--help"], 5)},
            {"command": "xbench run, the first time", "s": seconds(["run"], 1)},
            {"command": "xbench run, wholly cached", "s": seconds(["run"], 3)},
        ]
    )
