"""A, the dual variables: each row's active labels, in one pool."""

from typing import NamedTuple

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Floats, Ids, Offsets


class Duals(NamedTuple):
    """Row i has `sizes[i]` active labels from `starts[i]`, its positives first. A visit writes it anew at the end."""

    starts: Offsets
    sizes: Ids
    positives: Ids
    labels: Ids
    values: Floats
    """The size of each dual. Those of the negatives enter V with a minus sign."""
    end: Offsets


def new_duals(labels: Csr) -> Duals:
    sizes = np.diff(labels.starts).astype(np.int32)
    zeros = np.zeros(len(labels.ids), np.float32)
    return Duals(labels.starts[:-1].copy(), sizes, sizes.copy(), labels.ids.copy(), zeros, labels.starts[-1:].copy())


def packed(duals: Duals, spare: int) -> Duals:
    """The same duals with no gaps between the rows, and space for `spare` more."""
    ends = np.cumsum(duals.sizes, dtype=np.int64)
    starts = ends - duals.sizes
    live = np.repeat(duals.starts - starts, duals.sizes) + np.arange(duals.sizes.sum())
    labels, values = np.pad(duals.labels[live], (0, spare)), np.pad(duals.values[live], (0, spare))
    return duals._replace(starts=starts, labels=labels, values=values, end=np.array([len(live)]))
