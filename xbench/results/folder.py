"""The results folder. Every file is written whole or not at all, a ranking before the record that names it.

format.json                   the format's name and version
datasets/FINGERPRINT.npz      test labels, exclusions, label counts and names
results/KEY-VARIANT.json      one record
rankings/KEY.npz              its top labels and scores, after removal
"""

import json
import logging
import time
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from xbench.dataset import Dataset
from xbench.errors import InputError
from xbench.metric import Outcome
from xbench.ranking import Ranking
from xbench.results.record import Result, digest
from xbench.results.stored_dataset import StoredDataset
from xbench.storage.atomic import atomic_write, read_versioned, write_json

FORMAT, VERSION = "xbench-results", 1
_DAMAGE = (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile)

logger = logging.getLogger(__name__)


class ResultsFolder:
    """An existing results folder. It holds no absolute path, so it can be moved."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        if not self.path.exists():
            raise InputError(f"there is no results folder {path}; `xbench run` makes one")
        read_versioned(self.path / "format.json", FORMAT, VERSION)
        self._datasets: dict[str, StoredDataset] = {}

    @classmethod
    def create(cls, path: str | Path) -> Self:
        """Open the folder, making it first if need be."""
        header = Path(path) / "format.json"
        try:
            if not header.exists():
                write_json(header, {"format": FORMAT, "version": VERSION})
        except OSError as error:
            raise InputError(f"cannot write results to {path}: {error.strerror}; choose another --out") from error
        return cls(path)

    def results(self) -> list[Result]:
        """The current result for each data set, variant, seed and level: the one that a run last asked for."""
        by_age = sorted(_read_records(self.path.glob("results/*.json")), key=lambda result: result.recorded_at)
        return list({(result.series_id, result.reveal): result for result in by_age}.values())

    def finished(self, key: str, variant: str) -> Result | None:
        """A successful result with this key, under this variant's name or else under any."""
        own = self._record_path(key, variant)
        paths = [own] if own.exists() else self.path.glob(f"results/{key}-*.json")
        found = (result for result in _read_records(paths) if result.status == "ok")
        return next(found, None) if self.ranking_path(key).exists() else None

    def add(self, result: Result, ranking: Ranking | None = None) -> Result:
        """Store the result as the current one. A failure never takes the place of a success with the same key."""
        result = replace(result, recorded_at=time.time())
        if ranking is not None:
            with atomic_write(self.ranking_path(result.key)) as file:
                np.savez(file, labels=ranking.labels, scores=ranking.scores)
        if result.status == "ok" or not self.finished(result.key, result.variant):
            write_json(self._record_path(result.key, result.variant), replace(result, reused=False).to_json())
        return result

    def add_dataset(self, dataset: Dataset) -> None:
        """Keep what scoring needs. Names are not part of a fingerprint, so newer ones replace the stored."""
        new = StoredDataset.of(dataset)
        try:
            old = self.dataset(dataset.fingerprint)
            names, entry = new.label_names or old.label_names, new.catalogue_entry or old.catalogue_entry
            if (names, entry) == (old.label_names, old.catalogue_entry):
                return
            new = replace(new, label_names=names, catalogue_entry=entry)
        except InputError:
            pass
        new.save(self._dataset_path(dataset.fingerprint))
        self._datasets[dataset.fingerprint] = new

    def dataset(self, fingerprint: str) -> StoredDataset:
        if fingerprint not in self._datasets:
            path = self._dataset_path(fingerprint)
            try:
                self._datasets[fingerprint] = StoredDataset.load(path)
            except _DAMAGE as error:
                raise InputError(f"{path} is missing or damaged; run its data set again to restore it") from error
        return self._datasets[fingerprint]

    def ranking(self, result: Result) -> Ranking:
        path = self.ranking_path(result.key)
        try:
            with np.load(path, allow_pickle=False) as arrays:
                return Ranking(arrays["labels"], arrays["scores"])
        except _DAMAGE as error:
            raise InputError(f"{path} is missing or damaged; run {result.variant} again with --force") from error

    def outcome(self, result: Result) -> Outcome:
        """The stored ranking beside its hidden labels, ready for any metric."""
        return self.dataset(result.fingerprint).outcome(result, self.ranking(result))

    def ranking_path(self, key: str) -> Path:
        return self.path / "rankings" / f"{key}.npz"

    def _record_path(self, key: str, variant: str) -> Path:
        return self.path / "results" / f"{key}-{digest(variant)[:8]}.json"

    def _dataset_path(self, fingerprint: str) -> Path:
        return self.path / "datasets" / f"{fingerprint}.npz"


def _read_records(paths: Iterable[Path]) -> Iterable[Result]:
    for path in paths:
        try:
            yield Result.from_json(json.loads(path.read_bytes()))
        except _DAMAGE as error:
            logger.warning("%s is damaged and is left out (%s); run it again to restore it", path, error)
