"""What a data set has beside its training and test rows, none of which may change its fingerprint."""

from dataclasses import replace

import numpy as np
import pytest

import xbench
from tests.plugins.formats.helpers import CLEAN, COMBINED, TEST, X_TEST, Y_TEST, load, named, refusal
from xbench.data.export import LAYOUTS, write_dataset

HEADER = "text,labels,team\n"
LINES = [f"note {row} from team{row % 7},{'ab'[row % 2]},Team{row % 7}\n" for row in range(42)]
ONE_FILE = {"a.csv": HEADER + "".join(LINES)}
TWO_FILES = {"train.csv": HEADER + "".join(LINES[:30]), "test.csv": HEADER + "".join(LINES[30:])}


def same_partition(first, second):
    return len(set(first)) == len(set(second)) == len(set(zip(first, second, strict=True)))


def teams(rows):
    return [text.split()[-1] for text in rows.texts]


@pytest.mark.parametrize("files", [ONE_FILE, TWO_FILES], ids=["one file", "two files"])
def test_a_group_column_gives_the_groups_and_changes_nothing_else(tmp_path, files):
    plain, grouped = load(tmp_path, files), load(tmp_path, files, group_column="Team")
    assert plain.test_groups is None and grouped.fingerprint == plain.fingerprint
    assert same_partition(grouped.test_groups, teams(grouped.test))


def test_groups_that_span_a_random_split_are_pointed_out(tmp_path, notes):
    load(tmp_path, ONE_FILE, split="group:team")
    assert "keeps groups apart" not in notes.text
    load(tmp_path, ONE_FILE, group_column="team")
    assert "--split group:team keeps groups apart" in notes.text


@pytest.mark.parametrize("files", [ONE_FILE, TWO_FILES], ids=["one file", "two files"])
def test_a_split_by_group_implies_the_groups_and_the_cache_keeps_them(tmp_path, files):
    first = load(tmp_path, files, split="group:team", test_fraction=0.4)
    (folder,) = tmp_path.glob("*/data")
    again = xbench.load_dataset(folder / "a.csv" if len(files) == 1 else folder, split="group:team", test_fraction=0.4)
    assert same_partition(first.test_groups, teams(first.test)) and len(set(first.test_groups)) > 1
    assert again.test_groups.tolist() == first.test_groups.tolist()


def test_a_row_with_no_group_is_a_group_of_its_own(tmp_path):
    test = HEADER + "note one,a,\nnote two,b,X\nnote three,a,\nnote four,b,x \n"
    assert load(tmp_path, TWO_FILES | {"test.csv": test}, group_column="team").test_groups.tolist() == [0, 1, 2, 1]


def test_a_missing_group_column_is_refused(tmp_path):
    assert "did you mean 'team'?" in refusal(tmp_path, ONE_FILE, group_column="teem")


def test_any_layout_takes_its_groups_from_a_file(tmp_path):
    dataset = load(tmp_path, COMBINED | {"test_groups.txt": "gnome\ngnome\n"})
    assert dataset.test_groups.tolist() == [0, 0] and dataset.fingerprint == CLEAN.fingerprint
    assert "1 lines but there are 2 test rows" in refusal(tmp_path, COMBINED | {"test_groups.txt": "gnome\n"})


def test_validation_rows_are_featurised_as_test_rows_are(tmp_path):
    valid = HEADER + LINES[30] + "unheard words,b;new,Team1\n"
    dataset = load(tmp_path, TWO_FILES | {"valid.csv": valid})
    assert dataset.fingerprint == load(tmp_path, TWO_FILES).fingerprint
    assert named(dataset.validation.labels, dataset) == [{"a"}, {"b"}]
    expected = [dataset.test.features.toarray()[0], np.zeros(dataset.test.features.shape[1])]
    assert np.array_equal(dataset.validation.features.toarray(), expected)
    assert xbench.Task.of(dataset).hold_out().rows.texts == dataset.validation.texts


def test_a_faulty_validation_file_is_an_error_only_if_it_was_named(tmp_path, notes):
    files = COMBINED | {"valid.txt": TEST.replace("2 6 3", "2 7 3")}
    assert load(tmp_path, files).validation is None and "the validation file is not used" in notes.text
    assert "as many features and labels" in refusal(tmp_path, files, validation_file="valid.txt")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_groups_and_validation_rows_are_written_and_read_back(tmp_path, layout):
    dataset = replace(CLEAN, validation=CLEAN.test.take(np.array([1, 0])), test_groups=["x", "x"])
    write_dataset(dataset, tmp_path / "copy", layout)
    copy = xbench.load_dataset(tmp_path / "copy")
    assert copy.fingerprint == CLEAN.fingerprint and copy.test_groups.tolist() == [0, 0]
    assert copy.validation.features.toarray().tolist() == X_TEST[::-1]
    assert copy.validation.labels.toarray().tolist() == Y_TEST[::-1]


def test_the_titles_length_marks_where_the_first_text_column_ends(tmp_path):
    titles = ["Café  closed", " Lift stuck", "", "Lights out"]
    text = "body,title,labels\n" + "".join(f"on floor {row},{title},a\n" for row, title in enumerate(titles))
    rows = load(tmp_path, {"train.csv": text, "test.csv": text}).test
    starts = [text[:length] for text, length in zip(rows.texts, rows.columns["title_length"], strict=True)]
    assert starts == ["Café closed", "Lift stuck", "", "Lights out"]
    assert "title_length" not in load(tmp_path, ONE_FILE).test.columns
