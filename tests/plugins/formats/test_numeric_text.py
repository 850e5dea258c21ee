import bz2
import gzip
import io
import lzma

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import xbench
from tests.plugins.formats.helpers import CLEAN, COMBINED, TEST, TRAIN, X, Y, load, named, refusal, write
from tests.support import data_path
from xbench_plugins.formats.numeric.lines import read_without_header

reusing_folders = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def headless(text):
    return text.partition("\n")[2]


@pytest.mark.parametrize(
    "train",
    [
        TRAIN,
        TRAIN.replace("\n", "\r\n"),
        TRAIN.replace("\n", "\r"),
        "\ufeff" + TRAIN,
        *(TRAIN.encode(encoding) for encoding in ("utf-16", "utf-32")),
        TRAIN.replace(" ", "\t"),
        TRAIN.replace("\n", "  \n"),
        TRAIN.replace("1,2", "1, 2"),
        TRAIN.replace("1,2", "2,1,2"),
        TRAIN.replace("0:0.5 5:1", "5:+1.0 0:.5"),
        TRAIN.replace("0.001", "1e-3"),
        TRAIN.replace("4:1", "4:1 5:0"),
        "# made by hand\n" + TRAIN.replace("5:1\n", "5:1 # 7:7\n# a note\n"),
        TRAIN.rstrip(),
        TRAIN + "\n\n \n",
        TRAIN.replace("5:1\n", "5:1\n\n"),
        TRAIN.replace("0,2 ", "0,2 qid:90000000001 "),
        *(module.compress(TRAIN.encode()) for module in (gzip, bz2, lzma)),
    ],
    ids=lambda _: "",
)
def test_a_file_as_it_is_really_saved_has_the_clean_fingerprint(tmp_path, train):
    assert load(tmp_path, {"train.txt": train, "test.txt": TEST}).fingerprint == CLEAN.fingerprint


def test_the_header_gives_the_shape_though_the_last_columns_never_occur(tmp_path):
    dataset = load(tmp_path, {"train.txt": "3 10 5\n0 0:1\n1 1:1\n0 2:1\n", "test.txt": "2 10 5\n0 1:1\n1 2:1\n"})
    assert (dataset.test.features.shape, dataset.label_space.size) == ((2, 10), 5)


@pytest.mark.parametrize("nothing", ["", " "])
def test_rows_without_labels_or_features_are_kept(tmp_path, nothing):
    dataset = load(tmp_path, {"train.txt": f"4 6 3\n 1:2\n0,2\n{nothing}\n1 0:1\n\n", "test.txt": TEST})
    assert dataset.train.labels.toarray().tolist() == [[0, 0, 0], [1, 0, 1], [0, 0, 0], [0, 1, 0]]
    assert dataset.train.features.sum(axis=1).tolist() == [2, 0, 0, 1]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("4 6 3", "5 6 3", "line 5: the file ends after 4 rows, but its header says 5"),
        ("4 6 3", "3 6 3", "line 5: there are more rows than the 3"),
        ("4 6 3", "4 6", "line 1: '4 6' is not a header"),
        ("4 6 3", "1000000000000 6 3", "line 1: 1000000000000 rows are past the limit of 100,000,000"),
        ("4 6 3", "4 6 3000000000", "line 1: 3000000000 labels are past the limit"),
        ("3:-1.5", "6:1", "line 4: '6:1' has an index past the header's 6"),
        ("3:-1.5", "18446744073709551617:1", "line 4: '18446744073709551617:1' has an index past"),
        ("1,2 ", "1,3 ", "line 4: '3' has a label past the header's 3"),
        ("1,2 ", "1 2 ", "line 4: '2' is not a label"),
        ("1,2 ", "-1 ", "line 4: '-1' is not a label"),
        ("3:-1.5", "2:7", "line 4: '2:7' repeats index 2"),
        ("3:-1.5", "3", "line 4: '3' is not an index:value pair"),
        *(
            ("3:-1.5", f"3:{value}", f"line 4: '3:{value}' has a value that is not a finite")
            for value in ("nan", "inf", "1e39", "1,5", "", "1e", "1.2.3", "-", "1e999999999999999999999")
        ),
    ],
)
def test_an_error_is_named_with_its_file_line_and_token(tmp_path, old, new, expected):
    assert f"train.txt, {expected}" in refusal(tmp_path, {"train.txt": TRAIN.replace(old, new), "test.txt": TEST})


def test_line_numbers_hold_far_into_a_file(tmp_path):
    train = "30001 6 3\n# note\n" + "0 1:0.5\n" * 30000 + "0 1:x\n"
    assert "line 30003: '1:x'" in refusal(tmp_path, {"train.txt": train, "test.txt": TEST})


@pytest.mark.parametrize("side", COMBINED)
@pytest.mark.parametrize(("contents", "cause"), [("<!DOCTYPE html><html>Quota", "an HTML page"), ("", "empty")])
def test_a_failed_download_is_named_and_never_skipped(tmp_path, cache, side, contents, cause):
    assert f"{side} is {cause}" in refusal(tmp_path, COMBINED | {side: contents})
    assert not list(cache.rglob("*.bin"))


@reusing_folders
@given(
    st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1, max_size=30),
    st.sampled_from(["{!r}", "{:.3e}", "{:.30f}", "{:.9g}", "{:.20E}"]),
)
def test_numbers_are_read_as_python_reads_them(tmp_path, numbers, spelling):
    tokens = [spelling.format(number / 2) for number in numbers]
    (tmp_path / "rows").write_text("".join(f"0 0:{token}\n" for token in tokens))
    assert np.array_equal(read_without_header(tmp_path / "rows").features.data, np.float32([*map(float, tokens)]))


@settings(reusing_folders, max_examples=150)
@given(st.text("012 ,:.e-#qid\n\r", max_size=25))
def test_any_line_is_read_or_refused(tmp_path, text):
    (tmp_path / "rows").write_text(text)
    try:
        lines = read_without_header(tmp_path / "rows")
    except xbench.InputError as error:
        assert "rows, line" in str(error)
    else:
        assert lines.features.nnz <= text.count(":") and np.isfinite(lines.features.data).all()


@pytest.mark.parametrize("zero_based", [True, False])
def test_libsvm_as_scikit_learn_writes_it(tmp_path, zero_based):
    features = sparse.random_array((60, 20), density=0.1, rng=0, dtype=np.float32).toarray()
    labels = np.random.default_rng(0).random((60, 7)) < 0.2
    features[3], labels[3] = 0, False
    files = {}
    for name, rows in (("a.train", slice(40)), ("a.test", slice(40, 60))):
        dump_svmlight_file(features[rows], labels[rows], file := io.BytesIO(), multilabel=True, zero_based=zero_based)
        files[name] = file.getvalue()
    expected = xbench.Dataset.from_arrays(features[:40], labels[:40], features[40:], labels[40:])
    assert load(tmp_path, files).fingerprint == expected.fingerprint


def test_the_first_feature_is_decided_once_for_both_files(tmp_path):
    files = {"train.txt": headless(TRAIN), "test.txt": headless(TEST)}
    assert load(tmp_path, files).fingerprint == CLEAN.fingerprint
    assert "train.txt, line 1: there is a feature 0" in refusal(tmp_path, files, first_feature=1)


def test_a_huge_libsvm_index_is_refused(tmp_path):
    assert "line 2: '99999999999:1' has an index past the limit" in refusal(tmp_path, {"a": "0 1:1\n1 99999999999:1\n"})


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (["1", "10", "2"], [{"1"}, {"10"}, {"2"}]),
        (["+1", "-1", "1.0"], [{"1"}, {"-1"}, {"1"}]),
        (["c#,NA", "café", "NA, c#"], [{"c#", "NA"}, {"café"}, {"c#", "NA"}]),
    ],
)
def test_libsvm_labels_may_be_classes_or_names(tmp_path, typed, expected):
    lines = "".join(f"{labels} 1:1\n" for labels in typed)
    dataset = load(tmp_path, {"news": lines, "news.t": lines})
    assert named(dataset.test.labels, dataset) == expected
    assert dataset.label_space.size == len(set().union(*expected))


def test_a_typo_among_numbered_labels_is_not_taken_for_a_name(tmp_path):
    assert "line 5: '1x' is not a label" in refusal(tmp_path, {"rows.svm": headless(TRAIN) + "1x 1:1\n"})


def test_the_separate_layout_keeps_a_blank_line_as_a_row(tmp_path):
    labels = {"trn_X_Y.txt": "4 3\n0:1 2:1\n\n1:1\n\n", "tst_X_Y.txt": "1 3\n1:1\n"}
    dataset = load(tmp_path, labels)
    assert dataset.train.labels.toarray().tolist() == [[1, 0, 1], [0, 0, 0], [0, 1, 0], [0, 0, 0]]
    assert dataset.train.features.shape == (4, 0)
    features = {"trn_X_Xf.txt": "4 2\n0:1\n1:2\n0:3\n1:4\n", "tst_X_Xf.txt": "1 2\n1:5\n"}
    assert load(tmp_path, labels | features).train.features.toarray().tolist() == [[1, 0], [0, 2], [3, 0], [0, 4]]
    assert "has no tst_X_Xf.txt" in refusal(tmp_path, labels | {"trn_X_Xf.txt": features["trn_X_Xf.txt"]})


def test_split_files_count_rows_from_one(tmp_path):
    files = {"A_data.txt": TRAIN, "a_trSplit.txt": "4 1\n1 2\n3 3\n", "a_tstSplit.txt": "2 4\n"}
    assert load(tmp_path, files).train.labels.toarray().tolist() == [Y[3], Y[0], Y[2]]
    assert load(tmp_path, files, split="fold:2").test.features.toarray().tolist() == [X[3]]
    assert "no fold 3" in refusal(tmp_path, files, split="fold:3")
    assert "a_tstSplit.txt, line 1: '0' is not a row" in refusal(tmp_path, files | {"a_tstSplit.txt": "0 4\n"})
    assert "row 1 is in both" in refusal(tmp_path, files | {"a_tstSplit.txt": "1 4\n"})


def test_files_beside_the_rows_are_joined(tmp_path):
    beside = {
        "labels.txt": "NA\tnot\u2028available\nb\nc\tthe third\n",
        "Y_Yf.txt": "3 2\n0:1\n\n1:2\n",
        "trn_X.txt": "one\n\nthree\nfour\n\n",
        "tst_X.txt": "five\nsix",
        "tst_filter_labels.txt": "1.000000000000000000e+00 2\n",
        "README.txt": "1, 2, 3",
    }
    dataset = load(tmp_path, COMBINED | beside)
    space = dataset.label_space
    assert (space.names, space.texts) == (("NA", "b", "c"), ("not\u2028available", "", "the third"))
    assert space.features.toarray().tolist() == [[1, 0], [0, 0], [0, 2]]
    assert (dataset.train.texts, dataset.test.texts) == (("one", "", "three", "four"), ("five", "six"))
    assert dataset.excluded.toarray().tolist() == [[0, 0, 0], [0, 0, 1]]
    assert dataset.featuriser is None


def test_an_empty_filter_file_is_a_filter(tmp_path):
    assert load(tmp_path, COMBINED | {"filter_labels_test.txt": ""}).excluded.nnz == 0


@pytest.mark.parametrize(
    ("beside", "expected"),
    [
        ({"label_features.txt": "2 2\n0:1\n1:1\n"}, "has 2 rows of label features but there are 3 labels"),
        ({"labels.txt": "a\nb\n"}, "names 2 labels but there are 3"),
        ({"Y.txt": "a\nb\nc\nd\n"}, "has 4 lines but there are 3 labels"),
        ({"trn_X.txt": "a\nb\n", "tst_X.txt": "a\nb\n"}, "trn_X.txt has 2 lines but there are 4 rows"),
        ({"filter_labels_test.txt": "0 0\n2 0\n"}, "line 2: '2 0' lies outside the 2 test rows"),
        ({"train.txt": "2 6 3\n0 1:1\n1 1:1\n"}, "2 training rows are too few"),
        ({"other_train.txt": TRAIN}, "name the training rows with --train-file"),
    ],
)
def test_files_that_disagree_are_refused(tmp_path, beside, expected):
    assert expected in refusal(tmp_path, COMBINED | beside)


def test_the_name_never_sets_a_and_b(tmp_path):
    rows = "100 1 2\n" + "0 0:1\n" * 10 + "1 0:1\n" * 90
    folder = write(tmp_path, {"train.txt": rows, "test.txt": rows}).rename(tmp_path / "Amazon-mine")
    for options, expected in (({}, 2.557), ({"propensity_a": 0.6, "propensity_b": 2.6}, 2.700)):
        weight = xbench.load_dataset(folder, **options).label_space.inverse_propensities[0]
        assert weight == pytest.approx(expected, abs=5e-4)


def test_real_libsvm_agrees_with_scikit_learn():
    dataset = xbench.load_dataset(folder := data_path("formats/libsvm"))
    features, labels = load_svmlight_file(str(folder / "yeast_test.txt.gz"), multilabel=True)
    assert np.array_equal(dataset.test.features.toarray(), features.toarray().astype(np.float32))
    assert dataset.test.labels.tolil().rows.tolist() == [sorted(row) for row in labels]


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("bibtex", (4880, 2515, 1836, 159)),
        ("delicious", (12920, 3185, 500, 983)),
        ("citeulike-tags", (20769, 5206, 20000, 8311)),
        ("debian-deps", (44356, 11229, 35165, 22960)),
        ("eurlex-4k-labels", (15539, 3809, 0, 3993)),
        ("formats/arff-dense", (391, 202, 72, 6)),
        ("formats/arff-sparse", (4880, 2515, 1836, 159)),
    ],
)
def test_real_data_has_its_published_shape(name, shape):
    dataset = xbench.load_dataset(data_path(name))
    assert (len(dataset.train), *dataset.test.features.shape, dataset.label_space.size) == shape
