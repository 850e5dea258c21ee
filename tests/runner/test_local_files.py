"""Learners in users' own files, as people write them."""

import json
from pathlib import Path

import pytest

from tests.runner.support import write_data
from tests.support import easy_dataset, run_cli

FIXED = """
from __future__ import annotations
from typing import TYPE_CHECKING
import joblib, xbench
from choice import LABEL
if TYPE_CHECKING:
    from torch import Tensor
print("loading")

class Fixed(xbench.Learner):
    start: Tensor | None = None
    flip: bool = True
    sizes: tuple[int, ...] = (1,)

    def fit(self, task):
        joblib.Parallel(2)([joblib.delayed(lambda task: task.progress(1, 1))(task)])
        return self

    def rank(self, queries, k):
        return xbench.Ranking([[LABEL]] * len(queries), [[1.0]] * len(queries))
"""


def test_two_versions_of_a_learner_each_get_their_own_modules():
    for label in (1, 2):
        Path(f"v{label}").mkdir()
        Path(f"v{label}/mine.py").write_text(FIXED)
        Path(f"v{label}/choice.py").write_text(f"LABEL = {label}")
    specs = [f"v{label}/mine.py:Fixed:flip=false,sizes=3,4" for label in (1, 2)]
    done = run_cli("run", "-d", write_data(), "-l", specs[0], "-l", specs[1], "--reveal", "0", "--json")

    records = json.loads(done.stdout)
    shares = easy_dataset().test.labels.toarray().mean(axis=0)
    assert [record["variant"] for record in records] == specs
    assert [record["metrics"]["P@1"] for record in records] == pytest.approx(shares[1:3])
    assert records[0]["params"] == {"start": None, "flip": False, "sizes": [3, 4]}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("    pass\nxbench.run('data', Mine)", '`if __name__ == "__main__":`'),
        ("    def __init__(self, alpha=1): pass", "declare them as typed fields"),
        ("    def __post_init__(self): raise ValueError('alpha is too big')", "alpha is too big"),
    ],
)
def test_a_common_mistake_gets_a_message_that_says_how_to_fix_it(cli, body, message):
    Path("slip.py").write_text(f"import xbench\nclass Mine(xbench.Learner):\n{body}\n")
    status, _, errors = cli("run", "-d", write_data(), "-l", "slip.py:Mine")
    assert (status, message in errors) == (2, True), errors


def test_an_override_reaches_only_the_data_set_that_it_names(cli):
    write_data("a/data"), write_data("b/data")
    head = (
        'datasets = ["a/data", {dataset = "b/data", propensity_a = 0.6}]\nreveal = [0]\n[learners.wrmf]\nfactors = 1\n'
    )
    Path("exact.toml").write_text(head + 'datasets."./a/data".factors = 3')
    Path("vague.toml").write_text(head + "datasets.data.factors = 3")

    assert [job["params"]["factors"] for job in json.loads(cli("run", "exact.toml", "--dry-run", "--json")[1])] == [
        3,
        1,
    ]
    assert "could be 2 of the data sets" in cli("run", "vague.toml")[2]
