"""WarmTree's parts, each against brute force, a peer or a case worked by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import log_expit
from sklearn.svm import LinearSVC

import xbench
from tests.support import easy_dataset
from xbench_plugins.kernels.arrays import to_kernel, unit_rows
from xbench_plugins.kernels.randomness import new_stream
from xbench_plugins.learners.warmtree.candidate_sources import Proposals, QueryBatch
from xbench_plugins.learners.warmtree.candidates import gather
from xbench_plugins.learners.warmtree.clustering import bisect
from xbench_plugins.learners.warmtree.fit_sources import neighbour_sources
from xbench_plugins.learners.warmtree.label_tree import fit_tree, grow_shape
from xbench_plugins.learners.warmtree.node_classifiers import fit_siblings
from xbench_plugins.learners.warmtree.reranker import Examples, Reranker, loss_and_gradients
from xbench_plugins.learners.warmtree.search import Index, entries, tally
from xbench_plugins.learners.warmtree.training_data import held_out_folds, near_duplicates
from xbench_plugins.learners.warmtree.views import Scaling, View, split_labels

seeds = st.integers(0, 1000)


def csr(values):
    return sparse.csr_array(np.asarray(values, np.float32))


def scattered(random, rows, columns, density=0.4):
    return random.random((rows, columns)) * (random.random((rows, columns)) < density)


def test_siblings_match_liblinear():
    random = np.random.default_rng(0)
    X, signs = scattered(random, 60, 12), random.choice(np.int8([-1, 1]), (60, 3))
    weights = fit_siblings(to_kernel(csr(X)), signs, 0.5, 200, new_stream(0, 0))
    for child in range(3):
        peer = LinearSVC(C=0.5, fit_intercept=False, tol=1e-8).fit(X, signs[:, child])
        assert weights[:, child] == pytest.approx(peer.coef_[0], abs=1e-4)


def test_bisection_finds_planted_clusters():
    random = np.random.default_rng(0)
    topic = random.permutation(np.arange(64) % 4)
    points = np.hstack([np.eye(2)[topic // 2], np.eye(4)[topic]]) + 0.05 * random.random((64, 6))
    order = bisect(unit_rows(csr(points)), 2, random)
    assert sorted(order) == list(range(64))
    assert [len(set(part)) for part in topic[order].reshape(4, 16)] == [1, 1, 1, 1]


@pytest.mark.parametrize(("labels", "inner_nodes"), [(20, 1), (300, 1 + 4), (4200, 1 + 8 + 64)])
def test_a_wide_beam_gives_each_label_the_product_of_the_probabilities_on_its_path(labels, inner_nodes):
    random = np.random.default_rng(0)
    X, Y = unit_rows(csr(scattered(random, 80, 15))), csr(random.random((80, labels)) < 5 / labels)
    shape = grow_shape(unit_rows(Y.T @ X), np.arange(labels, dtype=np.int32), random)
    tree = fit_tree(shape, X, Y, 1.0, seed=0, threads=1)
    assert len(shape.first_child) == inner_nodes + 1

    paths = log_expit(4 * np.hstack([X.toarray(), np.ones((80, 1))]) @ tree.weights.toarray())
    for node in range(1, inner_nodes):
        paths[:, shape.first_child[node] : shape.first_child[node + 1]] += paths[:, [node]]
    expected = paths[:, inner_nodes:][:, np.argsort(shape.labels)]
    found = tree.search(X, beam=64, k=10)
    assert found.scores == pytest.approx(-np.sort(-expected)[:, :10], abs=1e-4)
    assert found.scores == pytest.approx(np.take_along_axis(expected, found.labels, 1), abs=1e-4)


@given(seeds)
def test_the_index_is_exact_until_its_postings_are_cut(seed):
    random = np.random.default_rng(seed)
    items, queries = random.normal(size=(30, 6)), random.normal(size=(5, 6))
    products = queries @ items.T
    assert Index.of(csr(items)).nearest(csr(queries), 4).scores == pytest.approx(-np.sort(-products)[:, :4], abs=1e-5)
    rough = Index.of(csr(items), postings=5).nearest(csr(queries), 4)
    assert rough.scores == pytest.approx(np.take_along_axis(products, rough.labels, 1), abs=1e-5)


@given(seeds)
def test_tally_and_entries_match_dense_arithmetic(seed):
    random = np.random.default_rng(seed)
    voters, votes = scattered(random, 6, 7), scattered(random, 7, 9)
    labels = np.array([[*random.permutation(9)[:4], -1] for _ in range(6)], np.int32)
    terms = voters[:, :, None] * votes
    found = (*tally(csr(voters), csr(votes), labels), entries(csr(voters @ votes), labels))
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
    revealed, hidden = split_labels(rows.labels, np.full(len(rows), 0.5), np.random.default_rng(0))
    assert hidden[[0]].nnz
    batch = QueryBatch(view.with_labels(revealed).take(slice(1)), 40, peer_ids=np.int32([0]))
    candidates = np.arange(40, dtype=np.int32)[None]

    def evidence(first_row):
        peers = neighbour_sources(view.with_labels(sparse.vstack([first_row, rows.labels[1:]], format="csr")), True)
        columns = [column for source in peers for column in source.propose(batch).describe(candidates)]
        return np.vstack(np.broadcast_arrays(*columns))[:, revealed[[0]].toarray()[0] == 0]

    assert evidence(rows.labels[[0]]) == pytest.approx(evidence(revealed[[0]]), abs=1e-5)


def test_the_gradients_match_finite_differences():
    random = np.random.default_rng(0)
    weights = [random.normal(size=shape) for shape in ((3, 5), (5, 4), (4, 1))]
    network = Reranker(random.normal(size=3), weights, [random.normal(size=width) for width in (5, 4, 1)])
    examples = Examples(random.normal(size=(4, 6, 3)), random.normal(size=(4, 6)), scattered(random, 4, 6))
    loss, gradients = loss_and_gradients(network, examples)
    for values, gradient in zip([*network.weights, *network.biases], gradients, strict=True):
        for place in np.ndindex(values.shape):
            values[place] += 1e-7
            slope = (loss_and_gradients(network, examples)[0] - loss) / 1e-7
            values[place] -= 1e-7
            assert gradient[place] == pytest.approx(slope, abs=1e-3)


@given(seeds, st.floats(-0.5, 0.99))
def test_a_row_shows_its_share_of_labels_and_hides_the_rest(seed, share):
    random = np.random.default_rng(seed)
    Y = random.random((12, 9)) < 0.4
    revealed, hidden = split_labels(csr(Y), np.full(12, share), random)
    assert np.array_equal((revealed + hidden).toarray(), Y)
    assert np.array_equal(np.diff(revealed.indptr), np.floor(max(share, 0) * Y.sum(axis=1)))
    assert revealed.nnz + hidden.nnz == Y.sum()


def test_folds_hold_whole_groups_of_near_duplicates_and_parts_of_groups():
    group = np.arange(1000) // 5
    features = csr(np.eye(200)[group])
    assert np.array_equal(near_duplicates(features, threads=1) // 5, group)
    assert len(set(near_duplicates(features, threads=1))) == 200
    folds = held_out_folds(features, 400, np.random.default_rng(0), threads=1)
    assert [len(fold) for fold in folds] == [200, 200]
    assert not set(folds[0]) & set(folds[1])
    sizes = np.bincount(group[folds[0]])
    assert (sizes == 5).sum() > 10
    assert (sizes == 1).sum() > 10


def test_the_units_of_dense_features_do_not_matter():
    X = np.random.default_rng(0).normal(size=(50, 3))
    plain, raw = (xbench.Rows(values, np.ones((50, 1))) for values in (X, X * [1e6, 1, 1e-4] + [0, 100, 0]))
    views = [Scaling.fit(rows).view(rows).features.toarray() for rows in (as_sparse(plain), as_sparse(raw))]
    assert views[0] == pytest.approx(views[1], abs=1e-4)


def test_weighted_sparse_features_keep_their_weights_but_a_column_in_other_units_does_not_drown_them():
    X = scattered(np.random.default_rng(0), 200, 30, density=0.2)
    rows = as_sparse(xbench.Rows(X, np.ones((200, 1))))
    assert Scaling.fit(rows).view(rows).features.toarray() == pytest.approx(unit_rows(csr(X)).toarray(), abs=1e-6)
    priced = as_sparse(xbench.Rows(np.hstack([X, np.full((200, 1), 1e5)]), rows.labels))
    assert np.median(Scaling.fit(priced).view(priced).features.toarray()[:, -1]) < 0.5


def as_sparse(rows):
    return xbench.Rows(csr(rows.features), rows.labels)
