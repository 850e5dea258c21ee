"""Scores stored rankings again, for their per-row terms and for metrics that the run did not ask for."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean

from xbench.errors import InputError
from xbench.metric import Metric, Outcome
from xbench.ranking import Ranking
from xbench.report.analysis.statistics import Terms
from xbench.results.folder import ResultsFolder
from xbench.results.record import Result
from xbench.results.stored_dataset import StoredDataset
from xbench.scoring import parse_metric

logger = logging.getLogger(__name__)

Scores = dict[str, tuple[float, Terms | None]]


@dataclass(frozen=True, eq=False)
class Measurement:
    """One metric of one variant at one level."""

    by_seed: dict[int, float]
    terms: Terms | None
    """None where the metric has no per-row terms, or a ranking is missing."""

    @property
    def value(self) -> float:
        return fmean(self.by_seed.values())


class Rescorer:
    """Scores results of one data set and level. Those with the same seed share their hidden labels.

    Where a ranking or a metric's plugin is missing, the recorded value is used without terms, unless `strict`.
    """

    def __init__(self, folder: ResultsFolder, keys: Sequence[str], *, strict: bool = False) -> None:
        self.folder, self.keys, self.strict = folder, keys, strict
        parse = parse_metric if strict else _parse_if_installed
        self._metrics = {key: parsed for key in keys if (parsed := parse(key))}
        self._depth = max((k for _, k in self._metrics.values()), default=1)
        self._last_outcome: dict[int, Outcome] = {}

    def measure(self, seeds: Sequence[Result]) -> dict[str, Measurement]:
        """The metrics that are available for all of these successful results, which differ only in their seeds."""
        scored = {result.seed: self._score(result) for result in seeds}
        measurements = {}
        for key in self.keys:
            if all(key in scores for scores in scored.values()):
                terms = [each for scores in scored.values() if (each := scores[key][1])]
                by_seed = {seed: scores[key][0] for seed, scores in scored.items()}
                measurements[key] = Measurement(by_seed, Terms.mean(terms) if len(terms) == len(seeds) else None)
        return measurements

    def _score(self, result: Result) -> Scores:
        scores: Scores = {key: (value, None) for key, value in result.metrics.items()}
        try:
            outcome = self._outcome(result)
        except InputError as error:
            if self.strict:
                raise
            _warn_once(f"{error}. Until then its figures have no intervals or tests")
            return scores
        for key, (metric, k) in self._metrics.items():
            if k > result.depth:
                continue
            per_row = metric.terms(outcome, k)
            if per_row is not None:
                terms = Terms.of(*per_row)
                scores[key] = terms.value, terms
            elif key not in scores:
                scores[key] = float(metric.value(outcome, k)), None
        return scores

    def _outcome(self, result: Result) -> Outcome:
        ranking = self._ranking(result).top(self._depth)
        last = self._last_outcome.get(result.seed)
        if last is None:
            outcome = self._dataset(result).outcome(result, ranking)
        else:
            outcome = Outcome(ranking, last.truth, last.inverse_propensities)
            if "ideal_gains" in vars(last):  # the costliest of its cached properties, and the same for any ranking
                vars(outcome)["ideal_gains"] = last.ideal_gains
        self._last_outcome[result.seed] = outcome
        return outcome

    def _dataset(self, result: Result) -> StoredDataset:
        return self.folder.dataset(result.fingerprint)

    def _ranking(self, result: Result) -> Ranking:
        return self.folder.ranking(result)


def _parse_if_installed(key: str) -> tuple[Metric, int] | None:
    try:
        return parse_metric(key)
    except InputError:
        return None


@cache
def _warn_once(message: str) -> None:
    logger.warning("%s", message)
