"""Telling from their names which file of a folder holds what."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import xbench

_COMPRESSED = re.compile(r"\.(gz|gzip|bz2|xz)$", re.IGNORECASE)
_WORDS = {"train": r"train|training|trn|tr", "test": r"test|testing|tst|te"}


def plain_name(path: Path) -> str:
    """The name in lower case, less any suffix of compression."""
    return _COMPRESSED.sub("", path.name).lower()


def files_in(path: Path) -> list[Path]:
    """The files of a folder, or the file itself. Hidden files, and Office's locks, are left out."""
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.iterdir()) if file.is_file() and not file.name.startswith((".", "~$"))]
    # Unpacking often leaves `train.txt` beside `train.txt.gz`.
    names = {file.name for file in files}
    return [file for file in files if not (_COMPRESSED.search(file.name) and file.stem in names)]


def folder_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def find(folder: Path, *patterns: str) -> Path | None:
    """The file whose plain name matches the first of the regular expressions that any file matches."""
    files = files_in(folder)
    for pattern in patterns:
        if found := [file for file in files if re.fullmatch(pattern, plain_name(file))]:
            return only(found, "keep one of them in the folder")
    return None


def only(files: Sequence[Path], mend: str) -> Path:
    if len(files) > 1:
        raise xbench.InputError(f"{files[0].parent} has {listed(files)} where one file is expected; {mend}")
    return files[0]


def listed(files: Sequence[Path]) -> str:
    return ", ".join(file.name for file in files[:6]) + (f" and {len(files) - 6} more" if len(files) > 6 else "")


def side_of(path: Path) -> str | None:
    """Whether the name says "train" or "test". A whole word counts first: `contest_train.txt` is for training."""
    name = plain_name(path)
    if name.endswith(".t"):  # as on LIBSVM's site
        return "test"
    for patterns in ({side: rf"(?<![a-z])({words})(?![a-z])" for side, words in _WORDS.items()}, _IN_WORDS):
        if len(sides := [side for side, pattern in patterns.items() if re.search(pattern, name)]) == 1:
            return sides[0]
    return None


_IN_WORDS = {"train": "train", "test": "test"}


def train_and_test(path: Path, options: xbench.ReadOptions, fits: Callable[[Path], bool]) -> tuple[Path, Path | None]:
    """The files of the training and the test rows, among those that fit a format. A lone file has yet to be split."""
    train, test = options.train_file, options.test_file
    if not path.is_dir() or (train and test):
        return train or path, test
    files = [file for file in files_in(path) if fits(file) and not _is_among(file, train, test, options.label_file)]
    if train is None:
        rest = [file for file in files if side_of(file) != "test"]
        if not (named := [file for file in files if side_of(file) == "train"] or rest or files):
            raise xbench.InputError(f"{path} has no file of training rows; name one with --train-file")
        train = only(named, "name the training rows with --train-file, or give the path of one file")
    if test is None and (named := [file for file in files if side_of(file) == "test" and file != train]):
        test = only(named, "name the test rows with --test-file")
    return train, test


def _is_among(file: Path, *others: Path | None) -> bool:
    return any(other and file.resolve() == other.resolve() for other in others)
