"""What a leaderboard makes of groups, folds, a metric's direction, and metrics whose code is missing."""

import dataclasses
import json

import numpy as np
import pytest
from scipy import stats

import xbench
from tests.report import made
from xbench import scoring
from xbench.report.analysis.selection import Selection
from xbench.results.record import Result, digest
from xbench.results.stored_dataset import describe

MISSES = """
import numpy as np, xbench

class Misses(xbench.Metric):
    lower_is_better = True

    def terms(self, outcome, k):
        return 1 - outcome.hits[:, :k].mean(axis=1), np.ones(len(outcome.hits))
"""


def board_of(folder, **filters):
    (board,) = Selection(**filters).boards(folder, folder.results())
    return board


def width(standing):
    return standing.interval[1] - standing.interval[0]


def add_hits(folder, hits, variant, groups):
    """Store a learner that is right in exactly these rows, of a data set whose only true label is 0."""
    labels = np.eye(2)[np.zeros(len(hits), int)]
    data = xbench.Dataset.from_arrays(None, np.eye(3, 2), None, labels, name="hits", test_groups=groups)
    folder.add_dataset(data)
    fields = {"learner": variant, "variant": variant, "reveal": 0, "seed": 0, "depth": 1, "key": digest(variant)}
    result = Result(**describe(data), **fields, metrics={"P@1": float(np.mean(hits))})
    folder.add(result, xbench.Ranking(1 - hits[:, None].astype(int), np.ones((len(hits), 1))))


def test_copies_of_a_row_are_not_more_evidence_once_they_are_grouped(cli, folder):
    first, second = np.random.default_rng(0).random((2, 60)) < [[0.55], [0.45]]
    add_hits(folder, np.repeat(first, 20), "first", None)
    add_hits(folder, np.repeat(second, 20), "second", None)
    by_row = board_of(folder)
    add_hits(folder, np.repeat(second, 20), "second", np.repeat([f"package {n}" for n in range(60)], 20))
    by_group = board_of(folder)  # the groups of one result apply to all
    assert [[each.mark for each in board.leaders.values()] for board in (by_row, by_group)] == [
        ["best", ""],
        ["best", "tied"],
    ]
    exact = stats.binomtest(int(first.sum()), 60).proportion_ci(method="wilson")
    assert by_group.leaders["first"].interval == pytest.approx(exact, abs=0.01)
    assert "1,200 test rows, taken as independent" in by_row.method and "the 60 groups" in by_group.method
    (found,) = json.loads(cli("compare", "first", "second", "--json")[1])
    assert (found["unit"], found["verdict"]) == ("groups", "same")
    assert "the 60 groups" in made.prose(cli("compare", "first", "second")[1])


@pytest.mark.parametrize(
    ("rows", "groups", "warning"),
    [
        (20, None, "only 20 test rows"),
        (400, np.arange(400) // 40, "only 10 groups"),
        (400, np.zeros(400), "only 1 group:"),
        (400, np.maximum(np.arange(400), 300), "the 100 groups count as about 2"),
        (400, np.arange(400) // 8, None),
    ],
)
def test_too_few_units_are_said_to_be_too_few(folder, rows, groups, warning):
    for variant in ("a", "b"):
        made.add(folder, made.dataset(test_rows=rows, test_groups=groups), variant, keys=["P@1"])
    caveats = [each for each in board_of(folder).caveats if "too few" in each]
    assert [warning in each for each in caveats] == [True] * bool(warning)


def test_groups_do_not_change_a_fingerprint():
    assert made.dataset(test_groups=np.arange(400) // 8).fingerprint == made.dataset().fingerprint


def test_ties_and_the_lead_are_given_for_the_overall_result(typical):
    column = board_of(typical, rank_by="P@5").leaders
    first, second, *_ = column.values()
    assert {name: set(each.tied_with) for name, each in column.items()} == {
        **{"seer": {"twin"}, "twin": {"seer"}},
        **{"steady": set(), "weak": set()},
    }
    assert second.gap_interval[0] <= first.value - second.value <= second.gap_interval[1]


def test_the_lowest_error_wins_with_or_without_the_metrics_code(cli, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(scoring, "_own_metrics", {})
    (tmp_path / "misses.py").write_text(MISSES)
    keys = scoring.metric_keys([f"{tmp_path}/misses.py:Misses"], [5])
    for variant, skill in (("good", 2), ("poor", 0)):
        made.add(folder, made.dataset(), variant, skill, keys=keys, lower_is_better=keys)
    scoring._own_metrics.clear()  # as in a later process

    recorded = board_of(folder, ks=[5]).leaders
    assert [(name, each.mark, each.interval) for name, each in recorded.items()] == [
        ("good", "best", None),
        ("poor", "", None),
    ]
    assert json.loads(cli("compare", "good", "poor", "--json")[1])[0]["verdict"] == "untested"

    status, text, _ = cli("compare", "good", "poor", "--metrics", "misses.py:Misses", "--fail-on-regression", "--json")
    (found,) = json.loads(text)
    assert (status, found["verdict"], found["difference"] > 0) == (1, "worse", True)
    assert board_of(folder).leaders["poor"].gap_interval[0] > 0


def test_a_metric_that_fails_costs_only_its_own_intervals(folder, monkeypatch):
    made.add(folder, made.dataset(), "mine", keys=["P@1", "R@5"])
    monkeypatch.setattr(type(scoring.parse_metric("R@5")[0]), "terms", lambda *_: 1 / 0)
    board = board_of(folder)
    assert board.columns[0, "P@1"]["mine"].interval and not board.columns[0, "R@5"]["mine"].interval
    assert "R@5 could not be computed" in board.caveats[0]


def test_a_metric_without_terms_gets_an_interval_like_scipys_bootstrap(folder):
    (result,) = made.add(folder, made.dataset(), "mine", keys=["AP@5"])
    outcome, (metric, k) = folder.outcome(result), scoring.parse_metric("AP@5")
    theirs = stats.bootstrap(
        [np.arange(400)], lambda rows: metric.value(outcome.take(rows), k), method="basic", n_resamples=300, rng=0
    ).confidence_interval
    assert board_of(folder).leaders["mine"].interval == pytest.approx(theirs, abs=0.25 * (theirs.high - theirs.low))


def add_folds(folder, variant, skill, folds=range(4), **fields):
    whole = made.dataset()
    for fold in folds:
        data = dataclasses.replace(whole, test=whole.test.take(np.flatnonzero(np.arange(400) % 7 % 4 == fold)))
        yield from made.add(
            folder, data, variant, skill, luck=f"{variant}{fold}", fold=fold, folds=4, folds_of="abc", **fields
        )


def test_folds_make_one_table_whose_intervals_allow_for_shared_training_rows(cli, folder):
    results = list(add_folds(folder, "good", 2))
    list(add_folds(folder, "poor", 0))
    board = board_of(folder)
    hits = np.concatenate([folder.outcome(result).hits[:, 0] for result in results])
    standing = board.columns[0, "P@1"]["good"]
    assert (board.title, board.test_rows, standing.value) == ("toy (4 folds)", 400, pytest.approx(hits.mean()))
    assert width(standing) == pytest.approx(np.sqrt(2) * 2 * 1.97 * stats.sem(hits), rel=0.02)
    assert {each["verdict"] for each in json.loads(cli("compare", "poor", "good", "--json")[1])} == {"better"}


def test_a_learner_that_fails_on_a_fold_gets_no_figure_from_the_rest(cli, folder):
    list(add_folds(folder, "steady", 1))
    list(add_folds(folder, "flaky", 3, folds=range(3)))
    list(add_folds(folder, "flaky", 3, folds=[3], status="failed", reason="boom"))
    board = board_of(folder)
    assert list(board.leaders) == ["steady"] and "did not finish all 4 folds" in board.caveats[0]
    assert cli("compare", "steady", "flaky", "--fail-on-regression")[0] == 1
    assert cli("report", "--format", "csv")[0] == 0


def test_a_level_that_reveals_nothing_does_not_get_the_verdict(folder):
    labels = np.eye(40)[np.arange(700) % 40]
    data = xbench.Dataset.from_arrays(None, labels[:300], None, labels[300:])
    made.add(folder, data, "mine", levels=(0, 80))
    board = board_of(folder)
    assert (board.focus, board.warm_levels) == (0, [])
    assert board.caveats == ["No test row reveals a label at 80%, so the figures there are from a cold start."]
