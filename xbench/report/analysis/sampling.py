"""The sampling unit of one data set's intervals and tests: its test rows, or their groups."""

import contextlib
from collections.abc import Iterable, Sequence

import numpy as np

from xbench.errors import InputError
from xbench.report.analysis import statistics
from xbench.report.analysis.statistics import Ids
from xbench.report.formatting import counted
from xbench.results.folder import ResultsFolder
from xbench.results.record import Result
from xbench.storage.serialize import Arrays

_FEW_ROWS = 30
_FEW_GROUPS = 50
_FEW_EFFECTIVE_GROUPS = 10


class Sampling:
    """The units of results that share a table, given with their folders.

    Groups are a property of the test rows. So the groups of the newest result that has any apply to all the results.
    """

    def __init__(self, *sides: tuple[ResultsFolder, Sequence[Result]]) -> None:
        stored = sorted(((result, folder) for folder, own in sides for result in own), key=lambda x: x[0].recorded_at)
        self.folds = stored[-1][0].folds or 1
        self._rows = dict(sorted({result.fingerprint: result.shape["test_rows"] for result, _ in stored}.items()))
        self._with_groups = {result.fingerprint: (result, folder) for result, folder in stored if result.groups}
        self._stored_groups: dict[str, Arrays] = {}
        self._blocks: dict[tuple[str, int, int], Ids] = {}

    @property
    def rows(self) -> int:
        return sum(self._rows.values())

    @property
    def unit(self) -> str:
        return "groups" if self._with_groups else "rows"

    def groups(self, fingerprint: str) -> Ids | None:
        """Each test row's group. Raises `InputError` if their file is damaged: rows would give too narrow intervals."""
        return self._stored(fingerprint).get("groups")

    def blocks(self, fingerprint: str, rows: int, most: int = statistics.MAX_BLOCKS) -> Ids:
        """Each test row's block, of at most `most`. The folds share one numbering."""
        key = fingerprint, rows, most
        if key not in self._blocks:
            if self.folds == 1:
                self._blocks[key] = statistics.blocks(rows, self.groups(fingerprint), most)
            else:
                is_in_fold = np.repeat([each == fingerprint for each in self._rows], list(self._rows.values()))
                self._blocks[key] = statistics.blocks(self.rows, self._units(), most)[is_in_fold]
        return self._blocks[key]

    def description(self) -> str:
        """A sentence that names the unit."""
        sizes = self._group_sizes()
        units = f"the {counted(self.rows, 'test row')}, taken as independent"
        if self._with_groups:
            units = f"the {counted(len(sizes), 'group') if len(sizes) else 'groups'} of the {self.rows:,} test rows"
        text = f"Intervals and paired tests resample {units}."
        if self.folds > 1:
            text += f" The {self.folds} folds are pooled, and the variance is doubled as they share training rows."
        return text

    def warnings(self) -> Iterable[str]:
        """Sentences that say when there are too few units."""
        sizes = self._group_sizes()
        if not self._with_groups and self.rows < _FEW_ROWS:
            yield f"With only {counted(self.rows, 'test row')}, there are too few to trust the intervals."
        elif 0 < len(sizes) < _FEW_GROUPS:
            yield (
                f"The test rows form only {counted(len(sizes), 'group')}: too few to trust the intervals, "
                "or to tell learners apart unless they differ greatly."
            )
        elif len(sizes) and statistics.effective_count(sizes) < _FEW_EFFECTIVE_GROUPS:
            yield (
                f"A few large groups hold most test rows, so the {len(sizes):,} groups count as about "
                f"{statistics.effective_count(sizes):.0f} equal ones: too few to trust the intervals."
            )

    def _group_sizes(self) -> Ids:
        """Empty where there are no groups, or they cannot be read."""
        if self._with_groups:
            with contextlib.suppress(InputError):
                return np.unique(self._units(), return_counts=True)[1]
        return np.empty(0, np.int64)

    def _units(self) -> Ids:
        """The unit of each test row, fold after fold. After a split by time, one group can be tested in several."""
        stored = [self._stored(fingerprint) for fingerprint in self._rows]
        if self.folds > 1 and all("column" in arrays for arrays in stored):
            return np.concatenate([arrays["column"] for arrays in stored])
        units, start = [], 0
        for arrays, rows in zip(stored, self._rows.values(), strict=True):
            units.append(start + arrays.get("groups", np.arange(rows)))
            start += rows
        return np.concatenate(units)

    def _stored(self, fingerprint: str) -> Arrays:
        if fingerprint in self._with_groups and fingerprint not in self._stored_groups:
            result, folder = self._with_groups[fingerprint]
            self._stored_groups[fingerprint] = folder.stored_groups(result)
        return self._stored_groups.get(fingerprint, {})
