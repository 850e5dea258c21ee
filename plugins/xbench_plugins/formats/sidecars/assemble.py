"""The files that lie beside a data set's rows: texts, label names and features, and the filter."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

import xbench
from xbench_plugins.formats.common.file_names import dataset_name, find, plain_name, suffix
from xbench_plugins.formats.common.matrix_files import read_matrix
from xbench_plugins.formats.common.raw_records import read_raw
from xbench_plugins.formats.common.text import quoted, read_exact_lines, read_lines
from xbench_plugins.formats.numeric.lines import read_with_header
from xbench_plugins.formats.sidecars import labels as label_files

OPTIONS = ("label_file", "encoding")
_LABEL_FEATURES = (r"(label_features|y_yf|lbl_x_xf)\.txt", r"(label_features|z|z\.all)\.np[zy]")
_FILTER = r"(filter_labels_test|tst_filter_labels)\.txt"
_TEXTS = (r"{short}_x\.txt", r"x\.{short}\.txt", r"{long}_raw_texts\.txt", r"{long}_texts\.txt", r"{short}\.jsonl?")
_SIDES = ({"short": "trn", "long": "train"}, {"short": "tst", "long": "test"})
_UNUSED = r"(filter_labels_train|trn_filter_labels|inv_prop|xf|.*split|.*_map|readme.*)\.txt"


def is_sidecar(file: Path) -> bool:
    texts = [pattern.format(**side) for pattern in _TEXTS for side in _SIDES]
    patterns = (*_LABEL_FEATURES, _FILTER, *texts, *label_files.NAMES, label_files.TEXTS, _UNUSED)
    return any(re.fullmatch(pattern, plain_name(file)) for pattern in patterns)


def assemble(
    path: Path,
    options: xbench.ReadOptions,
    sides: Sequence[xbench.Rows],
    space: xbench.LabelSpace | None = None,
    **fields: Any,
) -> xbench.Dataset:
    """The data set of these training and test rows, joined with whatever its folder holds for them."""
    train, test = _with_texts(path, sides, options.encoding)
    space = space or label_files.numbered_space(path, options, train.labels.shape[1])
    if file := find(path, *_LABEL_FEATURES):
        space = replace(space, features=_label_features(file, space.size, options.encoding))
    if file := find(path, _FILTER):
        fields["excluded"] = _filter(file, *test.labels.shape, options.encoding)
    try:
        return xbench.Dataset(dataset_name(path), train, test, space, **fields)
    except xbench.InputError as error:
        raise xbench.InputError(f"{path}: {error}") from error


def read_integers(file: Path, encoding: str | None, width: int | None = None) -> tuple[NDArray[np.int64], list[int]]:
    """A table of whole numbers, and the line of each of its rows."""
    rows, lines = [], []
    for line, text in enumerate(read_lines(file, encoding), 1):
        if tokens := text.partition("#")[0].replace(",", " ").split():
            width = width or len(tokens)
            rows.append([_integer(token, file, line) for token in tokens])
            lines.append(line)
            if len(tokens) != width:
                raise xbench.InputError(f"{file}, line {line}: {quoted(text)} is not {width} numbers; correct the line")
    return np.array(rows, np.int64).reshape(len(rows), width or 0), lines


def _integer(token: str, file: Path, line: int) -> int:
    try:
        # As a float, since `numpy.savetxt` writes 7 as 7.000000000000000000e+00.
        number = float(token)
        if number.is_integer() and 0 <= number < 2**53:
            return int(number)
    except ValueError:
        pass
    raise xbench.InputError(
        f"{file}, line {line}: {quoted(token)} is not a row's or a label's number; correct the line"
    )


def _with_texts(path: Path, sides: Sequence[xbench.Rows], encoding: str | None) -> Sequence[xbench.Rows]:
    if sides[0].texts is not None:
        return sides
    files = [find(path, *(pattern.format(**side) for pattern in _TEXTS)) for side in _SIDES]
    found = [file for file in files if file]
    if len(found) == 1:
        raise xbench.InputError(
            f"{found[0]} has texts for only the training or the test rows; add the others, or remove it"
        )
    if not found:
        return sides
    return [replace(rows, texts=_texts(file, len(rows), encoding)) for rows, file in zip(sides, found, strict=True)]


def _texts(file: Path, rows: int, encoding: str | None) -> list[str]:
    if suffix(file) == ".txt":
        return read_exact_lines(rows, "rows", file, encoding)
    texts = [record.text for record in read_raw(file, encoding)]
    if len(texts) != rows:
        raise xbench.InputError(f"{file} has {len(texts):,} records but there are {rows:,} rows; give one record each")
    return texts


def _label_features(file: Path, labels: int, encoding: str | None) -> csr_array:
    is_text = suffix(file) == ".txt"
    features = read_with_header(file, encoding, "features").features if is_text else read_matrix(file, "features")
    if features.shape[0] != labels:
        raise xbench.InputError(
            f"{file} has {features.shape[0]:,} rows of label features but there are {labels:,} labels; give one each"
        )
    return features


def _filter(file: Path, rows: int, labels: int, encoding: str | None) -> csr_array:
    pairs, lines = read_integers(file, encoding, 2)
    outside = np.flatnonzero((pairs >= (rows, labels)).any(axis=1))
    if len(outside):
        row, label = pairs[outside[0]]
        raise xbench.InputError(
            f"{file}, line {lines[outside[0]]}: '{row} {label}' lies outside the {rows:,} test rows and {labels:,} "
            "labels; write a row and a label, each counted from 0"
        )
    return csr_array((np.ones(len(pairs), np.float32), (pairs[:, 0], pairs[:, 1])), shape=(rows, labels))
