"""From a catalogue name to a checked data set: the user's own copy, an earlier download, or each mirror in turn."""

import logging
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from xbench.data.catalogue.entries import Entry, Mirror, entry
from xbench.dataset import DEFAULT_A, DEFAULT_B, Dataset
from xbench.errors import InputError
from xbench.storage.atomic import atomic_folder, cache_folder, replace_folder
from xbench.storage.streams import open_data

Reader = Callable[[Path], Dataset]

MAX_DOWNLOAD_BYTES = 64 * 2**30
_TIMEOUT_SECONDS = (10, 60)  # to connect, and between two chunks

logger = logging.getLogger(__name__)


def download_folder(name: str) -> Path:
    """Where a data set's files are kept, whether xbench or a person downloads them."""
    return cache_folder() / "downloads" / entry(name).name


def load(name: str, read: Reader, local: Path | None = None) -> Dataset:
    """Load a data set of the catalogue, downloading it on first use.

    Args:
        name: Its name in the catalogue.
        read: Reads a file or a folder with the user's options.
        local: The user's own copy, if there is one. Nothing is downloaded then.

    Raises:
        InputError: If no mirror works, or the files are not this data set.
    """
    wanted = entry(name)
    if local is None:
        return replace(_with_entry_settings(_downloaded(wanted, read), wanted), catalogue_entry=wanted.name)
    dataset = read(local)
    if mismatch := wanted.shape_mismatch(_shape(dataset)):
        logger.warning(
            "%s is not the catalogue's %s (it has %s), so the catalogue's A and B and published figures do not apply",
            *(local, wanted.title, mismatch),
        )
        return replace(dataset, name=wanted.name)
    return _with_entry_settings(dataset, wanted)


def _with_entry_settings(dataset: Dataset, wanted: Entry) -> Dataset:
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
    with FileLock(_sibling(folder, "lock")):
        if not _contents(folder):
            return _from_mirrors(wanted, read, folder)
        try:
            return _read_checked(folder, wanted, read)
        except InputError as error:
            raise InputError(f"{error} (to download {wanted.name} again, delete {folder})") from error


def _from_mirrors(wanted: Entry, read: Reader, folder: Path) -> Dataset:
    rejected = _sibling(folder, "rejected")
    for mirror in [] if wanted.manual else wanted.mirrors:
        try:
            _download(mirror, folder)
            dataset = _read_checked(folder, wanted, read)
        except InputError as error:
            where = ""
            if _contents(folder):
                # The download may have taken hours, and the mistake may be in the options or in the catalogue.
                replace_folder(folder, rejected)
                where = f" (its files are kept in {rejected})"
            logger.warning("the copy of %s from %s failed: %s%s", wanted.title, mirror.offered_by, error, where)
        else:
            shutil.rmtree(rejected, ignore_errors=True)
            logger.info("%s is by %s. It is kept in %s", wanted.title, wanted.credit, folder)
            return dataset
    raise InputError(_instructions(wanted, folder))


def _download(mirror: Mirror, folder: Path) -> None:
    """The folder appears only when every file is complete and checked."""
    import gdown
    import pooch

    def transfer(url: str, path: str, _: object) -> None:
        # gdown takes any address, and answers Google Drive's confirmation page.
        gdown.download(url, path, use_cookies=False, timeout=_TIMEOUT_SECONDS, retries=1, progress=_check_size)

    pooch.get_logger().setLevel(logging.WARNING)
    with atomic_folder(folder) as staged:
        for name, url in mirror.files.items():
            checksum = f"md5:{mirror.md5[name]}" if name in mirror.md5 else None
            try:
                pooch.retrieve(url, checksum, name, staged, downloader=transfer)
                open_data(staged / name).close()  # refuses a web page, such as one that asks to sign in
            except (OSError, ValueError, gdown.exceptions.DownloadError) as error:
                # The libraries' later sentences are about temporary files, which are about to be deleted.
                cause = " ".join(str(error).split()).partition(". ")[0]
                raise InputError(cause.replace(str(staged / name), name)) from error


def _check_size(received: int, total: int | None) -> None:
    if max(received, total or 0) > MAX_DOWNLOAD_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_DOWNLOAD_BYTES // 2**30} GiB for a download")


def _read_checked(folder: Path, wanted: Entry, read: Reader) -> Dataset:
    contents = _contents(folder)
    dataset = read(contents[0] if len(contents) == 1 else folder)
    if mismatch := wanted.shape_mismatch(_shape(dataset)):
        raise InputError(f"the files are not {wanted.title}: they have {mismatch}")
    return dataset


def _instructions(wanted: Entry, folder: Path) -> str:
    addresses = " or ".join(" and ".join(mirror.files.values()) for mirror in wanted.mirrors)
    if wanted.manual:
        return f"{wanted.title} shares an archive with other data; download {addresses}, and put its files in {folder}"
    return f"no mirror gave {wanted.title}; download {addresses} in a browser, and put what you get in {folder}"


def _contents(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if not path.name.startswith(".")]


def _sibling(folder: Path, suffix: str) -> Path:
    return folder.with_name(f"{folder.name}.{suffix}")


def _shape(dataset: Dataset) -> dict[str, int]:
    rows, features = dataset.train.features.shape
    return {
        "train_rows": rows,
        "test_rows": len(dataset.test),
        "features": features,
        "labels": dataset.label_space.size,
    }
