"""Predictions as other tools print them."""

import json

import numpy as np
import pytest

import xbench
from xbench.external.read import read_scores

SPACE = xbench.LabelSpace(4, names=["side", "spicy", "sweet", "vegan"])
ROWS = [[("vegan", 0.75), ("side", 0.25)], [("sweet", 0.5), ("spicy", 0.125)]]
EXPECTED = [[3, 0], [2, 1]]


def long_format(line, header="", first_row=0):
    triples = [(row, label, score) for row, pairs in enumerate(ROWS, first_row) for label, score in pairs]
    return header + "".join(line.format(*triple) for triple in reversed(triples))


TEXTS = {
    "fastText predict-prob": "".join(" ".join(f"__label__{a} {b}" for a, b in row) + "\n" for row in ROWS),
    "fastText predict": "".join(" ".join(f"__label__{label}" for label, _ in row) + "\n" for row in ROWS),
    "PECOS": "".join(json.dumps({"schema": ["output_item", "score"], "data": row}) + "\n" for row in ROWS),
    "Transformers": json.dumps([[{"label": label, "score": score} for label, score in row] for row in ROWS]),
    "TREC": long_format("{} Q0 {} 1 {} run\n"),
    "TREC from 1": long_format("{}\tQ0\t{}\t1\t{}\trun\n", first_row=1),
    "CSV": long_format("{},{},{}\n", "row,label,score\n"),
    "CSV in another order": long_format('{2};"{1}";{0}\r\n', "\ufeffScore;Label;Row\r\n"),
    "CSV from a spreadsheet": long_format("{};{};{}\n", "row;label;score\n").replace(".", ",") + ";;\n",
    "CSV with no header": long_format("{},{},{}\n"),
}


def ranked(path):
    return xbench.Ranking.from_scores(read_scores(path, 2, SPACE), 2).labels.tolist()


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_each_tools_text_gives_the_same_ranking(tmp_path, text):
    (tmp_path / "scores").write_bytes(text.encode())
    assert ranked(tmp_path / "scores") == EXPECTED


@pytest.mark.parametrize("array", [EXPECTED, [[label for label, _ in row] for row in ROWS]], ids=["ids", "names"])
def test_an_array_of_the_best_labels_is_a_ranking(tmp_path, array):
    np.save(tmp_path / "top.npy", array)
    assert ranked(tmp_path / "top.npy") == EXPECTED


def test_a_full_ranking_of_ids_is_not_taken_for_scores(tmp_path):
    np.save(tmp_path / "top.npy", [[3, 0, 1, 2], [2, 1, 0, 3]])
    with pytest.raises(xbench.InputError, match="--labels-are ids"):
        ranked(tmp_path / "top.npy")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("row,label,score\n", "a header but no predictions"),
        ("row,label,score\n1,side,0.5\n", "may count from 0 or 1"),
        ("row,label,score\n0,side,0.5\n7,side,0.5\n", "line 3: '7' is not a row"),
        ("row,label,score\n0,side,high\n", "line 2: 'high' is not a score"),
        ("0 Q0 side 1 0.5 run\n1 Q0 side 1\n", "line 2 is not a line of a TREC run"),
        ("__label__side 0.5\n__label__side 0.5 __label__vegan\n", "line 2 is not fastText's output"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, text, message):
    (tmp_path / "scores").write_text(text)
    with pytest.raises(xbench.InputError, match=message):
        ranked(tmp_path / "scores")
