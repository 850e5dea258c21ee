"""Finding a data set's files in a folder by their names."""

import logging
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import xbench
from xbench_plugins.formats.common.text import listed

log = logging.getLogger(__name__)

_COMPRESSED = re.compile(r"\.(gz|gzip|bz2|xz)$", re.IGNORECASE)
_SPLIT_NAMES = {
    "train": "training|train|trn|tr",
    "test": "testing|test|tst|te",
    "valid": "validation|valid|val|dev|heldout",
}
_AS_WORDS = {side: re.compile(rf"(?<![a-z])({words})(?![a-z])") for side, words in _SPLIT_NAMES.items()}
_IN_WORDS = {side: re.compile(side) for side in ("train", "test")}


class RowFiles(NamedTuple):
    """The files that hold a data set's rows."""

    path: Path
    """The file or folder that the user gave."""
    parts: Sequence[Path] = ()
    """The training file and the test file, or else one file that is yet to be split."""
    validation: Path | None = None
    others: Sequence[Path] = ()
    """Any more files that the format reads."""


class FolderFormat(xbench.Format):
    """A layout that depends on one file, or on those of one folder."""

    def files(self, path: Path, options: xbench.ReadOptions) -> Sequence[Path]:
        return files_in(path)


def plain_name(path: Path) -> str:
    """The name in lower case, without a compression suffix."""
    return _COMPRESSED.sub("", path.name).lower()


def suffix(path: Path) -> str:
    return Path(plain_name(path)).suffix


def dataset_name(path: Path) -> str:
    if path.is_dir():
        return path.resolve().name if path.name in ("", "..") else path.name
    return Path(_COMPRESSED.sub("", path.name)).stem


def files_in(path: Path) -> list[Path]:
    """The files of a folder, or the file itself. Hidden files, and Office's locks, are left out."""
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.iterdir()) if file.is_file() and not file.name.startswith((".", "~$"))]
    # Unpacking often leaves `train.txt` beside `train.txt.gz`.
    names = {file.name for file in files}
    return [file for file in files if not (_COMPRESSED.search(file.name) and file.stem in names)]


def matching(folder: Path, pattern: str) -> list[Path]:
    """The files whose plain name matches. For a single file there are none: its neighbours may be unrelated."""
    return [file for file in files_in(folder) if re.fullmatch(pattern, plain_name(file))] if folder.is_dir() else []


def find(folder: Path, *patterns: str) -> Path | None:
    """The file that matches the first of the patterns that any file matches."""
    for pattern in patterns:
        if found := matching(folder, pattern):
            return only(found, "keep one of them in the folder")
    return None


def require(folder: Path, name: str, *patterns: str) -> Path:
    if file := find(folder, re.escape(name.lower()), *patterns):
        return file
    advice = "put it there" if folder.is_dir() else "give the folder that holds all the data set's files"
    raise xbench.InputError(f"{folder} has no {name}, which its layout needs; {advice}")


def only(files: Sequence[Path], advice: str) -> Path:
    if len(files) > 1:
        names = listed(file.name for file in files)
        raise xbench.InputError(f"{files[0].parent} has {names} where one file is expected; {advice}")
    return files[0]


def row_files(path: Path, options: xbench.ReadOptions, fits: Callable[[Path], bool]) -> RowFiles:
    """Choose among a folder's files that `fits` accepts, by their names and the options."""
    train, test, validation = options.train_file, options.test_file, options.validation_file
    if not path.is_dir():
        counterparts = _counterparts(path, files_in(path.parent)) if _split_of(path) == "train" else []
        if test is None and counterparts:
            log.warning("%s is read alone; to use %s too, give the folder", path, counterparts[0].name)
        return RowFiles(path, [train or path, test] if test else [train or path], validation)
    named = [file.resolve() for file in (train, test, validation, options.label_file, options.group_file) if file]
    files = [file for file in files_in(path) if file.resolve() not in named]
    fitting = set(filter(fits, files)) or set(files if options.format else [])
    # A counterpart in another format is damaged, and reading it will say so. Skipping it would change the split.
    for file in filter(None, (*fitting, train, test)):
        fitting.update(_counterparts(file, files))
    by_split = {side: [file for file in sorted(fitting) if _split_of(file) == side] for side in (*_SPLIT_NAMES, None)}
    if train is None:
        candidates = by_split["train"] or by_split[None] or by_split["valid"][:1]
        if not candidates:
            raise xbench.InputError(f"{path} has no file of training rows; add it, or name it with --train-file")
        train = only(candidates, "name the training rows with --train-file, or give the path of one file")
    spare = [file for file in by_split["valid"] if file != train]
    if test is None and (candidates := by_split["test"] or spare):
        test = only(_counterparts(train, candidates) or candidates, "name the test rows with --test-file")
    spare = [file for file in spare if file != test]
    spare = _counterparts(train, spare) or spare
    if validation is None and len(spare) == 1:
        validation = spare[0]
    return RowFiles(path, [train, test] if test else [train], validation)


def _split_of(path: Path) -> str | None:
    return _parse_name(path)[0]


def _parse_name(path: Path) -> tuple[str | None, str]:
    """The split that a name gives, and the rest of it. Whole words come first: `contest_train.txt` is for training."""
    name = plain_name(path)
    if name.endswith(".t"):  # as on LIBSVM's site
        return "test", name.removesuffix(".t")
    for patterns in (_AS_WORDS, _IN_WORDS):
        found = [(match.start(), side) for side, pattern in patterns.items() for match in pattern.finditer(name)]
        if found:
            start, side = max(found)
            return side, name[:start] + patterns[side].sub("", name[start:], 1)
    return None, name


def _counterparts(file: Path, others: Sequence[Path]) -> list[Path]:
    """The files with the same name but for another split, such as `a_test.txt` for `a_train.txt`."""
    side, rest = _parse_name(file)
    return [other for other in others if _split_of(other) not in (side, None) and _parse_name(other)[1] == rest]
