"""Scoring another tool's predictions, and storing them as an ordinary result."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

import xbench
from xbench import protocol, scoring
from xbench.dataset import Dataset
from xbench.errors import InputError
from xbench.ranking import PAD, Ranking
from xbench.results.folder import ResultsFolder
from xbench.results.record import Result, digest
from xbench.results.stored_dataset import describe

SOURCE = "predictions"
"""The diagnostic that names the file, and so marks a result as made elsewhere."""

logger = logging.getLogger(__name__)


def score_predictions(
    scores: csr_array,
    dataset: Dataset,
    keys: Sequence[str],
    *,
    name: str,
    file: Path,
    level: protocol.Level,
    seed: int,
    transductive: bool,
) -> tuple[Result, Ranking]:
    """Score a rows × labels matrix. Returns the result, and its ranking without revealed or excluded labels."""
    trial = protocol.trial(dataset, level, seed)
    k = scoring.deepest(keys)
    depth = max(k, protocol.DEFAULT_DEPTH)
    ranking = _top_after_removal(scores, trial.removed, depth)
    _warn_if_short(ranking, scores, trial.removed, k)
    contents = hashlib.sha256(ranking.labels.tobytes() + ranking.scores.tobytes()).hexdigest()
    result = Result(
        **describe(dataset),
        learner=name,
        variant=name,
        reveal=level,
        seed=seed,
        metrics=scoring.score(scoring.outcome_of(ranking, trial.truth, dataset), keys),
        lower_is_better=[key for key in keys if scoring.lower_is_better(key)],
        transductive=transductive,
        diagnostics={SOURCE: file.name},
        depth=depth,
        versions={"xbench": xbench.__version__},
        key=digest(SOURCE, dataset.fingerprint, dataset.propensity_a, dataset.propensity_b, level, seed, contents),
    )
    return result, ranking


def add_to_folder(result: Result, ranking: Ranking, dataset: Dataset, path: Path) -> Result:
    """Store the result. It may replace earlier predictions of the same name, but not a run's result."""
    folder = ResultsFolder.create(path)
    if any(old.variant == result.variant and SOURCE not in old.diagnostics for old in folder.results()):
        raise InputError(f"{path} has results of a run under the name '{result.variant}'; choose another --name")
    folder.add_dataset(dataset)
    return folder.add(result, ranking)


def _top_after_removal(scores: csr_array, removed: csr_array, depth: int) -> Ranking:
    batches = []
    for start in range(0, scores.shape[0], protocol.BATCH_ROWS):
        rows = slice(start, start + protocol.BATCH_ROWS)
        removed_here = removed[rows]
        ranking = Ranking.from_scores(scores[rows], depth + int(np.diff(removed_here.indptr).max()))
        batches.append(protocol.remove(ranking, removed_here, depth))
    return Ranking(np.vstack([each.labels for each in batches]), np.vstack([each.scores for each in batches]))


def _warn_if_short(ranking: Ranking, scores: csr_array, removed: csr_array, k: int) -> None:
    removed_counts = np.diff(removed.indptr)
    short = (ranking.labels != PAD).sum(axis=1) < np.minimum(k, scores.shape[1] - removed_counts)
    if short.any():
        by_removal = short & (np.diff(scores.indptr) >= k)
        logger.warning(
            "%d of %d rows have fewer than %d labels (%d because revealed or excluded labels were removed), "
            "and the gaps count as misses; predict %d labels a row",
            *(short.sum(), len(short), k, by_removal.sum(), min(k + removed_counts.max(), scores.shape[1])),
        )
