import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer

import xbench
from tests.plugins.formats.helpers import load, named, refusal
from xbench.data import read_rows, rows_from_frame
from xbench.data.columns import ColumnEncoder
from xbench.data.featurisers import load_featuriser

COLUMNS = {"numeric_columns": ["price"], "category_columns": ["shop"]}


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "text": [f"order {row} of {'tea' if row % 2 else 'jam'}" for row in range(40)],
            "labels": [["tea", "drink"] if row % 2 else ["jam"] for row in range(40)],
            "price": np.where(np.arange(40) % 9, random.lognormal(size=40), np.nan),
            "shop": pd.Categorical(random.choice(["North", "South", None], 40)),
            "placed": pd.date_range("2024-01-01", periods=40)[::-1],
        },
        index=random.permutation(40),
    )


def as_csv(frame):
    return {"a.csv": frame.to_csv(index=False)}


@pytest.mark.parametrize("options", [{}, COLUMNS, {"split": "time:placed"}, {"split": "group:shop"}], ids=str)
def test_a_data_frame_equals_its_file(tmp_path, frame, options):
    dataset = xbench.load_dataset(frame, **options)
    assert dataset.fingerprint == load(tmp_path, as_csv(frame), **options).fingerprint
    assert named(dataset.test.labels, dataset) == [
        {"tea", "drink"} if "tea" in text else {"jam"} for text in dataset.test.texts
    ]


def test_a_data_frame_may_hold_interactions():
    pairs = pd.DataFrame({"user": np.arange(20) // 2, "item": np.arange(20) % 3})
    dataset = xbench.load_dataset(pairs)
    assert (len(dataset.train), len(dataset.test), dataset.label_space.size) == (8, 2, 3)


def test_a_faulty_data_frame_is_refused(frame):
    faults = {"is empty": frame[:0], "two columns named 'text'": frame.rename(columns={"shop": "text"})}
    for message, faulty in faults.items():
        with pytest.raises(xbench.InputError, match=message):
            xbench.load_dataset(faulty)


def test_columns_are_encoded_as_scikit_learn_encodes_them():
    random = np.random.default_rng(0)
    train = {"numeric:x": random.lognormal(size=500), "category:c": random.choice(list("abc"), 500)}
    new = {"numeric:x": np.array([-5, 0.7, 2, 1e30, np.nan]), "category:c": np.array(["c", "a", "", "z", "b"])}
    quantiles = QuantileTransformer(n_quantiles=101).fit(train["numeric:x"][:, None])
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(train["category:c"][:, None])
    numbers = 2 * quantiles.transform(new["numeric:x"][:, None]) - 1
    expected = np.hstack([np.nan_to_num(numbers), np.isnan(numbers), one_hot.transform(new["category:c"][:, None])])
    assert np.allclose(ColumnEncoder.fit(train).transform(new).toarray(), expected / np.sqrt(2), atol=1e-6)


def test_columns_follow_the_texts_features_and_are_fitted_on_training_rows_alone(tmp_path, frame):
    def dataset(test, **options):
        files = {"train.csv": frame[:30].to_csv(index=False), "test.csv": test.to_csv(index=False)}
        return load(tmp_path, files, **options)

    words = dataset(frame[30:]).train.features.toarray()
    features = dataset(frame[30:], **COLUMNS).train.features.toarray()
    assert np.array_equal(features[:, :-4], words)
    assert np.array_equal(
        dataset(frame[30:].assign(price=1e9, shop="East"), **COLUMNS).train.features.toarray(), features
    )


@pytest.mark.parametrize("dropped", [[], ["text"]], ids=["with text", "without text"])
def test_new_rows_get_the_features_of_test_rows_from_a_saved_featuriser(tmp_path, frame, dropped):
    frame = frame.drop(columns=dropped)
    dataset = xbench.load_dataset(frame.assign(split=["train"] * 30 + ["test"] * 10), **COLUMNS)
    dataset.featuriser.save(tmp_path)
    model = {
        "features": dataset.train.features.shape[1],
        "featuriser": load_featuriser(tmp_path),
        "trained_with": dataset.read_options,
    }
    new = frame[30:].drop(columns="labels").rename(columns=str.upper).iloc[:, ::-1]
    new.to_csv(tmp_path / "new.csv", index=False)
    space = dataset.label_space
    for rows in (rows_from_frame(new, space, **model), read_rows(tmp_path / "new.csv", space, **model)):
        assert np.array_equal(rows.features.toarray(), dataset.test.features.toarray())
    with pytest.raises(xbench.InputError, match="no column 'price'"):
        rows_from_frame(new.drop(columns="PRICE"), space, **model)


@pytest.mark.parametrize(
    "cells", [["1,234.5", "-2", "0.25", "n/a"], ["1.234,5", "−2", "0,25", ""], ["１２３４．５", "-2.0", "2.5E-1", "NA"]]
)
def test_numbers_are_read_as_people_write_them(tmp_path, frame, cells):
    text = frame[:4].assign(price=cells).to_csv(index=False)
    numbers = load(tmp_path, {"train.csv": text, "test.csv": text}, **COLUMNS).test.columns["numeric:price"]
    assert np.array_equal(numbers, [1234.5, -2, 0.25, np.nan], equal_nan=True)


@pytest.mark.parametrize("cell", ["1,234", "12 kg", "inf"])
def test_a_cell_that_is_not_a_number_is_refused_by_its_line(tmp_path, frame, cell):
    files = as_csv(frame.assign(price=[1, 2, cell, *range(37)]))
    assert f"line 4: '{cell}' in the column 'price'" in refusal(tmp_path, files, **COLUMNS)


def test_the_labels_cannot_be_a_feature(tmp_path, frame):
    assert "cannot be an input too" in refusal(tmp_path, as_csv(frame), label_columns="shop", category_columns="shop")
