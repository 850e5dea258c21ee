"""The validation split that tuning uses. It is cut from the training rows, and knows nothing of the test labels."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from xbench.dataset import Dataset
from xbench.errors import InputError
from xbench.protocol import Level, mix

SHARE = 0.2


def validation_dataset(dataset: Dataset) -> Dataset:
    """A data set whose test rows are a fifth of the training rows: the latest, whole groups, or else a fixed draw."""
    held_out = _held_out(dataset)
    if (~held_out).sum() < 3 or not held_out.any():
        raise InputError(f"{dataset.name} has too few training rows, times or groups to tune on; leave out --tune")
    return replace(
        dataset,
        train=dataset.train.take(np.flatnonzero(~held_out)),
        test=dataset.train.take(np.flatnonzero(held_out)),
        excluded=None,
        known=None,
        split_keys=None,
        catalogue_entry=None,
    )


def validation_level(dataset: Dataset, level: Level) -> Level:
    """Training rows have no given labels, so they reveal about as many as test rows have on arrival."""
    if level != "given":
        return level
    assert dataset.known is not None
    known_per_row, labels_per_row = dataset.known.nnz / len(dataset.test), dataset.train.labels.nnz / len(dataset.train)
    return min(99, round(100 * known_per_row / max(labels_per_row, 1)))


def _held_out(dataset: Dataset) -> NDArray[np.bool_]:
    split = dataset.split_keys
    keys = (np.arange(len(dataset.train)) if split is None else np.asarray(split.keys)).astype(np.uint64)
    order = keys if split is not None and split.kind == "time" else mix(keys)
    # Cut where the key changes, so that no group and no moment lies on both sides.
    values, counts = np.unique(order, return_counts=True)
    if len(values) < 2:
        return np.zeros(len(order), bool)
    last_kept = np.abs(np.cumsum(counts)[:-1] - (1 - SHARE) * len(order)).argmin()
    return order > values[last_kept]
