import pytest

from tests.report import made
from xbench.report.analysis import sampled_rescoring
from xbench.report.analysis.leaderboard import Leaderboard


def test_a_sample_of_a_large_test_set_gives_the_same_figures_and_marks(folder, monkeypatch):
    monkeypatch.setattr(sampled_rescoring, "ROWS", 1500)
    data = made.dataset(test_rows=6000)
    made.add(folder, data, "good", 2, levels=(0, 40))
    made.add(folder, data, "poor", 1, levels=(0, 40))
    made.add(folder, data, "twin", 1.9995, levels=(40,), luck="good")
    whole = Leaderboard(folder, "toy", folder.results(), ["P@1", "PSP@5", "nDCG@5"])
    read, ranking = [], folder.ranking
    monkeypatch.setattr(folder, "ranking", lambda result: read.append(result.reveal) or ranking(result))
    quick = Leaderboard(folder, "toy", folder.results(), whole.keys, quick=True)
    assert set(read) == {40}  # only the close call needs whole rankings
    for column, standings in whole.columns.items():
        for variant, exact in standings.items():
            estimate = quick.columns[column][variant]
            assert (estimate.value, estimate.mark) == (pytest.approx(exact.value), exact.mark)
            assert estimate.interval == pytest.approx(exact.interval, abs=0.1 * (exact.interval[1] - exact.interval[0]))
