import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import LinearSVC

from xbench_plugins.kernels.arrays import to_kernel
from xbench_plugins.kernels.randomness import new_stream
from xbench_plugins.kernels.svm import fit_svm, new_svm_space


@pytest.mark.parametrize(("seed", "cost"), [(0, 0.1), (1, 1.0), (2, 10.0)])
def test_a_subset_of_rows_gives_the_weights_of_liblinear(seed, cost):
    random = np.random.default_rng(seed)
    X = sparse.random_array((300, 40), density=0.2, rng=random, dtype=np.float32, format="csr")
    space = new_svm_space(300)
    for size in (200, 90):  # the second fit finds the first one's duals in the space
        rows = random.choice(300, size, replace=False).astype(np.int32)
        signs = np.where(X[rows] @ random.normal(size=40) > 0.2, 1, -1).astype(np.int8)
        weights = np.zeros(40, np.float32)
        passes = fit_svm(to_kernel(X), rows, signs, cost, 1e-4, 5000, new_stream(seed, 0), weights, space)
        peer = LinearSVC(C=cost, fit_intercept=False, dual=False, tol=1e-10).fit(X[rows].toarray(), signs)
        assert passes < 5000
        np.testing.assert_allclose(weights, peer.coef_[0], atol=2e-3)
