import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn.datasets import load_svmlight_file

import xbench
from tests.support import data_path, easy_dataset
from xbench.data.export import LAYOUTS, write_dataset, write_labels
from xbench.data.summary import summarise
from xbench.external.read import read_scores

VALUES = st.just(0.0) | st.floats(width=32, allow_nan=False, allow_infinity=False)
WORDS = st.text(st.characters(categories=("L", "N", "P", "S"), include_characters=" "), min_size=1, max_size=6)
WORDS = WORDS.map(str.strip).filter(bool)


@st.composite
def datasets(draw):
    rows, test_rows, features, labels = (draw(st.integers(low, 6)) for low in (3, 1, 1, 1))

    def maybe(strategy):
        return draw(st.none() | strategy)

    def words(count):
        return st.lists(WORDS, min_size=count, max_size=count, unique=True)

    texts = maybe(words(rows))
    return xbench.Dataset.from_arrays(
        draw(arrays(np.float32, (rows, features), elements=VALUES)),
        draw(arrays(bool, (rows, labels))),
        draw(arrays(np.float32, (test_rows, features), elements=VALUES)),
        draw(arrays(bool, (test_rows, labels))),
        texts=texts,
        test_texts=texts and draw(words(test_rows)),
        label_names=maybe(words(labels)),
        label_texts=maybe(words(labels)),
        label_features=maybe(arrays(np.float32, (labels, 2), elements=VALUES)),
        excluded=maybe(arrays(bool, (test_rows, labels))),
        propensity_a=draw(st.sampled_from([0.55, 0.6])),
    )


@pytest.mark.parametrize("layout", LAYOUTS)
@given(dataset=datasets())
def test_a_written_data_set_reads_back_the_same(layout, dataset):
    with tempfile.TemporaryDirectory() as scratch:
        write_dataset(dataset, Path(scratch, "copy"), layout)
        copy = xbench.load_dataset(Path(scratch, "copy"))
    assert (copy.fingerprint, copy.propensity_a) == (dataset.fingerprint, dataset.propensity_a)
    assert dataset.label_space.names in (None, copy.label_space.names)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_data_set_without_features_reads_back_the_same(layout, tmp_path):
    dataset = xbench.Dataset.from_arrays(None, [[1, 0], [0, 0], [1, 1]], None, [[0, 1]])
    write_dataset(dataset, tmp_path / "copy", layout)
    assert xbench.load_dataset(tmp_path / "copy").fingerprint == dataset.fingerprint


@pytest.mark.parametrize("suffix", [".txt", ".npz", ".jsonl"])
@given(dataset=datasets())
def test_written_labels_read_back_the_same(suffix, dataset):
    labels, space = dataset.train.labels, dataset.label_space
    with tempfile.TemporaryDirectory() as scratch:
        write_labels(labels, space, file := Path(scratch, "labels" + suffix))
        copy = read_scores(file, labels.shape[0], space, "names" if space.names and suffix == ".jsonl" else None)
    assert ((copy != 0) != labels).nnz == 0


def test_scikit_learn_reads_our_libsvm(tmp_path):
    dataset = xbench.Dataset.from_arrays([[0.1, 0, 0], [0, -2, 0], [0, 0, 0]], np.eye(3), [[1, 1, 0]], [[1, 0, 1]])
    write_dataset(dataset, tmp_path / "copy", "libsvm")
    X, y = load_svmlight_file(tmp_path / "copy" / "train.txt", multilabel=True, dtype=np.float32)
    assert (X.toarray() == dataset.train.features).all() and y == [(0,), (1,), (2,)]


def test_convert_never_writes_among_other_files(cli, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "train.txt").write_text("precious")
    status, _, err = cli("data", "convert", "synthetic:rows=20", "-o", "mine")
    assert status == 2 and "new or empty folder" in err
    assert (tmp_path / "mine" / "train.txt").read_text() == "precious"


def test_line_breaks_in_texts_are_warned_of_and_keep_the_rows_in_step(cli, tmp_path):
    rows = [{"text": f"line one\nline {n}", "labels": ["a", "b"][: 1 + n % 2]} for n in range(30)]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    status, _, err = cli("data", "convert", "rows.jsonl", "-o", "copy", "--to", "npz")
    original, copy = xbench.load_dataset("rows.jsonl"), xbench.load_dataset("copy")
    assert status == 0 and ("line breaks" in err) == ("\n" in original.train.texts[0])
    assert [text.split() for text in copy.train.texts] == [text.split() for text in original.train.texts]


def test_reveal_exports_the_protocols_masks(cli, tmp_path):
    labels = np.zeros((2, 10))
    labels[1, [1, 3, 4, 7, 9]] = 1
    write_dataset(xbench.Dataset.from_arrays(np.eye(3), np.eye(3, 10), np.eye(2, 3), labels), tmp_path / "d", "npz")
    assert cli("data", "reveal", "d", "--reveal", "60")[:2] == (0, "2 10\n\n1:1 3:1 7:1\n")
    assert cli("data", "reveal", "d", "--reveal", "20", "-o", "r.npz")[0] == 0
    assert sparse.load_npz("r.npz").nonzero()[1].tolist() == [3]


def test_info_counts_what_may_mislead():
    X = [[1, 0], [0, 0], [3, 4], [0, 1]]
    Y = [[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 0, 0], [1, 0, 0, 0]]
    summary = summarise(xbench.Dataset.from_arrays(X, Y, [[1, 0], [0, 0], [0.6, 0.8]], np.diag([1, 0, 1, 0])[:3]))
    assert summary["checks"] == {
        "test_rows_also_in_training": 1,
        "rows_without_features": 2,
        "train_rows_without_labels": 1,
        "test_rows_without_labels": 1,
        "test_labels_unseen_in_training": 1,
        "rows_far_from_unit_length": 1,
    }
    assert len(summary["warnings"]) == 6 and summary["density"] == 0.5
    assert [(band["labels"], band["share_of_pairs"]) for band in summary["tail"][:3]] == [(2, 0), (1, 0.25), (1, 0.75)]


def test_info_does_not_call_rows_empty_where_there_are_no_features():
    dataset = easy_dataset()
    bare = replace(dataset, train=xbench.Rows(None, dataset.train.labels), test=xbench.Rows(None, dataset.test.labels))
    checks = summarise(bare)["checks"]
    assert checks["rows_without_features"] == checks["test_rows_also_in_training"] == 0


def test_info_on_bibtex(cli):
    status, out, err = cli("data", "info", data_path("bibtex"), "--json")
    info = json.loads(out)
    assert [info[key] for key in ("train_rows", "test_rows", "features", "labels")] == [4880, 2515, 1836, 159]
    assert status == 0 and "far from unit length" in err
    assert "4,880 training, 2,515 test" in cli("data", "info", data_path("bibtex"))[1]
