"""PECOS's layout: X.trn.npz, Y.trn.npz, X.tst.npz and Y.tst.npz."""

import re
from collections.abc import Sequence
from pathlib import Path

import xbench
from xbench_plugins.formats.common import splitting
from xbench_plugins.formats.common.file_names import FolderFormat, RowFiles, files_in, find, matching, require, suffix
from xbench_plugins.formats.common.label_matrix import no_columns, unlabelled
from xbench_plugins.formats.common.matrix_files import read_matrix
from xbench_plugins.formats.common.text import listed
from xbench_plugins.formats.sidecars import assemble


class Npz(FolderFormat):
    """PECOS's matrices, as SciPy or NumPy saves them. The features may lie in a subfolder."""

    understands = (*assemble.OPTIONS, "split", "train_file", "test_file")

    def detect(self, path: Path) -> bool:
        return bool(matching(path, _pattern("y", "trn"))) if path.is_dir() else suffix(path) in (".npz", ".npy")

    def files(self, path: Path, options: xbench.ReadOptions) -> Sequence[Path]:
        return files_in(path) + [file for folder in _subfolders(path) for file in matching(folder, r".*\.np[zy]")]

    def read(self, path: Path, options: xbench.ReadOptions) -> xbench.Dataset:
        labels = [require(path, f"Y.{side}.npz", _pattern("y", side)) for side in ("trn", "tst")]
        features = _feature_files(path, options)
        sides = [_rows(*pair) for pair in zip(features, labels, strict=True)]
        validation_features = find(features[0].parent, _pattern("x", "val")) if features[0] else None
        others = [file for file in (*features, validation_features) if file]
        files = RowFiles(path, labels, find(path, _pattern("y", "val")), others)
        validation = splitting.read_validation(files, options, lambda file: _rows(validation_features, file), sides[0])
        return assemble.assemble(files, options, splitting.train_test_rows(sides, options, path), None, validation)

    def read_rows(self, path: Path, options: xbench.ReadOptions, label_space: xbench.LabelSpace) -> xbench.Rows:
        return unlabelled(read_matrix(path, "features"), label_space)


def _pattern(matrix: str, side: str) -> str:
    names = {"trn": "trn|train", "tst": "tst|test", "val": "val|valid|dev"}[side]
    return rf"({matrix}[._](\w+\.)?({names})(\.\w+)?|({names})_{'x_y' if matrix == 'y' else 'x_xf'})\.np[zy]"


def _subfolders(path: Path) -> list[Path]:
    return [each for each in sorted(path.iterdir()) if each.is_dir() and each.name[0] != "."] if path.is_dir() else []


def _feature_files(path: Path, options: xbench.ReadOptions) -> Sequence[Path | None]:
    pattern = _pattern("x", "trn")
    inside = (file for folder in _subfolders(path) for file in matching(folder, pattern))
    found = [options.train_file] if options.train_file else matching(path, pattern) or list(inside)
    if len(found) > 1:
        names = listed(str(file.relative_to(path)) for file in found)
        raise xbench.InputError(f"{path} has several sets of features, {names}; choose one with --train-file")
    if not found:
        return None, None
    test_name = re.sub("trn|train", lambda side: "tst" if side[0] == "trn" else "test", found[0].name)
    test = options.test_file or find(found[0].parent, re.escape(test_name.lower()))
    return found[0], test or require(found[0].parent, "X.tst.npz", _pattern("x", "tst"))


def _rows(feature_file: Path | None, label_file: Path) -> xbench.Rows:
    labels = read_matrix(label_file, "labels")
    features = read_matrix(feature_file, "features") if feature_file else no_columns(labels.shape[0])
    try:
        return xbench.Rows(features, labels)
    except xbench.InputError as error:
        raise xbench.InputError(f"{feature_file or label_file.parent} and {label_file.name}: {error}") from error
