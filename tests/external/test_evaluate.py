import gzip
import json
import pickle

import numpy as np
import pytest
from scipy import sparse

import xbench
from tests.support import easy_dataset
from xbench.data.export import write_dataset
from xbench.external.read import read_scores
from xbench.results.folder import ResultsFolder

SPACE = xbench.LabelSpace(4, names=["#go", "std::map", "two words", "NA"])
# The second row has no predictions. A score of zero is a score, and so is a negative one.
EXPECTED = [[2, 0, -1], [-1, -1, -1], [1, 3, 0]]
CLEAN = "0:0.25 2:0.5\n\n3:0 1:0 0:-1\n"
TEXTS = {
    "lines": CLEAN,
    "score_mat": "3 4\n" + CLEAN,
    "untidy": "\ufeff# made by a tool\r\n3 4 \r\n0:2.5E-1\t2:.5  \r\n \r\n3:0 1:0 0:-1\r\n\r\n",
    "commas": "0:0.25, 2:0.5\n\n3:0,1:0,0:-1",
    "names": "#go:0.25\ttwo words:0.5\n\nNA:0 std::map:0 #go:-1\n",
    "labels and scores": '{"labels": [0, 2], "scores": [0.25, 0.5]}\n{"labels": []}\n\n'
    '{"row": 2, "labels": [3, 1, 0], "scores": [0, 0, -1]}',
    "by name": '{"#go": 0.25, "two words": 0.5}\n{}\n{"NA": 0, "std::map": 0, "#go": -1}\n',
    "pairs": "[[0, 0.25], [2, 0.5]]\n[]\n[[3, 0], [1, 0], [0, -1]]\n",
    "ranked lists": "[2, 0]\n[]\n[1, 3, 0]\n",
    "one array": "[[2, 0], [], [1, 3, 0]]",
    "indented array": json.dumps([{"labels": [2, 0]}, {"labels": []}, {"labels": [1, 3, 0]}], indent=1),
}


def ranked(path, space=SPACE, rows=3, labels_are=None):
    return xbench.Ranking.from_scores(read_scores(path, rows, space, labels_are), 3).labels.tolist()


@pytest.fixture
def file(tmp_path):
    return tmp_path / "predictions"


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
@pytest.mark.parametrize("save", [str.encode, lambda text: text.encode("utf-16"), lambda t: gzip.compress(t.encode())])
def test_every_spelling_gives_the_same_ranking(file, text, save):
    file.write_bytes(save(text))
    assert ranked(file) == EXPECTED


def test_every_array_gives_the_same_ranking(tmp_path):
    matrix = sparse.coo_array(([0.25, 0.5, 0, 0, -1], ([0, 0, 2, 2, 2], [0, 2, 3, 1, 0])), shape=(3, 4))
    for layout in ("coo", "csr", "csc"):
        sparse.save_npz(tmp_path / layout, matrix.asformat(layout))
    np.savez(tmp_path / "top", labels=EXPECTED, scores=[[0.5, 0.25, np.nan], [0, 0, 0], [0, 0, -1]])
    dense = np.full((3, 4), -np.inf)
    dense[matrix.row, matrix.col] = matrix.data
    np.save(tmp_path / "dense", dense)
    assert [ranked(path) for path in tmp_path.iterdir()] == [EXPECTED] * 5


def test_names_match_whatever_their_outer_spaces_and_the_encoding_of_their_accents(file):
    file.write_text(json.dumps({"labels": ["cafe\u0301", " tea "]}))
    assert ranked(file, xbench.LabelSpace(2, names=["tea", "caf\u00e9"]), 1) == [[1, 0, -1]]


def test_scores_closer_than_float32_keep_their_order(file):
    file.write_text("0:0.9999999991 1:0.9999999992\n")
    assert ranked(file, rows=1) == [[1, 0, -1]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "0 rows, not 3"),
        ("0:1\n1:1\n", "2 rows, not 3"),
        ("0:1\n1:1\n2:1\n3:1\n", "4 rows, not 3"),
        ("4 3\n0:1\n1:1\n2:1\n", "header says 4 rows and 3 labels"),
        ("0:1\n4:1\n2:1\n", "line 2: '4' is not a label id from 0 to 3"),
        ("NA:1\n#go:1\nstranger:1\n", "line 3: 'stranger' is not the name"),
        ("0:1\n1:1 1:2\n2:1\n", "row 1, counting from 0, repeats label 1"),
        ("0:1\n1:nan\n2:1\n", "row 1, counting from 0, scores label 1 NaN"),
        ("0:0,5 1:0,25\n1:1\n2:1\n", "line 1"),
        ("0,1,2\n1\n2\n", "line 1: '0,1,2' is not label:score"),
        ('{"0": 1}\n{"0": 1, "0": 2}\n{}', "line 2 is not valid JSON .a key is repeated"),
        ('{"0": 1}\n{"0": \n{}', "line 2 is not valid JSON"),
        ('{"labels": [0, 1], "scores": [1]}\n{}\n{}', "line 1: each label needs one number"),
        ('{"labels": [0], "row": 2}\n{}\n{}', "row 2 stands where row 0 belongs"),
        ('{"labels": [0.5]}\n{}\n{}', "whole number or a name"),
        ('{"guesses": [0]}\n{}\n{}', "not a row of predictions"),
        ("<!DOCTYPE html><html>", "HTML page"),
    ],
)
def test_a_bad_text_is_refused_with_its_cause(file, text, cause):
    file.write_text(text)
    with pytest.raises(xbench.InputError, match=cause):
        ranked(file)


def test_bad_arrays_are_refused_and_nothing_is_unpickled(tmp_path):
    sparse.save_npz(tmp_path / "transpose", sparse.csr_array((4, 3)))
    sparse.save_npz(tmp_path / "repeats", sparse.coo_array(([1, 2], ([0, 0], [1, 1])), shape=(3, 4)))
    np.savez(tmp_path / "outside", labels=[[0], [4], [1]], scores=np.ones((3, 1)))
    np.save(tmp_path / "allow_pickle", np.full((3, 4), None))
    (tmp_path / "never loaded").write_bytes(pickle.dumps([1]))
    for path in tmp_path.iterdir():
        with pytest.raises(xbench.InputError) as refusal:
            ranked(path)
        assert path.stem in str(refusal.value).replace(str(path), "")


def test_labels_that_could_be_ids_or_names_are_asked_about(file):
    space = xbench.LabelSpace(3, names=["1", "2", "3"])
    file.write_text("1:0.9 2:0.1\n")
    with pytest.raises(xbench.InputError, match="--labels-are"):
        ranked(file, space, 1)
    assert (ranked(file, space, 1, "ids"), ranked(file, space, 1, "names")) == ([[1, 2, -1]], [[0, 1, -1]])


@pytest.fixture
def hand_worked(tmp_path):
    """Two test rows. Label 7 is filtered from the first; the second reveals labels 1 and 3 at level 40."""
    truth, excluded = np.zeros((2, 2, 10))
    truth[0, 3] = truth[1, [1, 3, 4, 7, 9]] = excluded[0, 7] = 1
    dataset = xbench.Dataset.from_arrays(np.eye(3), np.eye(3, 10), np.eye(2, 3), truth, excluded=excluded)
    write_dataset(dataset, tmp_path / "data", "repository")
    (tmp_path / "mine.txt").write_text("7:3 3:2 5:1\n3:4 1:3 0:2\n")
    return "evaluate", "mine.txt", "-d", "data", "--metrics", "P", "-k", "1,2"


def test_revealed_and_excluded_labels_leave_the_ranking(cli, hand_worked, tmp_path):
    status, out, err = cli(*hand_worked, "--json")
    assert (status, json.loads(out)[0]["metrics"]) == (0, {"P@1": 1, "P@2": 0.75}) and "warning" not in err
    status, out, err = cli(*hand_worked, "--json", "--reveal", "40")
    assert (status, json.loads(out)[0]["metrics"]) == (0, {"P@1": 0.5, "P@2": 0.25})
    assert "1 of 2 rows have fewer than 2 labels (1 because" in err and "predict 4 labels" in err
    assert "75.00" in cli(*hand_worked)[1] and not (tmp_path / "xbench-results").exists()


def test_added_predictions_appear_in_the_report_and_replace_only_their_own(cli, hand_worked, tmp_path):
    assert cli(*hand_worked, "--name", "their tool")[0] == 0
    (tmp_path / "mine.txt").write_text("0:1\n0:1\n")
    assert cli(*hand_worked, "--name", "their tool", "--transductive")[0] == 0
    (result,) = ResultsFolder("xbench-results").results()
    assert (result.variant, result.metrics["P@1"], result.transductive, result.filtered) == (
        "their tool",
        0,
        True,
        True,
    )
    assert "their tool" in cli("report")[1]


def test_a_runs_own_ranking_scores_the_same_and_its_name_is_not_taken(cli, tmp_path):
    write_dataset(easy_dataset(), tmp_path / "data", "repository")
    (run,) = json.loads(cli("run", "-d", "data", "-l", "popularity", "--reveal", "40", "--json")[1])
    arguments = "evaluate", f"xbench-results/rankings/{run['key']}.npz", "-d", "data", "--reveal", "40"
    assert json.loads(cli(*arguments, "--json")[1])[0]["metrics"] == run["metrics"]
    status, _, err = cli(*arguments, "--name", "popularity")
    assert status == 2 and "another --name" in err
