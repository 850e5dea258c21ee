"""What the tests share: data, a quick way to score a learner, and the command line."""

import dataclasses
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy import sparse

import xbench
from xbench import protocol, scoring
from xbench_plugins.kernels.arrays import to_kernel

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("XBENCH_DATA") or ROOT.parent / "shared" / "data")

seeds = st.integers(0, 1000)


def csr(values):
    return to_kernel(sparse.csr_array(np.asarray(values, np.float32)))


def data_path(name):
    """A folder of real data. Where it is missing a test skips, but in CI it fails."""
    if not (DATA / name).exists():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"the data set {name} is missing; point XBENCH_DATA at the folder that holds it")
    return DATA / name


@cache
def real_dataset(name):
    return xbench.load_dataset(data_path(name))


def easy_dataset(rows=400, test_rows=100, topics=10, seed=0, **options):
    """Each row has one topic, which gives it most of that topic's 6 features and 4 labels, and a little noise."""
    random = np.random.default_rng(seed)
    topic = random.integers(topics, size=rows + test_rows)[:, None]

    def draw(each, noise):
        own = np.arange(topics * each) // each == topic
        return sparse.csr_array(random.random(own.shape) < np.where(own, 0.75, noise), dtype=np.float32)

    X, Y = draw(6, 0.03), draw(4, 0.005)
    return xbench.Dataset.from_arrays(X[:rows], Y[:rows], X[rows:], Y[rows:], **{"name": "easy", **options})


def scores(learner, dataset, levels=(0,), keys=("P@1", "PSP@5"), seed=0):
    """{level: {metric: percentage}} under the protocol, in this process."""
    found, fitted = {}, None
    for level in levels:
        trial = protocol.trial(dataset, level, seed)
        if fitted is None or learner.transductive:
            queries = trial.queries if learner.transductive else None
            fitted = dataclasses.replace(learner).fit(xbench.Task(dataset.train, dataset.label_space, queries=queries))
        ranking = protocol.rank_in_batches(fitted.rank, trial.queries, trial.removed, 20, type(learner).__name__)
        outcome = xbench.Outcome(ranking, trial.truth, dataset.label_space.inverse_propensities)
        found[level] = {key: 100 * value for key, value in scoring.score(outcome, keys).items()}
    return found


def run_cli(*arguments, cwd=None, env=None, stdin=None):
    """Run `xbench` in a process of its own, as a user does."""
    command = [sys.executable, "-m", "xbench", *map(str, arguments)]
    environment = {**os.environ, "COLUMNS": "200", **(env or {})}
    return subprocess.run(command, cwd=cwd, env=environment, input=stdin, capture_output=True, text=True, timeout=600)
