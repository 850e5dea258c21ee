import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import xbench
from xbench_plugins.kernels.arrays import to_kernel
from xbench_plugins.kernels.dense import even_blocks, gram, multiply, transform
from xbench_plugins.kernels.dense_topk import index_vectors, top_inner_products
from xbench_plugins.kernels.ridge import improve_ridge
from xbench_plugins.kernels.search import locate

seeds = st.integers(0, 2**32)


def normal(random, *shape):
    return random.standard_normal(shape, np.float32)


@given(seeds, st.sampled_from([1, 7, 2500]), st.integers(1, 40), st.integers(1, 12))
def test_top_inner_products_match_brute_force_with_ties(seed, labels, width, k):
    # Small whole numbers have exact products and many ties, and unequal lengths let the search stop early.
    random = np.random.default_rng(seed)
    vectors = random.integers(-2, 3, (labels, width)) * random.choice([0, 1, 1, 1, 9], (labels, 1))
    queries = random.integers(-2, 3, (9, width))
    found = top_inner_products(queries.astype(np.float32), index_vectors(vectors.astype(np.float32)), k, threads=2)
    expected = xbench.Ranking.from_scores(queries @ vectors.T, k)
    np.testing.assert_array_equal(found.labels, expected.labels)
    np.testing.assert_array_equal(found.scores, expected.scores)


def test_products_that_differ_by_rounding_rank_alike_in_any_batch():
    random = np.random.default_rng(0)
    index = index_vectors(normal(random, 1, 100) + 1e-7 * normal(random, 1500, 100))
    queries = normal(random, 50, 100)
    together = top_inner_products(queries, index, 10, threads=1)
    for row in range(len(queries)):
        alone = top_inner_products(queries[row : row + 1], index, 10, threads=1)
        np.testing.assert_array_equal(alone.labels[0], together.labels[row])
        np.testing.assert_array_equal(alone.scores[0], together.scores[row])


@given(seeds, st.sampled_from([0, 1, 3000]), st.integers(1, 40))
def test_products_match_numpy(seed, rows, width):
    random = np.random.default_rng(seed)
    matrix, small = sparse.random_array((rows, 20), density=0.2, rng=random), normal(random, 20, width)
    tall = multiply(to_kernel(matrix), small, threads=2)
    np.testing.assert_allclose(tall, matrix @ small, atol=1e-4)
    np.testing.assert_allclose(transform(tall, small.T, threads=2), tall @ small.T, atol=1e-3)
    np.testing.assert_allclose(gram(tall, tall, threads=2), tall.T.astype(float) @ tall, rtol=1e-4, atol=1e-2)


def test_even_blocks_cover_the_rows_and_give_heavy_ones_shorter_runs():
    matrix = sparse.vstack([sparse.csr_array(np.ones((100, 200))), sparse.eye_array(4000, 200)])
    blocks = even_blocks(to_kernel(matrix))
    assert [row for block in blocks for row in range(block.start, block.stop)] == list(range(4100))
    assert blocks[0].stop < 100


@pytest.mark.parametrize("columns", [1, 32, 45])
def test_ridge_reaches_the_closed_form(columns):
    random = np.random.default_rng(columns)
    features = sparse.random_array((200, 30), density=0.2, rng=random)
    targets, weights = normal(random, 200, columns), normal(random, 30, columns)
    curvatures = np.linspace(0, 3, columns + 1)[1:]
    for _ in range(3):  # a call stops at a hundredth of the gradient that it began with
        improve_ridge(to_kernel(features), targets, weights, curvatures, 0.5, 50, threads=2)
    X = features.toarray()
    for curvature, target, found in zip(curvatures, targets.T, weights.T, strict=True):
        expected = np.linalg.solve(curvature * X.T @ X + 0.5 * np.eye(30), X.T @ target)
        np.testing.assert_allclose(found, expected, atol=1e-3)


@given(st.sets(st.integers(0, 30)), st.integers(0, 30))
def test_locate(values, wanted):
    ordered = sorted(values)
    assert locate(np.array(ordered, np.int32), wanted) == (ordered.index(wanted) if wanted in values else -1)
