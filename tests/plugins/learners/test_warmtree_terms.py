"""WarmTree's weights for the terms of labels' texts, against dense arithmetic and cases worked by hand."""

import numpy as np
import pytest
from hypothesis import given, settings

from tests.support import csr, seeds
from xbench_plugins.learners.warmtree.candidate_sources import QueryBatch
from xbench_plugins.learners.warmtree.search import Index, Packed
from xbench_plugins.learners.warmtree.term_matches import TermMatches
from xbench_plugins.learners.warmtree.views import View


def learnt(texts, X, Y, is_seen=None):
    is_seen = np.ones(len(X), bool) if is_seen is None else is_seen
    return TermMatches.of(Index.of(csr(texts), 10), np.zeros(X.shape[1], np.uint8), csr(X), csr(Y), is_seen)


def evidence(source, X, candidates):
    view = View(csr(X), csr(np.zeros((len(X), 1))), np.ones(1), _text_spaces={"text": csr(X)})
    return np.array(source.propose(QueryBatch(view, 5)).describe(np.asarray(candidates, np.int32)))


def test_a_term_that_rows_always_say_matters_more_than_one_that_they_seldom_say():
    # 400 rows each have a label of their own. The first 100 labels have both terms, and their rows say the first.
    # Every fourth row says the second, whatever its label.
    rows = np.arange(400)
    texts, X = np.column_stack([rows < 100] * 2) / 2, np.column_stack([rows < 100, rows % 4 == 0])
    (gain, precise_gain, loss), useless = learnt(texts, X, np.eye(400)).weights
    assert (gain, precise_gain, loss) == pytest.approx([np.log(4), np.log(4), np.log(0.75 / 0.01)], abs=0.03)
    assert useless == pytest.approx([0, 0, 0], abs=0.03)


@given(seeds)
@settings(max_examples=10)
def test_rows_that_are_not_seen_change_nothing(seed):
    random = np.random.default_rng(seed)
    texts, X, Y = (random.random(shape) < 0.3 for shape in ((8, 12), (40, 12), (40, 8)))
    is_seen = random.random(40) < 0.7
    expected = learnt(texts / 4, X[is_seen], Y[is_seen]).weights
    assert np.array_equal(learnt(texts / 4, X, Y, is_seen).weights, expected)


@given(seeds)
@settings(max_examples=20)
def test_the_evidence_equals_dense_arithmetic(seed):
    random = np.random.default_rng(seed)
    texts, X = random.random((30, 12)) * (random.random((30, 12)) < 0.3), random.random((3, 12)) < 0.5
    weights, groups = random.random((12, 3), np.float32), np.arange(12, dtype=np.uint8) // 6
    candidates = [[*random.permutation(30)[:count], *[-1] * (20 - count)] for count in (20, 7, 0)]
    found = evidence(TermMatches(Packed.of(csr(texts)), weights, groups), X, candidates)

    (gain, precise_gain, loss), leading = weights.T, (np.arange(20) < 16) / (np.arange(20) + 2)
    for row, (x, labels) in enumerate(zip(X, np.array(candidates), strict=True)):
        values = texts[labels] * (labels >= 0)[:, None]
        has = values > 0
        others = (leading @ has - leading[:, None]).clip(0)
        terms = [has * x * gain, has * x * precise_gain, has * x * gain / (1 + 8 * others), has * ~x * loss]
        *sums, support = np.reshape([*terms, values**2 * np.sqrt(others)], (5, 20, 2, 6)).sum(axis=3).swapaxes(1, 2)
        assert found[:, row] == pytest.approx(np.vstack([*np.log1p(sums) / 1.5, 3 * np.sqrt(support)]), abs=0.01)
