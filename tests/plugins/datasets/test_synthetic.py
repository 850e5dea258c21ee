import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.linalg import norm

import xbench
from xbench import protocol
from xbench_plugins.datasets.synthetic import Synthetic


@pytest.fixture(scope="module")
def dataset():
    return Synthetic(rows=4000, test_rows=500, labels=3000, features=10_000).load()


def test_the_generator_is_fixed():
    assert Synthetic(rows=200, labels=100, features=500).load().fingerprint == "9496e8d5edfe0f72c6a08e8c51737714"


def test_the_seed_changes_the_data_and_the_number_of_test_rows_leaves_training_alone():
    first, longer, other = (Synthetic(rows=50, **given).load() for given in ({}, {"test_rows": 99}, {"seed": 1}))
    assert (first.train.features != longer.train.features).nnz == 0
    assert (first.train.labels != other.train.labels).nnz > 0


def test_rows_have_the_density_asked_for_and_unit_length(dataset):
    assert dataset.train.features.nnz / 4000 == pytest.approx(75, rel=0.02)
    assert dataset.train.labels.nnz / 4000 == pytest.approx(5, rel=0.03)
    for matrix in (dataset.train.features, dataset.test.features, dataset.label_space.features):
        assert norm(matrix, axis=1) == pytest.approx(1, abs=1e-5)


def test_labels_have_a_long_tail_that_their_ids_do_not_betray(dataset):
    counts = dataset.train.labels.sum(axis=0)
    assert np.median(counts) <= 5 and counts.max() > 200
    assert abs(np.corrcoef(np.arange(3000), counts)[0, 1]) < 0.06


@pytest.mark.parametrize("evidence", ["features", "labels"])
def test_features_and_other_labels_each_beat_popularity_without_being_trivial(dataset, evidence):
    train, revealed = dataset.train, protocol.trial(dataset, 40, 0).queries
    similarity = getattr(revealed, evidence) @ getattr(train, evidence).T
    neighbours = xbench.evaluate(similarity.power(4) @ train.labels, dataset, reveal=40)["P@1"]
    popularity = xbench.evaluate(np.tile(train.labels.sum(axis=0), (500, 1)), dataset, reveal=40)["P@1"]
    assert 2 * popularity < neighbours < 0.8


@given(
    rows=st.integers(3, 30),
    labels=st.integers(1, 70),
    features=st.integers(1, 70),
    nonzeros=st.integers(1, 100),
    labels_per_row=st.floats(1, 30),
    multiclass=st.booleans(),
)
def test_any_shape(**shape):
    train = Synthetic(**shape).load().train
    assert train.features.shape == (shape["rows"], shape["features"])
    assert train.labels.shape == (shape["rows"], shape["labels"])
    counts = train.labels.sum(axis=1)
    assert (counts == 1).all() if shape["multiclass"] else (counts >= 1).all()


def test_too_many_nonzeros_are_refused_at_once():
    with pytest.raises(xbench.InputError, match=r"2\^31"):
        Synthetic(rows=10**8).load()
