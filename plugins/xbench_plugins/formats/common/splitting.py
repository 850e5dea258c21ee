"""Cutting a single file into training and test rows. The rules depend on no library, so a split never changes."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import xbench

log = logging.getLogger(__name__)

OPTIONS = ("train_file", "test_file", "split", "test_fraction", "split_seed")
DEFAULT_FRACTION = 0.2
Mask = NDArray[np.bool_]


def rule(options: xbench.ReadOptions) -> tuple[str, str]:
    """Parse `--split` into its kind, and its column or fold."""
    kind, _, argument = (options.split or "random").partition(":")
    return kind, argument.strip()


def random_keys(names: Iterable[object], options: xbench.ReadOptions) -> NDArray[np.int64]:
    """A key for each name that depends on the seed and on that name alone, so that adding rows moves few others."""
    seed = options.split_seed or 0
    digests = (hashlib.blake2b(f"{seed}:{name}".encode(errors="replace"), digest_size=8).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<i8")


def hold_out(keys: NDArray[np.int64], options: xbench.ReadOptions, path: Path, how: str) -> Mask:
    """The test rows: those with the largest keys, as near their share as can be with equal keys kept together."""
    values, counts = np.unique(keys, return_counts=True)
    if len(values) < 2:
        found = f"{len(keys)} rows, which cannot be split {how}" if len(keys) else "no rows"
        raise xbench.InputError(f"{path} has {found}; add rows, or give the test rows with --test-file")
    at_or_after = len(keys) - np.cumsum(counts)[:-1]
    cut = np.abs(at_or_after - (options.test_fraction or DEFAULT_FRACTION) * len(keys)).argmin()
    is_test = keys > values[cut]
    log.info("%s: %s of %s rows are held out for testing, %s", path, f"{is_test.sum():,}", f"{len(keys):,}", how)
    return is_test


def train_test_rows(parts: Sequence[xbench.Rows], options: xbench.ReadOptions, path: Path) -> Sequence[xbench.Rows]:
    """The training and the test rows of a layout that has no named columns to split by."""
    if rule(options)[0] != "random":
        needs = "the Repository's split files" if rule(options)[0] == "fold" else "a table with that column"
        raise xbench.InputError(f"{path} cannot be split by {options.split}, which needs {needs}; leave out --split")
    if len(parts) == 2:
        warn_if_asked_to_split(options, path)
        return parts
    is_test = hold_out(random_keys(range(len(parts[0])), options), options, path, "at random")
    return parts[0].take(np.flatnonzero(~is_test)), parts[0].take(np.flatnonzero(is_test))


def warn_if_asked_to_split(options: xbench.ReadOptions, path: Path) -> None:
    if options.split == "random" or options.test_fraction is not None or options.split_seed is not None:
        log.warning("%s comes with its own test rows, and is not split again", path)
