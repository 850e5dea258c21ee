"""A leaderboard ranks the results that may share a table, with intervals and tests against the best."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import stdev
from typing import Literal, TypeVar

from xbench.protocol import Level, ascending
from xbench.report.analysis import sampled_rescoring, statistics
from xbench.report.analysis.metric_keys import HEADLINE, families
from xbench.report.analysis.published import Publication, publication_for
from xbench.report.analysis.rescoring import Measurement, Rescorer
from xbench.report.formatting import counted, listed
from xbench.results.folder import ResultsFolder
from xbench.results.record import Result

Mark = Literal["best", "tied", ""]
K = TypeVar("K", bound=Hashable)

_FEW_ROWS = 30


@dataclass(frozen=True)
class Standing:
    """One cell of a table: a metric's mean over seeds, and how it compares with the best in its column."""

    value: float
    by_seed: dict[int, float]
    interval: tuple[float, float] | None
    p_value: float | None
    """Against the best, after Holm's correction."""
    mark: Mark

    @property
    def spread(self) -> float | None:
        """The standard deviation over seeds."""
        return stdev(self.by_seed.values()) if len(self.by_seed) > 1 else None


Standings = dict[str, Standing]
"""By variant, best first."""


class Leaderboard:
    """The results of one data set, as a column of standings for each level and metric.

    Args:
        folder: The folder that holds the rankings.
        title: The data set's name in a report.
        results: Results that may share a table; see `by_dataset`.
        keys: The metrics, such as "P@1".
        quick: On a large test set, estimate the intervals from a sample. The values and marks are the same.
    """

    def __init__(
        self, folder: ResultsFolder, title: str, results: Sequence[Result], keys: Sequence[str], *, quick: bool = False
    ) -> None:
        self.folder, self.title, self.results, self.keys = folder, title, results, list(keys)
        self.levels = ascending(result.reveal for result in results)
        self.by_variant = grouped(sorted(results, key=lambda result: result.seed), lambda result: result.variant)
        self.is_sampled = quick and sampled_rescoring.is_worthwhile(results, keys)
        self.columns: dict[tuple[Level, str], Standings] = {}
        for level in self.levels:
            columns = self._measure(sampled_rescoring.SampledRescorer(folder, keys), level) if self.is_sampled else {}
            if not (columns and all(map(_has_clear_winner, columns.values()))):
                columns = self._measure(Rescorer(folder, keys), level)
            self.columns |= columns

    def _measure(self, rescorer: Rescorer, level: Level) -> dict[tuple[Level, str], Standings]:
        successes = {variant: seeds for variant in self.by_variant if (seeds := self.successes(variant, level))}
        measured = {variant: rescorer.measure(seeds) for variant, seeds in successes.items()}
        return {
            (level, key): _standings({variant: each[key] for variant, each in measured.items() if key in each})
            for key in self.keys
        }

    def successes(self, variant: str, level: Level | None = None) -> list[Result]:
        return [each for each in self.by_variant[variant] if each.status == "ok" and level in (None, each.reveal)]

    def is_transductive(self, variant: str) -> bool:
        return any(result.transductive for result in self.by_variant[variant])

    @cached_property
    def headline(self) -> list[str]:
        """At most two metrics to chart. The last of them orders the learners and gives the verdict."""
        scored = [key for key in self.keys if any(self.columns[level, key] for level in self.levels)] or self.keys
        return [key for key in HEADLINE if key in scored] or scored[:1]

    @cached_property
    def focus(self) -> Level:
        """The level of the verdict and of the breakdowns: the highest at which the most learners have figures."""
        return max(reversed(self.levels), key=lambda level: sum(len(self.columns[level, key]) for key in self.headline))

    @cached_property
    def leaders(self) -> Standings:
        """The column of the verdict."""
        return self.columns[self.focus, self.headline[-1]] if self.headline else {}

    @cached_property
    def variants(self) -> list[str]:
        return [*self.leaders, *sorted(self.by_variant.keys() - self.leaders.keys())]

    @property
    def test_rows(self) -> int:
        return self.results[0].shape["test_rows"]

    @cached_property
    def caveats(self) -> list[str]:
        """Sentences that every format prints beside the verdict."""
        has_intervals = any(each.interval for column in self.columns.values() for each in column.values())
        if has_intervals and self.test_rows < _FEW_ROWS:
            return [f"With only {counted(self.test_rows, 'test row')}, the intervals are too narrow to trust."]
        return []

    @cached_property
    def method(self) -> str:
        """How the intervals and tests were made."""
        text = f"Intervals and paired tests resample the {counted(self.test_rows, 'test row')}."
        untested = [key for (_, key), column in self.columns.items() if not all(s.interval for s in column.values())]
        if untested:
            text += f" No per-row terms, and so no intervals or tests, for {listed(families(untested))}."
        if self.is_sampled:
            rows = sampled_rescoring.ROWS
            text += f" Intervals are estimated from the first {rows:,} test rows; `xbench report` uses all."
        return text

    @cached_property
    def publication(self) -> Publication | None:
        return publication_for(self.folder, self.results[0])


def by_dataset(results: Sequence[Result]) -> dict[str, list[Result]]:
    """The results that may share a table, under titles that tell data sets of one name apart."""
    groups = grouped(results, lambda result: result.data_id)
    newest = [max(group, key=lambda result: result.recorded_at) for group in groups.values()]
    versions = grouped(newest, lambda result: result.dataset)
    copies = Counter((result.dataset, result.fingerprint) for result in newest)
    titled = {}
    for result in newest:
        title = result.dataset
        if any(other.fingerprint != result.fingerprint for other in versions[result.dataset]):
            title += f" [{result.fingerprint[:8]}]"
        if copies[result.dataset, result.fingerprint] > 1:
            title += f" (A = {result.propensity_a}, B = {result.propensity_b})"
        titled[title] = groups[result.data_id]
    return dict(sorted(titled.items()))


def grouped(results: Iterable[Result], key: Callable[[Result], K]) -> dict[K, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return dict(groups)


def _standings(column: Mapping[str, Measurement]) -> Standings:
    """Rank a column. A learner that is alone in it gets no mark."""
    order = sorted(column, key=lambda variant: (-column[variant].value, variant))
    terms = {variant: each for variant in order if (each := column[variant].terms)}
    intervals = dict(zip(terms, statistics.intervals(list(terms.values())), strict=True))
    p_values = {}
    if len(terms) > 1 and order[0] in terms:
        p_values = dict(zip(terms, statistics.adjusted_p_values(list(terms.values()))[0].tolist(), strict=True))
        del p_values[order[0]]
    standings = {}
    for variant in order:
        value, p_value = column[variant].value, p_values.get(variant)
        mark: Mark = "tied" if p_value is not None and p_value >= statistics.ALPHA else ""
        if len(order) > 1 and value >= column[order[0]].value - 1e-12:
            mark = "best"
        standings[variant] = Standing(value, column[variant].by_seed, intervals.get(variant), p_value, mark)
    return standings


def _has_clear_winner(column: Standings) -> bool:
    best = max((standing.value for standing in column.values()), default=0)
    rivals = [standing for standing in column.values() if standing.mark != "best"]
    return all(each.p_value is None or sampled_rescoring.is_clear(best - each.value, each.p_value) for each in rivals)
