"""The files that lie beside a data set's rows: texts, label names and features, and the filter."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

import xbench
from xbench_plugins.formats.folders import find
from xbench_plugins.formats.numeric.lines import read_with_header
from xbench_plugins.formats.text import read_lines


def assemble(path: Path, options: xbench.ReadOptions, train: xbench.Rows, test: xbench.Rows) -> xbench.Dataset:
    size = train.labels.shape[1]
    space = xbench.LabelSpace(size)
    if file := find(path, r"label_features\.txt"):
        space = replace(space, features=read_with_header(file, "features").features)
    if file := find(path, r"labels\.txt"):
        parts = [line.partition("\t") for line in read_lines(file)]
        texts = [part[2] for part in parts]
        space = replace(space, names=[part[0] for part in parts], texts=texts if any(texts) else None)
    excluded = None
    if file := find(path, r"filter_labels_test\.txt"):
        pairs = read_integers(file)
        excluded = csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=test.labels.shape)
    return xbench.Dataset(path.name, train, test, space, excluded=excluded)


def read_integers(file: Path) -> NDArray[np.int64]:
    return np.array([line.split() for line in read_lines(file)], np.int64)
