"""What the adapters share."""

import copy
import importlib
from collections.abc import Sequence
from dataclasses import field
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import numpy as np
from scipy import sparse

import xbench


def require(module: str) -> ModuleType:
    """The module, or a skip that says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        advice = f'run `pip install {package}`, or `pip install ".[peers]"` in a clone of xbench'
        raise xbench.Unsupported(f"it needs {package} ({error}); {advice}") from error


def as_matrix(matrix: sparse.csr_array) -> sparse.csr_matrix:
    """The older class that the peers test for, as a copy: native code may write to what it is given."""
    return sparse.csr_matrix(matrix, copy=True)


def ranking_of(rows: Sequence[Sequence[tuple[int, float]]], k: int) -> xbench.Ranking:
    """From each row's (label, score) pairs. Ties go to the lower id."""
    labels, scores = np.full((len(rows), k), -1, np.int32), np.full((len(rows), k), -np.inf, np.float32)
    for row, pairs in enumerate(rows):
        pairs = pairs[:k]
        if pairs:
            labels[row, : len(pairs)], scores[row, : len(pairs)] = zip(*pairs, strict=True)
    order = np.lexsort((labels, -scores))
    return xbench.Ranking(np.take_along_axis(labels, order, 1), np.take_along_axis(scores, order, 1))


class ForeignModel(xbench.Learner):
    """A learner whose `model_` is another package's object, which has a way of its own to be saved."""

    model_: Any = field(init=False, repr=False)

    def write_model(self, path: Path) -> None:
        raise NotImplementedError

    def read_model(self, path: Path) -> Any:
        raise NotImplementedError

    def save(self, folder: str | Path) -> None:
        rest = copy.copy(self)
        del rest.model_
        xbench.Learner.save(rest, folder)
        self.write_model(Path(folder, "model"))

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        learner = super().load(folder)
        try:
            learner.model_ = learner.read_model(Path(folder, "model"))
        except xbench.InputError:
            raise
        except xbench.Unsupported as reason:
            raise xbench.InputError(f"the model in {folder} cannot be loaded: {reason}") from reason
        except Exception as error:
            raise xbench.InputError(f"the model in {folder} is damaged ({error!r}); save it again") from error
        return learner
