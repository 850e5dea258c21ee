"""The overall result: learners ranked across data sets, with the tests that Demšar (2006) recommends for that.

A contest is one data set at one level. A learner without a complete result in a contest comes last in it, so a failure
can never improve its place. Each data set counts once, however many levels it has.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xbench.protocol import Level
from xbench.report.analysis.costs import MEMORY, total_seconds
from xbench.report.analysis.leaderboard import Leaderboard, Mark, Standings
from xbench.report.analysis.statistics import ALPHA
from xbench.results.record import Result
from xbench.results.superseded import table_id


class Track(NamedTuple):
    """Results are ranked only against others of the same track."""

    is_warm: bool
    is_tuned: bool


class Contest(NamedTuple):
    standings: Standings
    """The learners that have a complete result, best first."""
    results: dict[str, list[Result]]
    lower_is_better: bool


@dataclass(frozen=True)
class Place:
    """How one learner did across the data sets."""

    ranks: list[float]
    """One for each data set."""
    mean_rank: float
    interval: tuple[float, float]
    """The mean rank ± half the critical difference. Learners whose intervals overlap cannot be told apart."""
    mark: Mark
    wins: int
    ties: int
    losses: int
    """Counted against each other learner, in each contest."""
    share_of_best: float
    missing: int
    """The number of data sets on which it lacks a complete result at some level."""
    seconds: float | None
    """The time to fit and rank once on each data set, summed over those where it was measured here."""
    memory_bytes: float | None
    has_all_costs: bool
    is_transductive: bool
    is_merged: bool


@dataclass(frozen=True)
class Overall:
    """The overall result of one track."""

    key: str
    datasets: int
    places: dict[str, Place]
    """By variant, best first."""
    unplaced: list[str]
    """The variants that have no complete result at all."""
    test: str
    p_value: float
    """For the hypothesis that all the learners are equally good."""
    critical_difference: float
    """Nemenyi's: the smallest gap between two mean ranks that is significant."""
    lead: tuple[int, int, int]
    """The wins, ties and losses of the first learner against the second."""


def overall_results(boards: Sequence[Leaderboard]) -> dict[Track, Overall]:
    """Rank the learners in each track that has at least two learners and two data sets.

    The metric is the one that decides most of the leaderboards' verdicts.
    """
    boards = newest_versions(boards)
    deciding = Counter(board.headline[-1] for board in boards if board.leaders)
    if deciding.total() < 2:
        return {}
    ((key, _),) = deciding.most_common(1)
    entered: dict[Track, set[str]] = defaultdict(set)
    contests: dict[Track, dict[str, list[Contest]]] = defaultdict(lambda: defaultdict(list))
    for board in boards:
        scored = board if key in board.keys else board.with_keys([key])
        for level in board.levels:
            entrants = defaultdict(list)
            for variant in board.by_variant:
                entrants[track_of(board, variant, level)].append(variant)
            for track, variants in entrants.items():
                if track is not None:
                    entered[track].update(variants)
                    contests[track][board.title].append(_contest(scored, level, key, variants))
    tracks = sorted(contests, key=lambda track: (track.is_tuned, track.is_warm))
    found = {track: _overall(key, list(contests[track].values()), entered[track]) for track in tracks}
    return {track: overall for track, overall in found.items() if overall}


def newest_versions(boards: Sequence[Leaderboard]) -> list[Leaderboard]:
    """Of the leaderboards that share a source or a fingerprint, keep the one that was run last.

    Edits, splits or propensities of one data set are not independent evidence, and would make a lead look significant.
    """
    kept: set[str] = set()
    seen: set[str] = set()
    for board in sorted(boards, key=lambda board: max(each.recorded_at for each in board.results), reverse=True):
        names = {table_id(board.results[0])[0], *filter(None, (result.source for result in board.results))}
        if not names & seen:
            kept.add(board.title)
        seen |= names
    return [board for board in boards if board.title in kept]


def track_of(board: Leaderboard, variant: str, level: Level) -> Track | None:
    """Return the track of a learner's results at a level, or None for a level above 0 that reveals nothing."""
    if level != 0 and level not in board.warm_levels:
        return None
    # A learner with nothing to tune still belongs with the others of its run.
    is_tuned = any(result.tuning or result.run_options.get("tune") for result in board.by_variant[variant])
    return Track(level != 0, is_tuned)


def _contest(board: Leaderboard, level: Level, key: str, variants: Sequence[str]) -> Contest:
    results = {variant: [each for each in board.by_variant[variant] if each.reveal == level] for variant in variants}
    # The mean of the seeds that did not fail could flatter a learner.
    complete = {variant for variant in variants if all(each.status == "ok" for each in results[variant])}
    standings = {variant: each for variant, each in board.columns[level, key].items() if variant in complete}
    return Contest(standings, {variant: results[variant] for variant in standings}, board.lower_is_better(key))


def _overall(key: str, by_dataset: Sequence[Sequence[Contest]], entered: set[str]) -> Overall | None:
    datasets = [[contest for contest in contests if contest.standings] for contests in by_dataset]
    datasets = [contests for contests in datasets if contests]
    variants = sorted({variant for contests in datasets for contest in contests for variant in contest.standings})
    if len(datasets) < 2 or len(variants) < 2:
        return None
    from scipy import stats  # slow to import, and a run on one data set never needs it

    ranks = np.array([_ranks(contests, variants) for contests in datasets])
    shares = np.mean([np.mean([_shares(each, variants) for each in contests], axis=0) for contests in datasets], axis=0)
    mean_ranks, count = ranks.mean(axis=0), len(variants)
    test, p_value = _test(ranks)
    q = float(stats.studentized_range.ppf(1 - ALPHA, count, math.inf))
    critical = q * math.sqrt(count * (count + 1) / (12 * len(datasets)))
    every_contest = [contest for contests in datasets for contest in contests]
    places = {}
    for column in np.lexsort((-shares, mean_ranks)):
        variant, rank = variants[column], float(mean_ranks[column])
        gap = rank - mean_ranks.min()
        results = [[each for contest in contests for each in contest.results.get(variant, [])] for contests in datasets]
        times = [time for time in map(total_seconds, results) if time is not None]
        wins, ties, losses = _record(every_contest, variant, [other for other in variants if other != variant])
        places[variant] = Place(
            ranks=ranks[:, column].tolist(),
            mean_rank=rank,
            interval=(max(rank - critical / 2, 1), min(rank + critical / 2, count)),
            mark="best" if gap < 1e-9 else "tied" if p_value >= ALPHA or gap <= critical else "",
            wins=wins,
            ties=ties,
            losses=losses,
            share_of_best=float(shares[column]),
            missing=sum(any(variant not in each.standings for each in contests) for contests in datasets),
            seconds=sum(times) if times else None,
            memory_bytes=max(filter(None, map(MEMORY.of, results)), default=None),
            has_all_costs=len(times) == len(datasets),
            is_transductive=any(each.transductive for group in results for each in group),
            is_merged=any(each.merged_from for group in results for each in group),
        )
    first, second, *_ = places
    lead = _record(every_contest, first, [second])
    return Overall(key, len(datasets), places, sorted(entered - set(variants)), test, p_value, critical, lead)


def _ranks(contests: Sequence[Contest], variants: Sequence[str]) -> NDArray[np.float64]:
    """Rank the learners on one data set, by their mean rank over its levels. Equals share their places."""
    from scipy.stats import rankdata

    errors = np.full((len(contests), len(variants)), math.inf)
    for row, contest in zip(errors, contests, strict=True):
        sign = 1 if contest.lower_is_better else -1
        for column, variant in enumerate(variants):
            if variant in contest.standings:
                row[column] = sign * round(contest.standings[variant].value, 12)
    return np.asarray(rankdata(rankdata(errors, axis=1).sum(axis=0)))


def _shares(contest: Contest, variants: Sequence[str]) -> list[float]:
    """Return each learner's score as a share of the best. For an error, it is the best as a share of its own."""
    best = next(iter(contest.standings.values())).value
    shares = dict.fromkeys(variants, 0.0)
    for variant, standing in contest.standings.items():
        low, high = sorted((standing.value, best))
        shares[variant] = 1.0 if low == high else max(low, 0) / high if high > 0 else 0.0
    return list(shares.values())


def _record(contests: Sequence[Contest], variant: str, others: Sequence[str]) -> tuple[int, int, int]:
    """Count a learner's wins, ties and losses against each of the others, in each contest."""
    wins = ties = losses = 0
    for contest in contests:
        own = contest.standings.get(variant)
        for other in others:
            theirs = contest.standings.get(other)
            if own is None:
                losses += 1
            elif theirs is None:
                wins += 1
            elif other in own.tied_with or math.isclose(theirs.value, own.value, abs_tol=1e-12):
                ties += 1
            elif (own.value < theirs.value) == contest.lower_is_better:
                wins += 1
            else:
                losses += 1
    return wins, ties, losses


def _test(ranks: NDArray[np.float64]) -> tuple[str, float]:
    """Test whether any learner differs, from a data sets × learners matrix of ranks."""
    from scipy import stats

    name = "Friedman test" if ranks.shape[1] > 2 else "sign test"
    if np.ptp(ranks) == 0:
        return name, 1.0
    if ranks.shape[1] > 2:
        return name, float(stats.friedmanchisquare(*ranks.T).pvalue)
    first, second = (ranks == 1).sum(axis=0).tolist()
    return name, float(stats.binomtest(first, first + second).pvalue)
