"""A damaged file is named, and the rest is reported."""

import json
from dataclasses import replace

import numpy as np
import pytest

from tests.report import made
from xbench.results.record import Result


def rewritten(change):
    def damage(path):
        with np.load(path) as arrays:
            labels, scores = change(arrays["labels"], arrays["scores"])
        np.savez(path, labels=labels, scores=scores)

    return damage


DAMAGE = {
    "cut file": lambda path: path.write_bytes(path.read_bytes()[:500]),
    "bad header": lambda path: path.write_bytes(path.read_bytes().replace(b"'shape': (", b"'shape': ((", 1)),
    "fewer rows": rewritten(lambda labels, scores: (labels[:-5], scores[:-5])),
    "fewer columns": rewritten(lambda labels, scores: (labels[:, :2], scores[:, :2])),
    "unknown label": rewritten(lambda labels, scores: (labels + 30, scores)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_ranking_is_named_and_the_rest_is_reported(cli, folder, damage):
    data = made.dataset(test_rows=60)
    made.add(folder, data, "whole")
    (broken,) = made.add(folder, data, "broken", 2)
    DAMAGE[damage](folder.ranking_path(broken.key))
    status, text, _ = cli("report", "--format", "csv")
    (whole,), (recorded,) = (made.csv_lines(text, variant=name, metric="P@5") for name in ("whole", "broken"))
    assert status == 0 and whole["ci_low"] and not recorded["ci_low"]
    assert float(recorded["value"]) == broken.metrics["P@5"]
    assert f"{broken.key}.npz is missing or damaged; run broken again" in whole["caveats"]
    status, _, error = cli("compare", "whole", "broken")
    assert status == 2 and broken.key in error


def test_a_page_is_made_despite_a_damaged_ranking(cli, folder, tmp_path):
    data = made.dataset(test_rows=60)
    made.add(folder, data, "whole")
    (broken,) = made.add(folder, data, "broken", 2)
    DAMAGE["fewer rows"](folder.ranking_path(broken.key))
    assert cli("report", "-o", "page.html")[0] == 0
    page = (tmp_path / "page.html").read_text()
    assert f"{broken.key}.npz is missing or damaged" in page and "No per-row terms" not in page


def test_a_damaged_record_is_named_beside_the_verdict(cli, folder):
    made.add(folder, made.dataset(test_rows=60), "mine", seeds=(0, 1))
    path = folder.record_paths()[0]
    path.write_text("{")
    status, text, messages = cli("report")
    assert status == 0 and path.name in text and messages.count(path.name) == 1


@pytest.mark.parametrize(
    ("field", "value"),
    [("metrics", {"P@1": "high"}), ("metrics", None), ("seed", [0]), ("fit_seconds", "slow"), ("status", "fine")],
)
def test_a_record_with_a_wrong_type_is_named_with_its_field(cli, folder, field, value):
    made.add(folder, made.dataset(test_rows=60), "mine", seeds=(0, 1))
    path = folder.record_paths()[0]
    path.write_text(json.dumps(json.loads(path.read_text()) | {field: value}))
    status, text, messages = cli("report")
    assert status == 0 and path.name in text and f"({field}" in messages


def test_checking_a_record_changes_nothing_in_it(folder):
    (result,) = made.add(folder, made.dataset(test_rows=60), "mine")
    odd = replace(result, propensity_a=1, dataset="caf\udce9", metrics={"P@1": float("nan")})
    stored = json.dumps(odd.to_json())
    assert json.dumps(Result.from_json(json.loads(stored) | {"of a later release": 1}).to_json()) == stored


def test_lost_groups_do_not_fall_back_on_rows(cli, folder):
    (result,) = made.add(folder, made.dataset(test_groups=np.arange(400) // 5), "mine")
    (folder.path / "groups" / f"{result.groups}.npz").unlink()
    (line,) = made.csv_lines(cli("report", "--format", "csv")[1], metric="P@1")
    assert not line["ci_low"] and result.groups in line["caveats"]
