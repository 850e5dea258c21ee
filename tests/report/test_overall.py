import dataclasses
import io
import re
from string import ascii_lowercase
from xml.etree import ElementTree

import numpy as np
import pytest
from rich.console import Console
from scipy import stats

from benchmarks import verdicts
from tests.report import made
from xbench.report import print_tables
from xbench.report.analysis.across_datasets import datasets_needed, duels, mean_rank_intervals
from xbench.report.analysis.entrants import Track, stand_ins
from xbench.report.analysis.leaderboard import Standing
from xbench.report.analysis.overall import Entry, Field, overall_results, ranked
from xbench.report.analysis.selection import Selection
from xbench.report.blocks import Table
from xbench.report.sections import overall as section
from xbench.results.folder import ResultsFolder

COLD, WARM = Track(is_warm=False, is_tuned=False), Track(is_warm=True, is_tuned=False)


def overall_of(folder, **options):
    return overall_results(Selection(**options).boards(folder, folder.results()))


def from_scores(scores, lower_is_better=False):
    """The overall result of a data sets × levels × learners array, in which NaN is a missing result."""

    def contest(row):
        values = {name: value for name, value in zip(ascii_lowercase, row, strict=False) if not np.isnan(value)}
        return {name: Entry(name, Standing(value, {}, None, None, ""), []) for name, value in values.items()}

    contests = [list(filter(None, map(contest, levels))) for levels in np.array(scores, float)]
    return ranked("P@1", [Field(f"set{n}", "P@1", lower_is_better, own, {}) for n, own in enumerate(contests)])


def blocks_of(folder, key=None):
    return list(section.result(Selection().boards(folder, folder.results()), key=key))


def test_a_case_worked_by_hand():
    overall = from_scores([[[0.8, 0.4, 0.2]], [[0.5, 0.25, 0.1]], [[0.3, 0.6, 0.15]], [[0.4, 0.2, np.nan]]])
    a, b, c = overall.places.values()
    assert [each.mean_rank for each in (a, b, c)] == [1.25, 1.75, 3]
    assert [(each.wins, each.ties, each.losses) for each in (a, b, c)] == [(7, 0, 1), (5, 0, 3), (0, 0, 8)]
    assert [each.share_of_best for each in (a, b, c)] == pytest.approx([3.5 / 4, 2.5 / 4, 0.7 / 4])
    # The sign test gives 2 · 5/16 for three wins in four, and 2 · 1/16 for four, which Holm's correction doubles.
    assert (a.duel, b.duel, c.duel) == (None, (3, 0, 1, pytest.approx(0.625)), (4, 0, 0, pytest.approx(0.25)))
    assert [(each.mark, each.missing) for each in (a, b, c)] == [("best", 0), ("tied", 0), ("tied", 1)]
    assert (a.ranks, c.interval) == ([1, 1, 2, 1], (3, 3))
    assert section._answer(overall).endswith(
        "It is not significantly ahead of any other. Against the closest, b, it wins 3 data sets, ties 0 and loses 1 "
        "(p = 0.625). It loses first place on set2 (to b)."
    )


def test_a_learner_that_wins_all_twelve_is_ahead_of_sixteen_rivals():
    scores = np.random.default_rng(0).random((12, 1, 17))
    scores[:, 0, 0] = scores.max(axis=(1, 2)) + 0.001
    assert "It is significantly ahead of all 16 others." in section._answer(from_scores(scores))
    scores[:4, 0, 1] = 2
    assert "ahead of 15 of the 16 others, but not of b." in section._answer(from_scores(scores))


def test_equal_learners_rarely_get_a_leader():
    rates = verdicts.simulate(datasets=12, learners=17, trials=300)
    assert rates.ahead_of_all == 0 and rates.ahead_of_any < 0.09 and rates.covered > 0.92


@pytest.mark.parametrize("rivals", [1, 2, 16, 40])
def test_the_number_of_data_sets_that_a_lead_needs(rivals):
    for count, is_enough in ((datasets_needed(rivals) - 1, False), (datasets_needed(rivals), True)):
        ranks = np.tile(np.arange(1.0, rivals + 2), (count, 1))
        assert {duel.is_won for duel in duels(ranks, 0).values()} == {is_enough}


def test_the_sign_test_and_the_intervals_equal_scipys():
    ranks = stats.rankdata(np.random.default_rng(1).integers(4, size=(40, 2)) + np.array([0, 1]), axis=1)
    wins, ties, losses, p_value = duels(ranks, 0)[1]
    assert ties and (wins, losses) == ((ranks[:, 0] == 1).sum(), (ranks[:, 0] == 2).sum())
    assert p_value == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)
    theirs = stats.bootstrap([ranks[:, 0]], np.mean, method="percentile", random_state=0).confidence_interval
    assert mean_rank_intervals(ranks)[0] == pytest.approx(theirs, abs=0.02)


def test_the_record_of_two_learners_does_not_depend_on_the_others():
    random = np.random.default_rng(0)
    scores = random.random((12, 2, 6))
    scores[:, :, 0] += 0.3
    scores[:, :, 2:] /= 2
    records = set()
    for _ in range(10):
        scores[:, :, 2:] = 0.8 * random.random((12, 2, 4))
        records.add(from_scores(scores).places["b"].duel[:3])
    assert records == {from_scores(scores[:, :, :2]).places["b"].duel[:3]}


def test_learners_that_are_equal_everywhere():
    overall = from_scores([[[0.0, 0.0, 0.0]]] * 3)
    assert overall.places["b"].duel == (0, 3, 0, 1)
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


def test_mean_ranks_equal_scipys_on_the_recorded_figures(suite):
    recorded = {(r.dataset, r.variant): r.metrics.get("PSP@5", -1) for r in suite.results() if r.reveal == 0}
    datasets, variants = (sorted(set(names)) for names in zip(*recorded, strict=True))
    scores = np.array([[recorded[dataset, variant] for variant in variants] for dataset in datasets])
    overall = overall_of(suite)[COLD]
    assert [overall.places[each].mean_rank for each in variants] == pytest.approx(
        stats.rankdata(-scores, axis=1).mean(0)
    )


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
    assert (len(overall_of(folder)[COLD].datasets), overall_of(folder)[COLD].places["b"].mean_rank) == (2, 1)
    text = made.prose(cli("report")[1])
    assert f"leaves out edited [{made.dataset(test_rows=40).fingerprint[:8]}]." in text
    assert "The data sets called edited count as independent." in text


def test_a_data_set_that_recorded_other_metrics_is_scored_for_the_deciding_one(folder):
    for seed, keys in enumerate([made.KEYS, made.KEYS, ["R@3"]]):
        for skill, variant in enumerate("ab"):
            made.add(folder, made.dataset(f"set{seed}", 60, seed=seed), variant, 2 * skill, keys=keys)
    overall = overall_of(folder)[COLD]
    assert (overall.key, len(overall.datasets), overall.places["b"].wins) == ("PSP@5", 3, 3)


def test_a_data_set_with_few_labels_is_ranked_at_its_own_k(folder):
    for seed, labels in enumerate((40, 40, 6)):
        for skill, variant in enumerate("ab"):
            made.add(folder, made.dataset(f"set{seed}", 60, labels, seed), variant, skill, depth=6)
    (few,) = (each for each in folder.results() if (each.dataset, each.variant) == ("set2", "b"))
    overall = overall_of(folder)[COLD]
    assert (overall.other_keys, overall.places["b"].scores[2].value) == ({"set2": "PSP@1"}, few.metrics["PSP@1"])
    assert overall_of(folder, rank_by="PSP@5")[COLD].other_keys == {}


def test_learners_that_ignore_the_features_are_not_in_the_cold_table(folder):
    for seed in (0, 1):
        data = made.dataset(f"set{seed}", 60, seed=seed)
        for variant in "ab":
            made.add(folder, data, variant, levels=(0, 40))
        for level, share in ((0, 1.0), (40, 0.3)):
            made.add(folder, data, "ease", levels=(level,), diagnostics={"share_ranked_by_popularity": share})
    cold, warm = overall_of(folder).values()
    assert (set(cold.places), cold.featureless, set(warm.places)) == ({"a", "b"}, ["ease"], {"a", "b", "ease"})


def test_in_psp_a_learner_has_its_best_exponent_and_in_ndcg_none(cli, folder, tmp_path):
    def add(data, variant, skill, status="ok", **params):
        learner = "propensity" if "learner" in params else variant
        return made.add(folder, data, variant, skill, learner=learner, params=params, status=status)[0]

    expected = {"nDCG@5": [], "PSP@5": []}
    for seed, status in enumerate(["ok", "ok", "timeout"]):
        data = made.dataset(f"set{seed}", 60, seed=seed)
        add(data, "ours", 2)
        plain = add(data, "tree", 1, C=1)
        wrapped = add(data, "tree-rare", 3, status, **{"learner": "tree", "learner.C": 1, "exponent": None})
        add(data, "fixed", 0, **{"learner": "tree", "learner.C": 1, "exponent": 1})
        add(data, "other-cost", 0, **{"learner": "tree", "learner.C": 9, "exponent": None})
        expected["nDCG@5"].append(plain.metrics["nDCG@5"])
        expected["PSP@5"].append((wrapped.metrics or plain.metrics)["PSP@5"])
    for key, values in expected.items():
        places = overall_results(Selection().boards(folder, folder.results()), key)[COLD].places
        assert set(places) == {"ours", "tree", "fixed", "other-cost"}
        assert [score.value for score in places["tree"].scores] == pytest.approx(values)
    verdict, table, *_ = blocks_of(folder)
    assert [answer.split()[0] for answer in verdict.answers.values()] == ["ours", "tree"]
    assert [group for group, _ in table.groups()] == ["nDCG@5", "PSP@5"]
    cli("report", folder.path, "--brief", "-o", "report.md")
    assert (tmp_path / "report.md").read_text(encoding="utf-8").startswith("# 4 learners on")


def test_tuned_forms_pair_by_the_parameters_that_tuning_left_alone(folder):
    def add(variant, learner, params, chosen):
        tuning = {"metric": "P@1", "trials": 2, "best": {"settings": chosen}}
        made.add(folder, made.dataset(test_rows=40), variant, learner=learner, params=params | chosen, tuning=tuning)

    for depth in (1, 2):
        add(f"tree{depth}", "tree", {"depth": depth}, {"C": 1})
        add(f"rare{depth}", "propensity", {"learner": "tree", "learner.depth": depth}, {"learner.C": 4, "exponent": 1})
    assert stand_ins(Selection().boards(folder, folder.results())) == {"tree1": "rare1", "tree2": "rare2"}


def test_two_files_of_one_name_in_different_folders_are_two_data_sets(folder, tmp_path, monkeypatch):
    for seed, project in enumerate([tmp_path / "north", tmp_path / "south"]):
        project.mkdir()
        (project / "data.csv").touch()
        monkeypatch.chdir(project)
        for skill, variant in enumerate("ab"):
            made.add(folder, made.dataset("data", 40, seed=seed), variant, skill, source="data.csv")
    assert len(overall_of(folder)[COLD].datasets) == 2


def test_the_table_of_learners_by_data_sets_has_the_recorded_scores_and_their_marks(suite):
    tables = {block.title: block for block in blocks_of(suite, "P@3") if isinstance(block, Table)}
    table = tables["Warm start: P@3 (%) by data set"]
    headings = [column.heading for column in table.columns]
    cells = {(row.name, name): cell for row in table.rows for name, cell in zip(headings, row.cells, strict=True)}
    for each in (result for result in suite.results() if result.reveal == 40):
        text = f"{100 * each.metrics['P@3']:.2f}" if each.metrics else "timeout"
        assert cells[each.variant, each.dataset].text == text
    assert [cells[variant, "set0"].mark for variant in ("quitter", "strong", "weak")] == ["best", "", ""]
    assert cells["strong", "set4"].mark and cells["twin", "set4"].mark


@pytest.mark.parametrize("format", ["table", "markdown", "latex"])
def test_a_report_opens_with_it(cli, suite, format):
    opening = made.prose(cli("report", suite.path, "--format", format)[1]).partition("On set0")[0]
    for expected in ("strong leads (mean rank 1.", "no lead can be significant", "Warm start: nDCG@5 and PSP@5 on 5"):
        assert expected in opening
    assert all(each in opening for each in ("never improves", "50 s", "by data set", "timeout"))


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
    scores = {each["dataset"]: each["overall_dataset_score"] for each in lines}
    assert list(scores.values()) == [str(score.value or "") for score in place.scores]


def test_a_run_ends_with_it(suite):
    text = io.StringIO()
    print_tables(ResultsFolder(suite.path), suite.results(), Console(file=text, width=80), rank_by="P@1")
    ending = text.getvalue().rpartition("On set4")[2]
    assert "Overall result, by mean rank in P@1" in ending
    assert re.search(r"^quitter .* 3 +>4 s", ending, re.MULTILINE)
