"""Writing small data sets, and looking at what was read."""

import tempfile
from pathlib import Path

import pytest

import xbench

TRAIN = "4 6 3\n0,2 0:0.5 5:1\n1 1:0.001\n1,2 2:2 3:-1.5\n0 4:1\n"
TEST = "2 6 3\n2 1:1\n0,1 3:0.25 4:4\n"
X = [[0.5, 0, 0, 0, 0, 1], [0, 0.001, 0, 0, 0, 0], [0, 0, 2, -1.5, 0, 0], [0, 0, 0, 0, 1, 0]]
Y = [[1, 0, 1], [0, 1, 0], [0, 1, 1], [1, 0, 0]]
X_TEST, Y_TEST = [[0, 1, 0, 0, 0, 0], [0, 0, 0, 0.25, 4, 0]], [[0, 0, 1], [1, 1, 0]]
CLEAN = xbench.Dataset.from_arrays(X, Y, X_TEST, Y_TEST)
COMBINED = {"train.txt": TRAIN, "test.txt": TEST}


def write(parent, files):
    """A new folder with these files, given as text or bytes by name."""
    folder = Path(tempfile.mkdtemp(dir=parent)) / "data"
    folder.mkdir()
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return folder


def load(parent, files, **options):
    """The folder, or its file if it has only one."""
    folder = write(parent, files)
    return xbench.load_dataset(folder / next(iter(files)) if len(files) == 1 else folder, **options)


def refusal(parent, files, **options):
    with pytest.raises(xbench.InputError) as caught:
        load(parent, files, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def named(matrix, dataset):
    return [{dataset.label_space.names[label] for label in row} for row in matrix.tolil().rows]


def labels_by_text(dataset):
    """Whichever side each row fell on."""
    sides = (dataset.train, dataset.test)
    return {text: row for rows in sides for text, row in zip(rows.texts, named(rows.labels, dataset), strict=True)}
