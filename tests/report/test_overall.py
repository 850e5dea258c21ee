import dataclasses
import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from rich.console import Console
from scipy import stats

from tests.report import made
from xbench.report import print_tables
from xbench.report.analysis.leaderboard import Standing
from xbench.report.analysis.overall import Contest, Track, _overall, overall_results
from xbench.report.analysis.selection import Selection
from xbench.report.sections.overall import _significance
from xbench.results.folder import ResultsFolder

COLD, WARM = Track(is_warm=False, is_tuned=False), Track(is_warm=True, is_tuned=False)


def overall_of(folder, **options):
    return overall_results(Selection(**options).boards(folder, folder.results()))


def from_scores(scores, lower_is_better=False):
    """The overall result of a data sets × levels × learners array, in which NaN is a missing result."""

    def contest(row):
        order = sorted(np.flatnonzero(~np.isnan(row)), key=lambda each: row[each] * (1 if lower_is_better else -1))
        return Contest(
            {"abcdefgh"[each]: Standing(row[each], {}, None, None, "") for each in order}, {}, lower_is_better
        )

    return _overall("P@1", [[contest(row) for row in levels] for levels in np.array(scores, float)], set())


def test_a_case_worked_by_hand():
    overall = from_scores([[[0.8, 0.4, 0.2]], [[0.5, 0.25, 0.1]], [[0.3, 0.6, 0.15]], [[0.4, 0.2, np.nan]]])
    a, b, c = overall.places.values()
    assert [each.mean_rank for each in (a, b, c)] == [1.25, 1.75, 3]
    assert [(each.wins, each.ties, each.losses) for each in (a, b, c)] == [(7, 0, 1), (5, 0, 3), (0, 0, 8)]
    assert [each.share_of_best for each in (a, b, c)] == pytest.approx([3.5 / 4, 2.5 / 4, 0.7 / 4])
    # Friedman's statistic is 12 · 4 / (3 · 4) · (1.25² + 1.75² + 3² − 12) = 6.5, with two degrees of freedom.
    assert overall.p_value == pytest.approx(np.exp(-6.5 / 2))
    # Demšar's table has q = 2.343 for three learners, so the critical difference is 2.343 · √(3 · 4 / 24) = 1.657.
    assert a.interval == pytest.approx((1, 1.25 + 1.657 / 2), abs=1e-3)
    assert [(each.mark, each.missing) for each in (a, b, c)] == [("best", 0), ("tied", 0), ("", 1)]
    assert (a.ranks, overall.lead) == ([1, 1, 2, 1], (3, 0, 1))


def test_two_learners_get_an_exact_test():
    overall = from_scores([[[0.5, 0.4]]] * 4)  # the chi-squared approximation would give 0.046
    assert (overall.p_value, overall.places["b"].mark) == (0.125, "tied")
    assert from_scores([[[0.5, 0.4]]] * 6).places["b"].mark == ""


def test_learners_may_differ_though_none_is_separated_from_the_first():
    overall = from_scores([[[5, 4, 3, 1, 1]], [[5, 3, 4, 1, 1]], [[3, 5, 4, 1, 1]]])
    assert _significance(overall).startswith("The learners differ (Friedman test, p = 0.0")
    assert _significance(overall).endswith("cannot separate it from the next 4.")


def test_learners_that_are_equal_everywhere():
    overall = from_scores([[[0.0, 0.0, 0.0]]] * 3)
    assert overall.p_value == 1
    assert {(each.mean_rank, each.mark, each.ties, each.share_of_best) for each in overall.places.values()} == {
        (2, "best", 6, 1)
    }


def test_an_error_ranks_the_lowest_first():
    places = from_scores([[[0.4, 0.1]], [[0.2, 0.1]]], lower_is_better=True).places
    assert [(name, each.wins, each.share_of_best) for name, each in places.items()] == [("b", 2, 1), ("a", 0, 0.375)]


def test_losing_any_result_never_improves_a_learners_place():
    random = np.random.default_rng(0)
    for _ in range(40):
        scores = random.integers(1, 5, (3, 2, 4)) / 4
        scores[random.random(scores.shape) < 0.2] = np.nan
        before = from_scores(scores)
        scores[random.random(scores.shape[:2]) < 0.4, 0] = np.nan
        after = from_scores(scores)
        if "a" in after.places:
            assert list(after.places).index("a") >= list(before.places).index("a")
            assert after.places["a"].mean_rank >= before.places["a"].mean_rank
            assert after.places["a"].share_of_best <= before.places["a"].share_of_best + 1e-12
            assert after.places["a"].wins <= before.places["a"].wins


def test_mean_ranks_and_their_test_equal_scipys_on_the_recorded_figures(suite):
    recorded = {(r.dataset, r.variant): r.metrics.get("PSP@5", -1) for r in suite.results() if r.reveal == 0}
    datasets, variants = (sorted(set(names)) for names in zip(*recorded, strict=True))
    scores = np.array([[recorded[dataset, variant] for variant in variants] for dataset in datasets])
    overall = overall_of(suite)[COLD]
    assert [overall.places[each].mean_rank for each in variants] == pytest.approx(
        stats.rankdata(-scores, axis=1).mean(0)
    )
    assert overall.p_value == pytest.approx(stats.friedmanchisquare(*scores.T).pvalue)


def test_a_learner_that_fails_on_its_hard_data_sets_does_not_rise(suite):
    places = overall_of(suite)[COLD].places
    assert list(places) == ["strong", "twin", "quitter", "weak"]  # the quitter wins both data sets that it finishes
    assert (places["quitter"].missing, places["quitter"].has_all_costs) == (3, False)
    assert places["strong"].ties == places["twin"].ties == 5


def test_one_failed_seed_makes_a_result_incomplete(folder):
    for seed in (0, 1):
        data = made.dataset(f"set{seed}", 60, seed=seed)
        made.add(folder, data, "steady", 1, seeds=(0, 1))
        made.add(folder, data, "flaky", 3, seeds=(0,))
        made.add(folder, data, "flaky", 3, seeds=(1,), status="failed" if seed else "ok")
    assert overall_of(folder)[COLD].places["flaky"].mean_rank == 1.5


def test_cold_and_warm_stand_apart_as_do_default_and_tuned(folder):
    for seed in (0, 1):
        data = made.dataset(f"set{seed}", 60, seed=seed)
        for variant, skills in {"a": (3, 0), "b": (0, 3)}.items():
            for level, skill in zip((0, 40), skills, strict=True):
                made.add(folder, data, variant, skill, levels=(level,))
        made.add(folder, data, "c", 4, tuning={"metric": "PSP@5", "trials": 3})
        made.add(folder, data, "nothing-to-tune", 1, run_options={"tune": 3})
    orders = {track: list(overall.places) for track, overall in overall_of(folder).items()}
    assert orders == {COLD: ["a", "b"], WARM: ["b", "a"], Track(False, True): ["c", "nothing-to-tune"]}


def test_the_same_rows_with_other_propensities_are_not_another_data_set(folder):
    for data in (made.dataset(), dataclasses.replace(made.dataset(), propensity_a=0.6)):
        for skill, variant in enumerate("ab"):
            made.add(folder, data, variant, skill)
    assert overall_of(folder) == {}


def test_versions_of_one_file_count_once(cli, folder):
    def add(name, seed, source, skills):
        for variant, skill in zip("ab", skills, strict=True):
            made.add(folder, made.dataset(name, 40, seed=seed), variant, skill, source=source)

    add("edited", 0, "edited.csv", (3, 0))
    add("edited", 1, "edited.csv", (0, 3))
    assert overall_of(folder) == {}
    add("edited", 2, "other/edited.csv", (0, 3))
    assert (overall_of(folder)[COLD].datasets, overall_of(folder)[COLD].places["b"].mean_rank) == (2, 1)
    text = made.prose(cli("report")[1])
    assert f"leaves out edited [{made.dataset(test_rows=40).fingerprint[:8]}]." in text
    assert "The data sets called edited count as independent." in text


def test_a_data_set_that_recorded_other_metrics_is_scored_for_the_deciding_one(folder):
    for seed, keys in enumerate([made.KEYS, made.KEYS, ["R@3"]]):
        for skill, variant in enumerate("ab"):
            made.add(folder, made.dataset(f"set{seed}", 60, seed=seed), variant, 2 * skill, keys=keys)
    overall = overall_of(folder)[COLD]
    assert (overall.key, overall.datasets, overall.places["b"].wins) == ("PSP@5", 3, 3)


@pytest.mark.parametrize("format", ["table", "markdown", "latex"])
def test_a_report_opens_with_it(cli, suite, format):
    opening = made.prose(cli("report", suite.path, "--format", format)[1]).partition("On set0")[0]
    for expected in ("strong leads (mean rank 1.", "Friedman test", "Warm start: PSP@5 on 5", "never improves", "50 s"):
        assert expected in opening


def test_a_brief_report_is_one_page_and_one_figure_of_the_ranks(cli, suite, tmp_path):
    assert cli("report", suite.path, "--brief", "-o", "out/README.md")[0] == 0
    assert {file.name for file in (tmp_path / "out").iterdir()} == {"README.md", "README-overall.svg"}
    page = (tmp_path / "out/README.md").read_text()
    assert all(each in page for each in ("(README-overall.svg)", "On set4 with 40%", "quitter timed out", "xbench run"))
    assert "nDCG@3" not in page
    figure = " ".join(" ".join(ElementTree.parse(tmp_path / "out/README-overall.svg").getroot().itertext()).split())
    for overall in overall_of(suite).values():
        for variant, place in overall.places.items():
            assert f"{variant} {place.mean_rank:.2f} {100 * place.share_of_best:.1f}" in figure


def test_shared_cautions_are_said_once_and_merged_costs_are_left_out(cli, folder):
    for seed in (0, 1):
        data, costs = made.dataset(f"set{seed}", 40, seed=seed), {"fit_seconds": 2.0, "rank_seconds": 1.0}
        made.add(folder, data, "ours", doubts=["Rows repeat."], **costs)
        made.add(folder, data, "theirs", merged_from="elsewhere", **costs)
    assert [overall_of(folder)[COLD].places[each].seconds for each in ("ours", "theirs")] == [6, None]
    text = made.prose(cli("report")[1])
    assert "Caution: On set0 and set1: Rows repeat." in text
    assert "measured elsewhere are left out, for theirs" in text


def test_csv_has_it_on_each_line(cli, suite):
    lines = made.csv_lines(cli("report", suite.path, "--format", "csv")[1], variant="quitter", reveal="0")
    place = overall_of(suite)[COLD].places["quitter"]
    found = {(each["overall_track"], float(each["overall_mean_rank"]), each["overall_missing"]) for each in lines}
    assert found == {("cold", place.mean_rank, "3")}


def test_a_run_ends_with_it(suite):
    text = io.StringIO()
    print_tables(ResultsFolder(suite.path), suite.results(), Console(file=text, width=80), rank_by="P@1")
    ending = text.getvalue().rpartition("On set4")[2]
    assert "Overall result, by mean rank in P@1" in ending
    assert re.search(r"^quitter .* 3 +>4 s", ending, re.MULTILINE)
