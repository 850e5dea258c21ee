"""A shortcut for the tables that end a run on a large test set.

The values are already recorded, and most gaps between them are highly significant. The first rows estimate the variance
well enough to show that. Only a level with a closer gap is scored on all its rows.
"""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xbench.ranking import Ranking
from xbench.report.analysis.rescoring import Rescorer, Score
from xbench.report.analysis.sampling import Sampling
from xbench.results.folder import check_ranking
from xbench.results.record import Result
from xbench.results.stored_dataset import StoredDataset

ROWS = 20_000
# Six standard errors, so that the answer holds even if the first rows vary much less than the rest.
_CLEAR_P_VALUE = 1e-9
# Two rankings that differ in very few rows may agree in all the first ones, and so seem to have no variance.
_SMALLEST_GAP = 1e-3


def is_worthwhile(results: Sequence[Result], keys: Sequence[str], sampling: Sampling) -> bool:
    is_recorded = all(result.metrics.keys() >= set(keys) for result in results if result.status == "ok")
    # The first rows say little about the variance between groups or folds.
    are_independent = sampling.unit == "rows" and sampling.folds == 1
    return is_recorded and are_independent and results[0].shape["test_rows"] > 2 * ROWS


def is_clear(gap: float, p_value: float) -> bool:
    return gap > _SMALLEST_GAP and p_value < _CLEAR_P_VALUE


class SampledRescorer(Rescorer):
    """Gives the recorded values, with terms from the first rows."""

    def _score(self, result: Result) -> dict[str, Score]:
        share = ROWS / result.shape["test_rows"]
        return {
            key: Score(result.metrics[key], terms and terms.as_sample(result.metrics[key], share))
            for key, (_, terms) in super()._score(result).items()
        }

    def _dataset(self, result: Result) -> StoredDataset:
        whole = super()._dataset(result)
        known = None if whole.known is None else whole.known[:ROWS]
        return replace(whole, test_labels=whole.test_labels[:ROWS], known=known)

    def _ranking(self, result: Result) -> Ranking:
        try:
            with zipfile.ZipFile(self.folder.ranking_path(result.key)) as archive:
                ranking = Ranking(_first_rows(archive, "labels"), _first_rows(archive, "scores"))
            check_ranking(ranking, ROWS, result.shape["labels"], result.depth)
            return ranking
        except Exception:
            whole = super()._ranking(result)  # raises a clear error if the file is damaged
            return Ranking(whole.labels[:ROWS], whole.scores[:ROWS])


def _first_rows(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(f"{name}.npy") as file:
        np.lib.format.read_magic(file)
        (_, depth), is_by_column, dtype = np.lib.format.read_array_header_1_0(file)
        if is_by_column:
            raise ValueError("the first rows are not stored first")
        return np.frombuffer(file.read(ROWS * depth * dtype.itemsize), dtype).reshape(ROWS, depth)
