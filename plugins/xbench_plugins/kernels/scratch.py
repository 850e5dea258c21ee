"""Working memory that outlives a call, so that ranking one row does not clear an array as large as the model."""

import threading

import numpy as np

from xbench_plugins.kernels.arrays import Floats, Ids

_local = threading.local()


def zeroed_ids(size: int) -> Ids:
    """The calling thread's buffer of zeros. A kernel that takes it must leave it all zeros again."""
    if len(getattr(_local, "buffer", ())) <= size:
        _local.buffer = np.zeros(size + 1, np.int32)
    return _local.buffer[:size]


def zeroed_floats(size: int) -> Floats:
    """The same memory as `zeroed_ids`, so a kernel can take only one of the two."""
    return zeroed_ids(size).view(np.float32)
