"""Keeping an encoder's vectors on disk, with the time that they took, so that a learner pays it on every use."""

import contextlib
import hashlib
import json
import platform
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from time import perf_counter, process_time
from typing import Any
from zipfile import BadZipFile

import numpy as np

import xbench
from xbench_plugins.kernels.arrays import Floats


def cached(settings: Any, texts: Sequence[str], encode: Callable[[], Floats]) -> Floats:
    """Return `encode()`, from the cache if this machine has run it before.

    Args:
        settings: All that decides the vectors or their cost, other than the texts. It must be valid as JSON.
        texts: The texts.
        encode: Computes their vectors.
    """
    key = hashlib.sha256(json.dumps([platform.node(), settings, list(texts)]).encode()).hexdigest()
    file = xbench.cache_folder() / "vectors" / f"{key}.npz"
    with contextlib.suppress(OSError, EOFError, ValueError, BadZipFile), file.open("rb") as stream:
        stored = np.load(stream)
        vectors = stored["vectors"]
        xbench.add_cached_time(*stored["seconds"].tolist())
        return vectors
    wall, cpu = perf_counter(), process_time()
    vectors = encode()
    with contextlib.suppress(OSError):  # a full or read-only cache only costs time
        _store(file, vectors, [perf_counter() - wall, process_time() - cpu])
    return vectors


def _store(file: Path, vectors: Floats, seconds: list[float]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(f"{uuid.uuid4().hex}.partial.npz")
    try:
        np.savez(partial, vectors=vectors, seconds=seconds)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
