"""WarmTree's local ridge regression against scikit-learn, and its search against brute force."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge

from tests.support import csr, seeds
from xbench_plugins.kernels.csr import take_rows
from xbench_plugins.kernels.dense import unit_vectors
from xbench_plugins.learners.warmtree.candidate_sources import QueryBatch
from xbench_plugins.learners.warmtree.cells import UNIT, WIDTH, Cells, as_bytes
from xbench_plugins.learners.warmtree.encoder import Encoder
from xbench_plugins.learners.warmtree.local_ridge import LocalRidge
from xbench_plugins.learners.warmtree.views import View


def directions(random, count, centres=0):
    return unit_vectors(np.float32(centres + random.normal(size=(count, WIDTH))))


def ridge_on(X, Y, random):
    """The source with an untrained encoder, and the training rows' vectors."""
    terms, labels = (as_bytes(directions(random, matrix.shape[1])) for matrix in (X, Y))
    encoder = Encoder(np.arange(X.shape[1], dtype=np.int32), terms, labels)
    vectors = as_bytes(encoder.encode(csr(X)))
    cells, order = Cells.of(vectors, random, threads=1)
    return LocalRidge(encoder, "features", cells, take_rows(csr(Y), order)), vectors / UNIT


def estimates(source, x, known):
    batch = QueryBatch(View(csr([x]), csr([known]), np.ones(len(known))), 5)
    return source.propose(batch).describe(np.arange(len(known), dtype=np.int32)[None])[0][0] / 3


@given(seeds)
@settings(max_examples=10)
def test_the_search_is_exact_where_it_reads_every_cell(seed):
    random = np.random.default_rng(seed)
    vectors, queries = as_bytes(directions(random, 200)), as_bytes(directions(random, 6))
    cells, order = Cells.of(vectors, random, threads=1)
    products = queries.astype(int) @ vectors.T
    found = np.take_along_axis(products, order[cells.nearest(queries, 7, budget=200)], axis=1)
    assert np.array_equal(np.sort(found), np.sort(products)[:, -7:])


def test_the_search_finds_most_neighbours_in_a_tenth_of_the_vectors_and_none_for_an_empty_query():
    random = np.random.default_rng(0)
    topics = random.normal(size=(50, WIDTH))
    vectors, queries = (
        as_bytes(directions(random, 5000, topics.repeat(100, 0))),
        as_bytes(directions(random, 50, topics)),
    )
    cells, order = Cells.of(vectors, random, threads=2)
    best = np.argsort(queries.astype(int) @ vectors.T)[:, -10:]
    assert np.mean(list(map(np.isin, best, order[cells.nearest(queries, 10, budget=500)]))) > 0.95
    assert (cells.nearest(0 * queries, 10, budget=500) == -1).all()


@given(seeds, st.integers(0, 4))
@settings(max_examples=20)
def test_the_estimates_are_those_of_scikit_learns_kernel_ridge(seed, revealed):
    random = np.random.default_rng(seed)
    X, x, Y = random.random((40, 6)) ** 3, random.random(6), random.random((40, 8)) < 0.4
    source, vectors = ridge_on(X, Y, random)
    is_used = Y[:, revealed:].any(axis=1)
    vectors = np.vstack([vectors[is_used], as_bytes(source.encoder.encode(csr([x]))) / UNIT])
    known = np.vstack([Y[is_used, :revealed], np.ones(revealed)])
    steps = 0.2 * abs(known[:, None] - known).sum(axis=2) / max(revealed, 1) ** 0.5
    kernel = np.exp(3 * (vectors @ vectors.T - steps - 1))
    targets = np.column_stack([Y[is_used], np.ones(is_used.sum())])
    *expected, total = (
        KernelRidge(0.6, kernel="precomputed").fit(kernel[:-1, :-1], targets).predict(kernel[-1:, :-1])[0]
    )
    assert estimates(source, x, np.arange(8) < revealed) == pytest.approx(expected / total, abs=0.005)


def test_thirty_copies_of_a_row_count_for_less_than_three():
    # The query is as near to the copies as to one other row.
    X = Y = np.eye(2)[[0] * 30 + [1]]
    copied, single = estimates(ridge_on(X, Y, np.random.default_rng(0))[0], [1, 1], [0, 0])
    assert single < copied < 3 * single
