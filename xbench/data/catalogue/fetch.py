"""From a catalogue name to a checked data set: a folder of the user's, an earlier download, or each mirror in turn."""

import logging
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from xbench.data.catalogue.entries import Entry, Mirror, entry
from xbench.dataset import DEFAULT_A, DEFAULT_B, Dataset
from xbench.errors import InputError
from xbench.storage.atomic import cache_folder

Reader = Callable[[Path], Dataset]

logger = logging.getLogger(__name__)


def download_folder(name: str) -> Path:
    """Where a data set's files are kept, whether xbench or a person downloads them."""
    return cache_folder() / "downloads" / entry(name).name


def load(name: str, read: Reader, local: Path | None = None) -> Dataset:
    """The data set, read by `read` from the folder `local` if there is one, and otherwise from a download."""
    wanted = entry(name)
    if local is None:
        return replace(_as_listed(_downloaded(wanted, read), wanted), catalogue_entry=wanted.name)
    dataset = read(local)
    if misfit := wanted.misfit(_shape(dataset)):
        logger.warning(
            "%s is not the catalogue's %s (it has %s), so the catalogue's A and B and published figures do not apply",
            *(local, wanted.title, misfit),
        )
        return replace(dataset, name=wanted.name)
    return _as_listed(dataset, wanted)


def _as_listed(dataset: Dataset, wanted: Entry) -> Dataset:
    if wanted.needs_filter and dataset.excluded is None:
        logger.warning(
            "%s has no filter file, so its figures cannot be compared with published ones; "
            "put filter_labels_test.txt beside its test file",
            wanted.title,
        )
    # A value other than the default is the user's, from a dataset.toml.
    a = wanted.propensity_a if dataset.propensity_a == DEFAULT_A else dataset.propensity_a
    b = wanted.propensity_b if dataset.propensity_b == DEFAULT_B else dataset.propensity_b
    return replace(dataset, name=wanted.name, propensity_a=a, propensity_b=b)


def _downloaded(wanted: Entry, read: Reader) -> Dataset:
    folder = download_folder(wanted.name)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(_beside(folder, "lock")):
        if not _contents(folder):
            return _from_mirrors(wanted, read, folder)
        try:
            return _read_checked(folder, wanted, read)
        except InputError as error:
            raise InputError(f"{error} (to download {wanted.name} again, delete {folder})") from error


def _from_mirrors(wanted: Entry, read: Reader, folder: Path) -> Dataset:
    rejected = _beside(folder, "rejected")
    for mirror in [] if wanted.manual else wanted.mirrors:
        try:
            _download(mirror, folder)
            dataset = _read_checked(folder, wanted, read)
        except InputError as error:
            # A whole download may have taken hours, and the fault may lie in the options or in the catalogue.
            if kept := _contents(folder):
                _move(folder, rejected)
            where = f" (its files are kept in {rejected})" if kept else ""
            logger.warning("the copy of %s from %s failed: %s%s", wanted.title, mirror.offered_by, error, where)
        else:
            shutil.rmtree(rejected, ignore_errors=True)
            logger.info("%s is by %s. It is kept in %s", wanted.title, wanted.credit, folder)
            return dataset
    raise InputError(_instructions(wanted, folder))


def _download(mirror: Mirror, folder: Path) -> None:
    """The folder appears only when every file is whole."""
    from xbench.data.catalogue.download import download

    partial = _beside(folder, "partial")
    try:
        shutil.rmtree(partial, ignore_errors=True)
        for name, url in mirror.files.items():
            download(url, partial / name, mirror.md5.get(name))
        _move(partial, folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _read_checked(folder: Path, wanted: Entry, read: Reader) -> Dataset:
    contents = _contents(folder)
    dataset = read(contents[0] if len(contents) == 1 else folder)
    if misfit := wanted.misfit(_shape(dataset)):
        raise InputError(f"the files are not {wanted.title}: they have {misfit}")
    return dataset


def _instructions(wanted: Entry, folder: Path) -> str:
    addresses = " or ".join(" and ".join(mirror.files.values()) for mirror in wanted.mirrors)
    if wanted.manual:
        return f"{wanted.title} shares an archive with other data; download {addresses}, and put its files in {folder}"
    return f"no mirror gave {wanted.title}; download {addresses} in a browser, and put what you get in {folder}"


def _contents(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if not path.name.startswith(".")]


def _beside(folder: Path, suffix: str) -> Path:
    return folder.with_name(f"{folder.name}.{suffix}")


def _move(source: Path, target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    source.rename(target)


def _shape(dataset: Dataset) -> dict[str, int]:
    rows, features = dataset.train.features.shape
    return {
        "train_rows": rows,
        "test_rows": len(dataset.test),
        "features": features,
        "labels": dataset.label_space.size,
    }
