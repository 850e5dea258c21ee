import numpy as np
import pytest

import xbench
from tests.report import made
from tests.support import ROOT
from xbench.results.loading import load_results


@pytest.fixture
def data():
    return made.dataset(test_rows=50, label_names=[f"tag{j}" for j in range(40)], test_groups=np.arange(50) // 2)


@pytest.fixture
def results(folder, data):
    made.add(folder, data, "mine", levels=(40, 0), seeds=(0, 1))
    made.add(folder, data, "crasher", status="failed", reason="boom")
    return load_results(folder.path)


def test_a_notebook_gets_the_ranking_the_truth_and_the_terms_behind_each_figure(results, data):
    assert results.table[["variant", "seed", "reveal"]].values.tolist()[:3] == [
        ["crasher", 0, 0],
        ["mine", 0, 0],
        ["mine", 0, 40],
    ]
    row, result = results.table.iloc[4], results.get("mine", reveal=40, seed=1)
    assert result.record == results[4].record
    assert ((result.truth + result.revealed) != data.test.labels).nnz == 0 < result.revealed.nnz
    hits = np.take_along_axis(result.truth.toarray(), result.ranking.labels[:, :3], axis=1)
    assert result.terms("P@3").numerator.tolist() == pytest.approx(hits.mean(axis=1))
    terms = result.terms("PSP", k=5)
    assert terms.numerator.sum() / terms.denominator.sum() == pytest.approx(row["PSP@5"])
    assert (result.label_names[3], result.groups.tolist()) == ("tag3", data.test_groups.tolist())


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda results: results.get("mine", seed=0), "2 results match; give reveal, one of 0, 40"),
        (lambda results: results.get("mien"), "the choices are 'crasher', 'mine'"),
        (lambda results: results.get("crasher").ranking, "has no ranking: boom"),
        (lambda results: results[1].terms("P"), "has no cut-off"),
        (lambda results: results[1].terms("P@11"), "only 10 were stored"),
        (lambda results: results[1].terms("coverage@5"), "no per-row terms"),
    ],
)
def test_what_cannot_be_given_is_refused_with_the_reason(results, ask, message):
    with pytest.raises(xbench.InputError, match=message):
        ask(results)


def test_a_released_folder_opens_whole():
    results = load_results(ROOT / "tests/fixtures/results-v1")
    assert len(results.table) == 6
    for row in results.table.query("status == 'ok'").index:
        assert results[row].terms("P@1").numerator.mean() == pytest.approx(results.table["P@1"][row])
