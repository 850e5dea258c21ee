"""A short cut for the tables that end a run on a large test set.

The values are already recorded, and most gaps between them are far beyond chance. The first rows tell the spread well
enough to see that, and only a level with a closer call is measured on all its rows.
"""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xbench.ranking import Ranking
from xbench.report.analysis.rescoring import Measurer, Scores
from xbench.results.record import Result
from xbench.results.stored_dataset import StoredDataset

ROWS = 20_000
# Six standard errors, so that the answer stands even if the first rows vary much less than the rest.
_BEYOND_DOUBT = 1e-9
# Two rankings that differ in very few rows may agree in all the first ones, and so seem to have no variance.
_SMALLEST_GAP = 1e-3


def suits(results: Sequence[Result], keys: Sequence[str]) -> bool:
    is_recorded = all(result.metrics.keys() >= set(keys) for result in results if result.status == "ok")
    return is_recorded and results[0].shape["test_rows"] > 2 * ROWS


def settles(gap: float, p_value: float) -> bool:
    return gap > _SMALLEST_GAP and p_value < _BEYOND_DOUBT


class Glance(Measurer):
    """Gives the recorded values, with terms from the first rows."""

    def _score(self, result: Result) -> Scores:
        share = ROWS / result.shape["test_rows"]
        return {
            key: (result.metrics[key], terms and terms.as_sample(result.metrics[key], share))
            for key, (_, terms) in super()._score(result).items()
        }

    def _dataset(self, result: Result) -> StoredDataset:
        whole = super()._dataset(result)
        known = None if whole.known is None else whole.known[:ROWS]
        return replace(whole, test_labels=whole.test_labels[:ROWS], known=known)

    def _ranking(self, result: Result) -> Ranking:
        try:
            with zipfile.ZipFile(self.folder.ranking_path(result.key)) as archive:
                return Ranking(_first_rows(archive, "labels"), _first_rows(archive, "scores"))
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            whole = super()._ranking(result)  # which names the damage, if that is the cause
            return Ranking(whole.labels[:ROWS], whole.scores[:ROWS])


def _first_rows(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(f"{name}.npy") as file:
        np.lib.format.read_magic(file)
        (_, depth), is_by_column, dtype = np.lib.format.read_array_header_1_0(file)
        if is_by_column:
            raise ValueError("the first rows are not stored first")
        return np.frombuffer(file.read(ROWS * depth * dtype.itemsize), dtype).reshape(ROWS, depth)
