import json
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from scipy import sparse

import xbench
from tests.support import easy_dataset
from xbench.runner.process import messages

X, Y = np.array([[1, 0], [0, 0.5], [2, 3]]), np.array([[1, 0, 0], [0, 1, 0], [1, 0, 1]])


def fingerprint(features=X, labels=Y, **options):
    return xbench.Dataset.from_arrays(features, labels, features, labels, **options).fingerprint


def wide_indices(matrix):
    matrix = sparse.csr_matrix(matrix)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def test_the_public_names_all_exist():
    assert all(getattr(xbench, name) for name in xbench.__all__)


def test_the_fingerprint_is_pinned_and_ignores_storage():
    stored_zero = sparse.csr_array(([0, 1, 0.5, 3, 2], [1, 0, 1, 1, 0], [0, 2, 3, 5]))
    forms = [(wide_indices(X), wide_indices(Y)), (X.astype(np.float32), Y > 0), (stored_zero, sparse.coo_array(3 * Y))]
    assert {fingerprint(*form) for form in forms} == {fingerprint(name="other"), "bd0e0a80ab7a279c461952e63ee56868"}


def test_the_fingerprint_follows_the_content():
    texts = ["a", "b", "c"]
    changes = [{}, {"features": 2 * X}, {"labels": 1 - Y}, {"excluded": Y}, {"known": Y}, {"label_features": X}]
    changes += [{"texts": texts}, {"test_texts": texts}, {"label_texts": texts}, {"texts": ["ab", "", "c"]}]
    assert len({fingerprint(**change) for change in changes}) == len(changes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": X[:2], "labels": Y[:2]}, "2 training rows are too few"),
        ({"features": X[:2]}, "2 rows of features but 3 rows of labels"),
        ({"label_features": np.ones((2, 4))}, "2 rows of label features but 3 labels"),
        ({"features": np.where(X == 3, np.nan, X)}, "row 2 of the features holds NaN"),
        ({"features": sparse.csr_array(X * 1e300)}, "row 0 of the features .* too large"),
        ({"features": sparse.csr_array(([1], [9], [0, 1, 1, 1]), shape=(3, 2))}, "indices outside"),
        ({"features": sparse.csr_array((3, 2**31))}, r"limit of 2\^31"),
        ({"labels": 2 * Y - 1}, "negative"),
        ({"labels": [0, 1, 2]}, "two dimensions"),
        ({"propensity_b": 0}, "B above 0"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(change, message):
    with pytest.raises(xbench.InputError, match=message):
        fingerprint(**change)


def test_too_many_non_zeros_are_refused_by_name():
    class Huge(sparse.csr_array):
        nnz = 2**31

    huge = sparse.csr_array(X)
    huge.__class__ = Huge
    with pytest.raises(xbench.InputError, match=r"2\^31 - 1 rows, columns or non-zeros"):
        fingerprint(huge)


class Parts(NamedTuple):
    weights: np.ndarray
    size: int


class Recorder(xbench.Learner):
    rate: float = 0.5

    def fit(self, task):
        self.kind_ = type(task.train.features).__name__
        self.state_ = {1: [Parts(np.arange(3.0), 3), np.float32(2)], "m": (task.train.labels.T, None)}
        return self

    def rank(self, queries, k):
        return xbench.Ranking.from_scores(queries.labels, k)


class DenseRecorder(Recorder):
    accepts_dense = True


def test_a_learner_is_a_checked_keyword_only_dataclass():
    assert replace(Recorder(rate="2"), n_jobs=3).rate == 2.0
    with pytest.raises(TypeError):
        Recorder(0.5)
    with pytest.raises(xbench.InputError, match="rate=nan"):
        Recorder(rate=float("nan"))


def test_features_stay_dense_only_for_a_learner_that_accepts_them():
    task = xbench.Task.from_arrays(X, Y)
    assert (Recorder().fit(task).kind_, DenseRecorder().fit(task).kind_) == ("csr_array", "ndarray")


def test_the_default_save_keeps_fitted_state_and_refuses_a_newer_format(tmp_path):
    Recorder(rate=3).fit(xbench.Task.from_arrays(X, Y)).save(tmp_path)
    loaded = Recorder.load(tmp_path)

    (parts, scalar), (matrix, nothing) = loaded.state_[1], loaded.state_["m"]
    assert (loaded.rate, type(parts), parts.weights.tolist(), scalar, nothing) == (3, Parts, [0, 1, 2], 2, None)
    assert (matrix.toarray() == Y.T).all()
    with pytest.raises(xbench.InputError, match=r"\(5, 3\) features and labels.*\(2, 3\)"):
        loaded.rank(xbench.Rows(np.ones((3, 5)), Y), 2)

    header = tmp_path / "learner.json"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"version": 99}))
    with pytest.raises(xbench.InputError, match=r"version 99.*upgrade"):
        Recorder.load(tmp_path)


def test_a_data_set_crosses_between_processes_whole():
    dataset = easy_dataset(label_texts=["é\n"] * 40, label_features=np.eye(40), excluded=np.eye(100, 40))
    data = messages.dumps(dataset)

    assert messages.loads(data).fingerprint == dataset.fingerprint
    with pytest.raises(EOFError):
        messages.loads(data[:-1])
