import numpy as np
import pytest
from scipy import sparse

import xbench
from tests.support import data_path, easy_dataset, real_dataset
from xbench.matrices import as_labels
from xbench.scoring import score

D2, D3 = 1 / np.log2(3), 1 / 2


def value(key, ranked, truth, weights):
    ranking = xbench.Ranking(ranked, np.zeros(np.shape(ranked)))
    return score(xbench.Outcome(ranking, as_labels(truth), np.array(weights, float)), [key])[key]


@pytest.mark.parametrize(
    ("key", "ranked", "truth", "weights", "expected"),
    [
        ("P@3", [[3, 4, 5]], [[1] * 6], [4, 5, 6, 1, 2, 3], 1),
        ("PSP@3", [[3, 4, 5]], [[1] * 6], [4, 5, 6, 1, 2, 3], 0.4),
        ("PSP@1", [[0], [0]], [[1, 0], [0, 1]], [1, 9], 0.1),
        ("P@5", [[0]], [[1, 0]], [1, 1], 0.2),
        ("P@2", [[0, -1]], [[1, 1]], [1, 1], 0.5),
        ("P@1", [[0], [0]], [[1, 0], [0, 0]], [1, 1], 0.5),
        ("R@2", [[0, 3], [0, 1]], [[1, 1, 1, 0], [0] * 4], [1] * 4, 1 / 6),
        ("nDCG@3", [[2, 0, 1]], [[1, 1, 0]], [1] * 3, (D2 + D3) / (1 + D2)),
        ("PSR@1", [[0], [0]], [[1, 1], [1, 0]], [2, 6], (2 / 2 + 2) / (6 / 2 + 2)),
        (
            "PSnDCG@2",
            [[0, 1], [1, 0]],
            [[1, 1], [1, 0]],
            [2, 6],
            ((2 + 6 * D2) / (1 + D2) + 2 * D2) / ((6 + 2 * D2) / (1 + D2) + 2),
        ),
        ("PSnDCG-matlab@2", [[0, 1], [1, 0]], [[1, 1], [1, 0]], [2, 6], (2 + 8 * D2) / (8 + 2 * D2)),
        ("coverage@1", [[0], [0]], [[1, 1, 0, 0], [0, 0, 1, 0]], [1] * 4, 1 / 3),
        ("macro-F1@1", [[0], [0]], [[1, 1, 0, 0], [0, 0, 1, 0]], [1] * 4, 2 / 3 / 4),
        ("PSP@1", [[0]], [[0, 0]], [1, 1], 0),
    ],
)
def test_hand_worked_cases(key, ranked, truth, weights, expected):
    assert value(key, ranked, truth, weights) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_every_metric_agrees_with_napkinxc(seed):
    oracle = pytest.importorskip("napkinxc.metrics")
    random = np.random.default_rng(seed)
    truth = random.random((200, 30)) < 0.25 / np.arange(1, 31) ** 0.3
    truth[np.arange(200), np.arange(200) % 30] = True
    ranked = xbench.Ranking.from_scores(random.random(truth.shape) + 0.3 * truth, 5).labels
    weights, true = 1 + 9 * random.random(30), sparse.csr_matrix(truth.astype(np.float32))
    lists = ranked.tolist()
    expected = {
        "P": oracle.precision_at_k(true, lists, 5),
        "R": oracle.recall_at_k(true, lists, 5),
        "nDCG": oracle.ndcg_at_k(true, lists, 5),
        "PSP": oracle.psprecision_at_k(true, lists, weights, 5),
        "PSR": oracle.psrecall_at_k(true, lists, weights, 5),
        "PSnDCG": oracle.psndcg_at_k(true, lists, weights, 5),
        "coverage": oracle.coverage_at_k(true, lists, 5),
        "macro-F1": oracle.macro_f1_measure_at_k(true, lists, 5),
    }
    for name, values in expected.items():
        assert [value(f"{name}@{k}", ranked, truth, weights) for k in range(1, 6)] == pytest.approx(values), name


def test_propensities_agree_with_the_authors_file():
    published = np.loadtxt(data_path("eurlex-4k-labels") / "inv_prop.txt")
    assert real_dataset("eurlex-4k-labels").label_space.inverse_propensities == pytest.approx(published, rel=1e-4)


@pytest.mark.parametrize(("given", "expected"), [({}, 2.557), ({"propensity_a": 0.6, "propensity_b": 2.6}, 2.700)])
def test_a_and_b_are_never_guessed_from_a_name(given, expected):
    labels = np.column_stack([np.arange(100) < 10, np.zeros(100)])
    dataset = xbench.Dataset.from_arrays(None, labels, None, [[0, 1]], name="Amazon-mine", **given)
    seen, unseen = dataset.label_space.inverse_propensities
    assert seen == pytest.approx(expected, abs=5e-4)
    assert seen < unseen < np.inf


def test_evaluate_removes_what_the_level_reveals():
    dataset = easy_dataset()
    perfect = xbench.evaluate(dataset.test.labels, dataset, reveal=60, metrics=["PSP", "R"], k=10)
    assert perfect == pytest.approx({"PSP@10": 1, "R@10": np.mean(dataset.test.labels.sum(axis=1) > 0)})
