"""Choosing the score above which a model's labels have a given precision, on rows that it was not fitted on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from xbench import protocol
from xbench.dataset import Dataset, Rows
from xbench.errors import InputError
from xbench.learner import Learner
from xbench.metric import Outcome
from xbench.ranking import PAD, Ranking
from xbench.registry.discovery import learner_name
from xbench.scoring import outcome_of

DEPTH = 20
"""The most labels that a row can get under a threshold."""
_RISK = 0.025
"""The risk of each threshold's confidence bound. Taking the lowest of many thresholds about doubles it."""
_CANDIDATES = 300
_WARM_LEVELS = (20, 40, 60, 80)
_FEWEST_ROWS = 100


@dataclass(frozen=True)
class Threshold:
    """A least score, and what it gave on the held-out rows before any `allow_for_more_rows`."""

    score: float
    precision: float
    recall: float
    unlabelled: float
    """The share of the rows that got no label."""
    rows: int
    level: protocol.Level
    """The level at which the rows' labels were revealed."""

    def __str__(self) -> str:
        return (
            f"the threshold is {self.score:.4g}. {self.rows:,} held-out rows had a precision of {self.precision:.1%} "
            f"and a recall of {self.recall:.1%}, and {self.unlabelled:.0%} of them got no label"
        )


@dataclass(frozen=True)
class Thresholds:
    """A model's thresholds. Known labels change both the scores and what is left to find, so they get their own."""

    precision: float
    """The precision that was asked for."""
    cold: Threshold | None
    """For rows with no known label. None if the precision could not be reached, so that they get no label."""
    warm: Threshold | None
    """Likewise, for rows with known labels."""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        cold, warm = (stored[kind] and Threshold(**stored[kind]) for kind in ("cold", "warm"))
        return cls(stored["precision"], cold, warm)

    def summary(self) -> list[str]:
        """What to expect of the model, in sentences."""
        out_of_reach = f"no threshold was shown to reach a precision of {self.precision:g}, so they will get no label"
        known = "Rows with known labels"
        if self.warm is not None and self.warm.level != "given":
            known = f"Rows with {self.warm.level}% of their labels known"
        return [f"Rows without known labels: {self.cold or out_of_reach}", f"{known}: {self.warm or out_of_reach}"]


def lacks_features(rows: Rows) -> NDArray[np.bool_]:
    """Which rows have none of the model's features, as a text with no known word has none."""
    features = rows.features
    if not features.shape[1]:
        return np.zeros(len(rows), bool)
    return (
        np.count_nonzero(features, axis=1) == 0 if isinstance(features, np.ndarray) else np.diff(features.indptr) == 0
    )


def check_request(dataset: Dataset, precision: float, level: protocol.Level | None) -> None:
    """Refuse, before any fitting, what `choose_thresholds` could never do."""
    if not 0 < precision < 1:
        raise InputError(f"the precision must be above 0 and below 1, not {precision:g}; write 0.9 for 90%")
    needed = math.ceil(math.log(_RISK) / math.log(precision))
    groups = len(dataset.test) if dataset.test_groups is None else len(np.unique(dataset.test_groups))
    if groups < needed:
        unit = "rows" if dataset.test_groups is None else "groups of rows"
        raise InputError(
            f"{dataset.name} has {groups:,} test {unit}, and it takes {needed:,} without a mistake to show a precision "
            f"of {precision:g}; add rows, hold more of them out, or ask for less"
        )
    if level and not protocol.trial(dataset, level, 0).queries.labels.nnz:
        raise InputError(f"no test row of {dataset.name} has a known label at level {level}; leave out --reveal")


def choose_thresholds(learner: Learner, dataset: Dataset, precision: float, level: protocol.Level | None) -> Thresholds:
    """Choose thresholds on the data set's test rows, for a learner that was fitted on its training rows.

    Args:
        learner: The fitted learner.
        dataset: The data set.
        precision: The share of the predicted labels that must be true.
        level: How many of a row's labels will be known. None takes the data set's given labels if it has any, and
            otherwise covers as many of the usual levels as it can.

    Raises:
        InputError: The precision cannot be reached for the rows that `level` describes.
    """
    outcome, _ = _outcomes(learner, dataset, 0)
    cold = choose_threshold(outcome, precision, 0)
    if not level and cold is None:
        raise _unreachable(learner, outcome, precision)

    stated = level or ("given" if dataset.known is not None else None)
    if stated is None:
        return Thresholds(precision, cold, _for_usual_levels(learner, dataset, precision))
    cold_rows, warm_rows = _outcomes(learner, dataset, stated)
    warm = choose_threshold(warm_rows, precision, stated)
    if level and warm is None:
        raise _unreachable(learner, warm_rows, precision)
    # The rows that reveal nothing at this level have fewer labels than most, and may need a higher threshold.
    if cold is not None and len(cold_rows.ranking) >= _FEWEST_ROWS:
        at_level = choose_threshold(cold_rows, precision, stated)
        if at_level is None or at_level.score > cold.score:
            cold = at_level
    return Thresholds(precision, cold, warm)


def choose_threshold(outcome: Outcome, precision: float, level: protocol.Level) -> Threshold | None:
    """The lowest score at which the precision's lower confidence bound reaches the target, if there is one."""
    scores, bounds = _lower_bounds(outcome)
    reaching = scores[bounds >= precision]
    return _measured(outcome, float(reaching.min()), level) if len(reaching) else None


def allow_for_more_rows(thresholds: Thresholds, learner: Learner, smaller: Learner, dataset: Dataset) -> Thresholds:
    """Raise the thresholds for a fit on more rows, whose higher scores would let more mistakes through.

    No rows are left to measure that on, so it is extrapolated. If a threshold passes n labels of `learner` and m < n of
    `smaller`, it is raised until it passes m of `learner`. It should then pass about n of the larger fit.

    Args:
        thresholds: Those of `learner`.
        learner: The learner, fitted on the data set's training rows.
        smaller: The same, fitted on as many times fewer rows as the larger fit will have more.
        dataset: The data set.
    """

    def raised(threshold: Threshold | None, is_warm: bool) -> Threshold | None:
        if threshold is None:
            return None
        own, fewer = (_outcomes(each, dataset, threshold.level)[is_warm].ranking.scores for each in (learner, smaller))
        passed = np.clip(np.count_nonzero(fewer >= threshold.score), 1, own.size)
        return replace(threshold, score=max(threshold.score, float(np.sort(own, axis=None)[-passed])))

    return replace(thresholds, cold=raised(thresholds.cold, False), warm=raised(thresholds.warm, True))


def _for_usual_levels(learner: Learner, dataset: Dataset, precision: float) -> Threshold | None:
    """One threshold that holds at each level, up to the last before the precision is out of reach."""
    found = None
    for level in _WARM_LEVELS:
        warm_rows = np.count_nonzero(np.diff(dataset.test.labels.indptr) * level >= 100)
        if warm_rows < (_FEWEST_ROWS if level < _WARM_LEVELS[-1] else 1):
            continue
        _, outcome = _outcomes(learner, dataset, level)
        threshold = choose_threshold(outcome, precision, level)
        if threshold is None:
            break
        found = threshold if found is None or threshold.score >= found.score else _measured(outcome, found.score, level)
    return found


def _outcomes(learner: Learner, dataset: Dataset, level: protocol.Level) -> tuple[Outcome, Outcome]:
    """The outcomes of the test rows that reveal no label at this level, and of those that reveal some."""
    trial = protocol.trial(dataset, level, 0)
    queries = replace(trial.queries, level=None)  # as in `Model.predict`, which does not know the level
    name = learner_name(type(learner))
    # The data set's excluded pairs stay in the ranking, as nothing will remove them from a new row's.
    ranking = protocol.rank_in_batches(learner.rank, queries, queries.labels, DEPTH, name, learner.batched)
    labels = np.where(lacks_features(queries)[:, None], PAD, ranking.labels)
    outcome = outcome_of(Ranking(labels, ranking.scores), trial.truth, dataset)
    is_warm = np.diff(queries.labels.indptr) > 0
    return outcome.take(np.flatnonzero(~is_warm)), outcome.take(np.flatnonzero(is_warm))


def _lower_bounds(outcome: Outcome) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Candidate thresholds, and a lower confidence bound on the precision at each.

    The labels of one row, or of one group of rows, tend to be right or wrong together. So the Clopper-Pearson bound is
    taken on the number of independent labels that would give the same variance (Korn and Graubard 1998).
    """
    from scipy.special import betaincinv

    rows, ranks = np.nonzero(np.isfinite(outcome.ranking.scores))
    if not len(rows):
        return np.zeros(0, np.float32), np.zeros(0)
    scores, hits = outcome.ranking.scores[rows, ranks], outcome.hits[rows, ranks]
    groups = rows if outcome.groups is None else np.unique(outcome.groups, return_inverse=True)[1][rows]
    places = np.geomspace(1, len(scores), _CANDIDATES).round().astype(np.intp)
    candidates = np.unique(np.sort(scores)[-places])
    bounds = np.zeros(len(candidates))
    for place, candidate in enumerate(candidates):
        above = scores >= candidate
        kept, found = np.bincount(groups[above]), np.bincount(groups[above], hits[above])
        share = found.sum() / kept.sum()
        variance = np.square(found - share * kept).sum() / kept.sum() ** 2
        # With no spread to measure, assume that a group's labels always agree.
        size = share * (1 - share) / variance if variance > 1e-20 else kept.sum() ** 2 / np.square(kept).sum()
        size = min(size, kept.sum())
        bounds[place] = betaincinv(size * share, size * (1 - share) + 1, _RISK) if share else 0
    return candidates, bounds


def _measured(outcome: Outcome, score: float, level: protocol.Level) -> Threshold:
    kept = outcome.ranking.scores >= score
    found = int(outcome.hits[kept].sum())
    precision, recall = found / max(int(kept.sum()), 1), found / max(outcome.truth.nnz, 1)
    return Threshold(score, precision, recall, float(np.mean(~kept.any(axis=1))), len(kept), level)


def _unreachable(learner: Learner, outcome: Outcome, precision: float) -> InputError:
    scores, bounds = _lower_bounds(outcome)
    best = math.floor(100 * bounds.max(initial=0)) / 100
    fault = f"{learner_name(type(learner))} cannot reach a precision of {precision:g} on the held-out rows"
    if not best:
        return InputError(f"{fault}, or any other; try another learner, or --reveal if rows come with known labels")
    recall = _measured(outcome, float(scores[bounds >= best].min()), 0).recall
    return InputError(
        f"{fault}; the best that it can is {best:g}, with a recall of {recall:.1%}. "
        f"Ask for --precision {best:g}, add rows, or compare learners with `xbench run --metrics AP`"
    )
