"""WarmTree's parts, each against brute force, a peer or a case worked by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import xbench
from tests.support import csr, easy_dataset, seeds
from xbench_plugins.kernels.arrays import to_scipy
from xbench_plugins.kernels.csr import row_sizes, stack_rows, take_rows, unit_rows
from xbench_plugins.learners.warmtree.candidate_sources import Proposals, QueryBatch
from xbench_plugins.learners.warmtree.candidates import Candidates, gather
from xbench_plugins.learners.warmtree.confidence import _logistic_regression
from xbench_plugins.learners.warmtree.exponent import cheap_exponent
from xbench_plugins.learners.warmtree.fit_sources import SourceTrainer
from xbench_plugins.learners.warmtree.recency import Recency
from xbench_plugins.learners.warmtree.reranker import Examples, Reranker, loss_and_gradients
from xbench_plugins.learners.warmtree.search import Index
from xbench_plugins.learners.warmtree.text import TextReader, Texts
from xbench_plugins.learners.warmtree.training_data import held_out_folds, near_duplicates, sampled_examples
from xbench_plugins.learners.warmtree.views import Scaling, View, reveal_some, split_labels
from xbench_plugins.learners.warmtree.votes import entries, tally


def dense(matrix):
    return to_scipy(matrix).toarray()


def scattered(random, rows, columns, density=0.4):
    return random.random((rows, columns)) * (random.random((rows, columns)) < density)


@given(seeds)
def test_the_index_is_exact_until_its_postings_are_cut(seed):
    random = np.random.default_rng(seed)
    items, queries = random.uniform(-0.4, 0.4, (30, 6)), random.normal(size=(5, 6))
    products = queries @ items.T
    whole, cut = (Index.of(csr(items), budget) for budget in (10**6, 20))
    found = np.sort(whole.products(csr(queries), whole.shortlist(csr(queries), 4)))
    assert found == pytest.approx(np.sort(products)[:, -4:], abs=1e-5)
    rough = cut.shortlist(csr(queries), 4)
    assert cut.products(csr(queries), rough) == pytest.approx(np.take_along_axis(products, rough, 1), abs=1e-5)


@given(seeds)
def test_tally_and_entries_match_dense_arithmetic(seed):
    random = np.random.default_rng(seed)
    voters, votes = scattered(random, 6, 7), scattered(random, 7, 9)
    labels = np.array([[*random.permutation(9)[:4], -1] for _ in range(6)], np.int32)
    terms = voters[:, :, None] * votes
    (sums,), (largest,) = tally(csr(voters), csr(voters).values[None], csr(votes), labels)
    found = (sums, largest, entries(csr(voters @ votes), labels))
    for values, table in zip(found, (terms.sum(axis=1), terms.max(axis=1), voters @ votes), strict=True):
        assert values == pytest.approx(np.take_along_axis(table, labels, 1) * (labels >= 0), abs=1e-5)


def test_proposals_are_pooled_by_reciprocal_rank_without_the_known_labels():
    class Fixed(list):
        def propose(self, batch):
            return Proposals(np.int32([self]), lambda candidates: [])

    view = View(csr(np.zeros((1, 0))), csr([[1, 0, 0, 0, 0]]), np.ones(5))
    found = gather([Fixed([0, 3, 1]), Fixed([2, 1, -1])], QueryBatch(view, 4))
    assert found.labels.tolist() == [[1, 2, 3, -1]]
    assert np.exp(found.prior[0]) == pytest.approx([1 / 4 + 1 / 4, 1 / 3, 1 / 3, 0])


def test_a_query_learns_nothing_from_its_own_hidden_labels_among_its_peers():
    rows = easy_dataset().test
    view = Scaling.fit(rows).view(rows)
    revealed, hidden = split_labels(view.labels, row_sizes(view.labels) // 2, np.random.default_rng(0))
    assert row_sizes(hidden)[0]
    batch = QueryBatch(view.with_labels(revealed).take(slice(1)), 40, peer_ids=np.int32([0]))
    candidates = np.arange(40, dtype=np.int32)[None]

    def evidence(first_row):
        labels = stack_rows([take_rows(first_row, slice(1)), take_rows(view.labels, slice(1, None))])
        trainer = SourceTrainer(0.5, 10, Scaling.fit(rows), np.random.default_rng(0), threads=1)
        peers = trainer.neighbours(view.with_labels(labels), are_peers=True)
        columns = [column for source in peers for column in source.propose(batch).describe(candidates)]
        return np.vstack(np.broadcast_arrays(*columns))[:, dense(revealed)[0] == 0]

    assert evidence(view.labels) == pytest.approx(evidence(revealed), abs=1e-5)


def test_the_gradients_match_finite_differences():
    random = np.random.default_rng(0)
    weights = [random.normal(size=shape) for shape in ((3, 5), (5, 4), (4, 1))]
    network = Reranker(random.normal(size=3), weights, [random.normal(size=width) for width in (5, 4, 1)], True)
    examples = Examples(random.normal(size=(4, 6, 3)), random.normal(size=(4, 6)), scattered(random, 4, 6), None)
    loss, gradients = loss_and_gradients(network, examples)
    for values, gradient in zip([*network.weights, *network.biases], gradients, strict=True):
        for place in np.ndindex(values.shape):
            values[place] += 1e-7
            slope = (loss_and_gradients(network, examples)[0] - loss) / 1e-7
            values[place] -= 1e-7
            assert gradient[place] == pytest.approx(slope, abs=1e-3)


@given(seeds, st.floats(0, 0.99))
def test_a_row_shows_from_one_label_to_all_but_one_and_hides_the_rest(seed, share):
    random = np.random.default_rng(seed)
    Y = random.random((12, 9)) < 0.4
    revealed, hidden = reveal_some(csr(Y), np.full(12, share), random)
    assert np.array_equal(dense(revealed) + dense(hidden), Y)
    assert np.array_equal(row_sizes(revealed), [int(1 + share * (n - 1)) if n > 1 else 0 for n in Y.sum(axis=1)])
    assert len(revealed.ids) + len(hidden.ids) == Y.sum()


def test_sampling_candidates_keeps_the_hidden_labels_and_on_average_the_softmaxs_denominator():
    random = np.random.default_rng(0)
    prior, hits = np.tile(random.normal(size=100), (2000, 1)), np.zeros((2000, 100))
    hits[1:, [3, 70, 99]] = 1
    examples = sampled_examples(Candidates(np.zeros((2000, 100)), prior[:, None], prior), hits, random)
    assert len(examples.prior) == 1999
    hidden = examples.evidence[examples.targets > 0].reshape(-1, 3)
    assert np.sort(hidden) == pytest.approx(np.sort(prior[1:, [3, 70, 99]]))
    assert np.exp(examples.prior).sum(axis=1).mean() == pytest.approx(np.exp(prior[0]).sum(), rel=0.02)


def test_sampling_keeps_the_weight_of_the_wrong_and_the_hidden_labels_where_most_candidates_are_hidden():
    prior, hits = np.zeros((1, 64)), np.float64([np.arange(64) % 4 > 0])
    examples = sampled_examples(Candidates(prior, prior[:, None], prior), hits, np.random.default_rng(0))
    assert np.exp(examples.prior[examples.targets == 0]).sum() == pytest.approx(16)
    assert examples.targets.sum() == pytest.approx(48**0.5)


def test_folds_hold_whole_groups_of_near_duplicates_and_parts_of_groups():
    group = np.arange(1000) // 5
    features = csr(np.eye(200)[group])
    assert np.array_equal(near_duplicates(features, threads=1) // 5, group)
    assert len(set(near_duplicates(features, threads=1))) == 200
    task = xbench.Task.from_arrays(to_scipy(features), np.ones((1000, 1)))
    folds = [np.flatnonzero(fold) for fold in held_out_folds(task, features, 400, np.random.default_rng(0), threads=1)]
    assert [len(fold) for fold in folds] == pytest.approx([200, 200], abs=4)
    assert not set(folds[0]) & set(folds[1])
    sizes = np.bincount(group[folds[0]])
    assert (sizes == 5).sum() > 10
    assert (sizes == 1).sum() > 10


def test_the_units_of_dense_features_do_not_matter():
    X = np.random.default_rng(0).normal(size=(50, 3))
    plain, raw = (xbench.Rows(values, np.ones((50, 1))) for values in (X, X * [1e6, 1, 1e-4] + [0, 100, 0]))
    views = [dense(Scaling.fit(rows).view(rows).features) for rows in (as_sparse(plain), as_sparse(raw))]
    assert views[0] == pytest.approx(views[1], abs=1e-4)


def test_weighted_sparse_features_keep_their_weights_but_a_column_in_other_units_does_not_drown_them():
    X = scattered(np.random.default_rng(0), 200, 30, density=0.2)
    rows = as_sparse(xbench.Rows(X, np.ones((200, 1))))
    assert dense(Scaling.fit(rows).view(rows).features) == pytest.approx(unit_rows(rows.features).toarray(), abs=1e-6)
    priced = as_sparse(xbench.Rows(np.hstack([X, np.full((200, 1), 1e5)]), rows.labels))
    assert np.median(dense(Scaling.fit(priced).view(priced).features)[:, -1]) < 0.5


def as_sparse(rows):
    return xbench.Rows(sparse.csr_array(rows.features), rows.labels)


def test_the_logistic_regression_equals_scikit_learns():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(500, 4))
    hits = inputs @ [3, -1, 0, 0.5] + random.logistic(size=500) > 0
    expected = LogisticRegression(C=0.1, fit_intercept=False, tol=1e-10).fit(inputs, hits).coef_[0]
    assert _logistic_regression(inputs, hits) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("right_label", "expected"), [(0, 0.2), (1, 0.5)])
def test_the_exponent_stops_before_it_would_put_a_wrong_label_first(right_label, expected):
    # The first label has twice the share, and the second 16 times the weight: they swap at an exponent of 0.25.
    prior, labels = np.tile(np.log([2, 1]), (1000, 1)), np.tile([0, 1], (1000, 1))
    examples = Examples(np.zeros((1000, 2, 1)), prior, labels == right_label, labels)
    network = Reranker(np.zeros(1), [np.zeros((1, 1))], [np.zeros(1)])
    assert cheap_exponent(network, examples, np.array([1, 16])) == expected


def test_recency_by_hand():
    # From the latest row to the earliest, their ages are 0, 1/4, 1/2 and 3/4.
    recency = Recency.of(csr([[1, 0, 0], [1, 1, 0], [1, 0, 0], [1, 0, 0]]), np.array([1990, 2020, 2000, 2010]))
    *_, slow_count, youngest, oldest = 2 * recency.evidence
    assert np.expm1(slow_count) == pytest.approx([1 + np.exp(-1) + np.exp(-2) + np.exp(-3), 1, 0], abs=1e-6)
    assert np.exp(youngest) - 0.003 == pytest.approx([0, 0, 1], abs=1e-6)
    assert np.exp(oldest) - 0.003 == pytest.approx([0.75, 0, 0], abs=1e-6)


@pytest.mark.parametrize("with_texts", [False, True])
def test_the_first_stage_knows_nothing_of_which_labels_the_late_rows_have(with_texts):
    # Each row has a feature, a word and two labels of its own. Only the second stage can pair them for a late row.
    texts = [f"w{row}x w{row}y" for row in range(300)] if with_texts else None
    rows = xbench.Rows(sparse.eye_array(300), np.eye(300).repeat(2, axis=1), texts)
    scaling, is_late = Scaling.fit(rows), np.arange(300) >= 240
    reader = TextReader.fit(Texts.of_rows(rows), None, 2, threads=1) if with_texts else None
    train = scaling.view(rows, reader)
    trainer = SourceTrainer(0.5, 10, scaling, np.random.default_rng(0), 1, reader)
    late = train.take(slice(240, None))
    revealed, hidden = reveal_some(late.labels, np.zeros(60), np.random.default_rng(0))
    batch = QueryBatch(late.with_labels(revealed), 10)
    first, second = (entries(hidden, gather(sources, batch).labels) for sources in trainer.stages(train, is_late))
    assert first.sum() <= 3
    assert second[:, 0].all()
