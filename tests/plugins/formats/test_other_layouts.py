import gzip
import io
import json
import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.io import arff

import xbench
from tests.plugins.formats.helpers import CLEAN, COMBINED, X_TEST, Y_TEST, X, Y, labels_by_text, load, named, refusal
from tests.support import data_path


def saved(matrix, save=sparse.save_npz):
    save(file := io.BytesIO(), matrix)
    return file.getvalue()


def pecos(features="", kind=sparse.csr_matrix):
    matrices = {f"{features}X.trn": X, f"{features}X.tst": X_TEST, "Y.trn": Y, "Y.tst": Y_TEST}
    return {f"{name}.npz": saved(kind(np.array(matrix))) for name, matrix in matrices.items()}


def json_lines(records):
    return gzip.compress("".join(json.dumps(record) + "\n" for record in records).encode())


def raw(labels):
    return json_lines(
        {"uid": row, "title": f"t{row}", "content": "c", "target_ind": ids} for row, ids in enumerate(labels)
    )


RAW = {
    "trn.json.gz": raw([[0, 2], [1], [1, 2], [0]]),
    "tst.json.gz": raw([[2], [0, 1]]),
    "lbl.json.gz": json_lines({"uid": name, "title": name, "content": "a fruit"} for name in ("fig", "pear", "plum")),
}


@pytest.mark.parametrize(
    "files", [pecos(), pecos("tfidf/"), pecos(kind=sparse.csc_array), pecos(kind=sparse.coo_array)]
)
def test_pecos_matrices(tmp_path, files):
    dataset = load(tmp_path, files | {"output-items.txt": "a\nb\nc\n"})
    assert (dataset.fingerprint, dataset.label_space.names) == (CLEAN.fingerprint, ("a", "b", "c"))


def test_pecos_with_two_sets_of_features_asks_which(tmp_path):
    dense = {"dense/X.trn.npy": saved(np.ones((4, 2)), np.save), "dense/X.tst.npy": saved(np.ones((2, 2)), np.save)}
    assert "choose one with --train-file" in refusal(tmp_path, pecos("tfidf/") | dense)
    assert load(tmp_path, pecos("tfidf/") | dense, train_file="dense/X.trn.npy").test.features.tolist() == [[1, 1]] * 2


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


def test_nothing_is_unpickled(tmp_path):
    for contents in (pickle.dumps(Trap()), saved(np.array([[Trap()]]), np.save), saved(np.array([Trap()]), np.savez)):
        assert "never loaded" in refusal(tmp_path, pecos() | {"X.trn.npz": contents})
    assert "a pickle" in refusal(tmp_path, {"rows.pkl": pickle.dumps(Trap())})


def test_a_matrix_with_wrong_indices_or_rows_is_refused(tmp_path):
    broken = sparse.csc_array(np.array(X))
    broken.indices[0] = 10**6
    assert "X.trn.npz is not a matrix" in refusal(tmp_path, pecos() | {"X.trn.npz": saved(broken)})
    assert "2 rows of features but 4" in refusal(tmp_path, pecos() | {"X.trn.npz": pecos()["X.tst.npz"]})


def test_the_raw_layout_is_featurised(tmp_path):
    dataset = load(tmp_path, RAW)
    assert dataset.train.labels.toarray().tolist() == Y
    assert (dataset.test.texts, dataset.label_space.texts[0]) == (("t0 c", "t1 c"), "fig a fruit")
    assert dataset.featuriser.vocabulary == ["c", "t0", "t1", "t2", "t3"]
    assert "tst.json.gz, line 2: '3' is not a label" in refusal(tmp_path, RAW | {"tst.json.gz": raw([[2], [3]])})


def test_raw_texts_join_the_numeric_files_beside_them(tmp_path):
    dataset = load(tmp_path, RAW | COMBINED)
    assert (dataset.test.features.toarray().tolist(), dataset.test.texts) == (X_TEST, ("t0 c", "t1 c"))
    assert "has 1 records but there are 2 rows" in refusal(tmp_path, RAW | COMBINED | {"tst.json.gz": raw([[2]])})


def test_attentionxml(tmp_path):
    files = {
        "train_raw_texts.txt": "one\ntwo\nthree\n",
        "train_labels.txt": "a b\n\nb\n\n",
        "test_texts.txt": "four\n",
        "test_labels.txt": "c a",
    }
    assert labels_by_text(load(tmp_path, files)) == {
        "one": {"a", "b"},
        "two": set(),
        "three": {"b"},
        "four": {"a", "c"},
    }
    assert "has 2 lines but there are 3 texts" in refusal(tmp_path, files | {"train_labels.txt": "a\nb\n"})


def arff_file(relation, features, labels, is_sparse, labels_first=False):
    declared = [
        [f"@attribute f{at} REAL" for at in range(6)],
        [f"@ATTRIBUTE 'label {at}'\t{{0, 1}}" for at in range(3)],
    ]
    order = slice(None, None, -1 if labels_first else 1)
    lines = ["% a comment", f"@relation {relation}", *declared[order][0], *declared[order][1], "", "@data"]
    for pair in zip(features, labels, strict=True):
        row = pair[order][0] + pair[order][1]
        entries = ", ".join(f"{at} {value}" for at, value in enumerate(row) if value)
        lines.append(f"{{{entries}}}" if is_sparse else ",".join(map(str, row)))
    return "\r\n".join(lines)


def arff_pair(relation, *form):
    return {"a-train.arff": arff_file(relation, X, Y, *form), "a-test.arff": arff_file(relation, X_TEST, Y_TEST, *form)}


@pytest.mark.parametrize("is_sparse", [False, True])
def test_mulan_and_meka(tmp_path, is_sparse):
    xml = '<labels xmlns="x"><label name="label 2"><label name="label 0"/></label><label name="label 1"/></labels>'
    for files in (
        arff_pair("a", is_sparse) | {"a.xml": xml},
        arff_pair("'a: -C -3'", is_sparse),
        arff_pair("'a: -C 3 -split 0.5'", is_sparse, True),
    ):
        dataset = load(tmp_path, files)
        assert (dataset.fingerprint, dataset.label_space.names[0]) == (CLEAN.fingerprint, "label 0")
    assert "does not say which attributes are labels" in refusal(tmp_path, arff_pair("a", is_sparse))


def test_a_sparse_arff_row_leaves_out_the_first_value_of_a_nominal(tmp_path):
    text = "@relation 'a: -C 1'\n@attribute y {0,1}\n@attribute colour {red,'a, b'}\n@data\n{}\n{0 1,1 'a, b'}\n{}"
    dataset = load(tmp_path, {"train.arff": text, "test.arff": text})
    assert dataset.train.features.toarray().tolist() == [[1, 0], [0, 1], [1, 0]]
    assert "line 8: 'green' is not a value of colour" in refusal(tmp_path, {"a.arff": text + "\n{1 green}"})


def test_real_arff_agrees_with_scipy():
    dataset = xbench.load_dataset(folder := data_path("formats/arff-dense"))
    table = np.array(arff.loadarff(folder / "emotions-test.arff")[0].tolist()).astype(float)
    assert np.array_equal(dataset.test.features.toarray(), table[:, :72].astype(np.float32))
    assert np.array_equal(dataset.test.labels.toarray(), table[:, 72:])


PAIRS = [(f"u{user}", item) for user in range(10) for item in "abcd"[: user % 3 + 2]]


def pairs_file(pairs, header="user,item\n", form="{},{}\n"):
    return header + "".join(form.format(*pair) for pair in pairs)


def test_a_repeated_pair_is_merged_before_the_split(tmp_path, notes):
    clean = load(tmp_path, {"a.csv": pairs_file(PAIRS)})
    assert (len(clean.train), clean.test.features.shape, clean.label_space.names) == (8, (2, 0), tuple("abcd"))
    assert clean.train.labels.nnz + clean.test.labels.nnz == len(PAIRS)
    assert load(tmp_path, {"a.csv": pairs_file([*reversed(PAIRS), ("u1", "a")])}).fingerprint == clean.fingerprint
    assert "1 repeated pairs are merged" in notes.text


def test_interactions_as_they_are_published(tmp_path):
    numbered = [(user[1:], ord(item)) for user, item in PAIRS]
    expected = load(tmp_path, {"a.csv": pairs_file(numbered)}).fingerprint
    for files, options in (
        ({"ratings.csv": pairs_file(numbered, "userId,movieId,rating\n", "{},{},4.5\n"), "movies.csv": "a,b\n"}, {}),
        ({"u.data": pairs_file(numbered, "", "{}\t{}\t3\n")}, {}),
        ({"ratings.dat": pairs_file(numbered, "", "{}::{}::3::978300760\n")}, {}),
        ({"a.csv": pairs_file(numbered, "what,who\n", "{1},{0}\n")}, {"user_column": "who", "item_column": "what"}),
    ):
        assert load(tmp_path, files, **options).fingerprint == expected


def test_a_user_on_both_sides_is_never_scored_on_a_training_item(tmp_path):
    test = [("u0", "a"), ("u0", "d"), ("new", "b")]
    dataset = load(tmp_path, {"train.csv": pairs_file(PAIRS), "test.csv": pairs_file(test)})
    assert named(dataset.test.labels, dataset) == [{"b"}, {"d"}]
    assert named(dataset.known, dataset) == named(dataset.excluded, dataset) == [set(), {"a", "b"}]


def test_interactions_by_time_hold_out_the_newest_users(tmp_path):
    rows = [(f"u{user}", f"i{user}", 10 - user) for user in range(10)] + [("u9", "late", 99)]
    dataset = load(tmp_path, {"a.csv": pairs_file(rows, "user,item,when\n", "{},{},{}\n")}, split="time:when")
    assert named(dataset.test.labels, dataset) == [{"i0"}, {"i1"}]
