"""Splits an experiment into series (one data set, variant and seed), and each series into fits."""

import hashlib
import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pydantic_core import to_jsonable_python

from xbench.data import load_dataset
from xbench.dataset import Dataset
from xbench.errors import InputError
from xbench.experiment import Data, Experiment, Settings, Variant
from xbench.learner import Learner
from xbench.protocol import Level
from xbench.registry.discovery import learner_name
from xbench.results.record import Result, digest
from xbench.results.stored_dataset import describe
from xbench.runner.code.bundle import Code
from xbench.runner.code.imports import installed_hashes
from xbench.runner.job import Job, Limits
from xbench.runner.validation import validation_dataset
from xbench.specs.parse import settings_of

MAX_RESULTS = 1_000_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class LoadedData:
    """A loaded data set, and how the user named it."""

    data: Data
    dataset: Dataset

    @cached_property
    def identity(self) -> str:
        """A hash of all that a learner or a metric can see. The fingerprint leaves out A, B and the label names."""
        dataset = self.dataset
        names = "\0".join(dataset.label_space.names or []).encode(errors="surrogatepass")
        propensities = float(dataset.propensity_a), float(dataset.propensity_b)
        return digest(dataset.fingerprint, propensities, hashlib.sha256(names).hexdigest())

    @cached_property
    def description(self) -> dict[str, Any]:
        """The fields of a `Result` that come from the data set."""
        return describe(self.dataset) | self.data.origin

    @cached_property
    def validation(self) -> "LoadedData":
        return LoadedData(self.data, validation_dataset(self.dataset))


@dataclass(frozen=True, eq=False)
class Series:
    """One data set, variant and seed, at every level."""

    loaded: LoadedData
    variant: Variant
    seed: int
    levels: tuple[Level, ...]

    def fits(self, tuned: Mapping[str, Any]) -> list["Fit"]:
        """One fit for all the levels that share their parameters, or one a level if the learner is transductive."""
        fits: dict[str, Fit] = {}
        by_settings: dict[str, tuple[Learner, Code]] = {}
        for level in self.levels:
            settings = repr(self.variant.settings_at(self.loaded.data, level))
            if settings not in by_settings:
                learner = self.variant.at(self.loaded.data, level, tuned)
                by_settings[settings] = learner, Code.of(learner)
            learner, code = by_settings[settings]
            key = digest(self.loaded.identity, code.identity, self.seed, level if learner.transductive else None)
            fit = fits.get(key) or Fit(self, learner, code, (), key)
            fits[key] = replace(fit, levels=(*fit.levels, level))
        return list(fits.values())


@dataclass(frozen=True, eq=False)
class Fit:
    """A learner to be fitted once, and the levels that it then ranks."""

    series: Series
    learner: Learner
    code: Code
    levels: tuple[Level, ...]
    key: str

    def blank(self, level: Level) -> Result:
        """A level's result, with only the fields that are known before anything runs."""
        return Result(
            **self.series.loaded.description,
            learner=learner_name(type(self.learner)),
            variant=self.series.variant.name,
            params=as_json(settings_of(self.learner)),
            reveal=level,
            seed=self.series.seed,
            transductive=bool(self.learner.transductive),
            key=digest(self.key, level),
        )

    def job(self, levels: tuple[Level, ...], settings: Settings, threads: int) -> Job:
        return Job(
            name=self.series.variant.name,
            code=self.code,
            transductive=bool(self.learner.transductive),
            levels=levels,
            seed=self.series.seed,
            depth=settings.depth,
            threads=threads,
            limits=Limits(settings.timeout, settings.memory),
            fit_key=self.key,
            keep_model=settings.keep_models,
        )


def as_json(settings: Any) -> Any:
    return to_jsonable_python(settings, fallback=repr, inf_nan_mode="strings")


def plan(experiment: Experiment) -> list[Series]:
    """Load every data set, so that bad input stops the run before anything trains."""
    settings = experiment.settings
    installed_hashes.cache_clear()  # in a notebook, a plugin may have been edited since the last run
    count = len(experiment.datasets) * len(experiment.variants) * len(settings.seeds) * len(settings.levels)
    if count > MAX_RESULTS:
        raise InputError(f"the experiment has {count:,} results, above the limit of {MAX_RESULTS:,}; split it up")
    distinct: dict[tuple[str, float, float], LoadedData] = {}
    for data in experiment.datasets:
        dataset = load_dataset(data.source, **data.options)
        if "given" in settings.levels and dataset.known is None:
            raise InputError(f"{dataset.name} has no given labels to reveal; name their column with --known-column")
        data_id = dataset.fingerprint, dataset.propensity_a, dataset.propensity_b
        first = distinct.setdefault(data_id, LoadedData(data, dataset))
        if first.dataset is not dataset:
            logger.info("%s holds the same data as %s, so it is run once.", dataset.name, first.dataset.name)
    return [
        Series(loaded, variant, seed, tuple(settings.levels))
        for loaded in distinct.values()
        for variant in experiment.variants
        for seed in settings.seeds
    ]
