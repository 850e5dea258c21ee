"""The one scorer, for every learner and for predictions made elsewhere."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from scipy.sparse import csr_array

from xbench import protocol
from xbench.dataset import Dataset, label_counts
from xbench.errors import InputError
from xbench.metric import Metric, Outcome
from xbench.ranking import Ranking
from xbench.registry.discovery import registry

DEFAULT_METRICS = ("P", "nDCG", "PSP", "PSnDCG")
DEFAULT_KS = (1, 3, 5)
MAX_DEPTH = 10_000


def metric_keys(metrics: Iterable[str], ks: Iterable[int]) -> list[str]:
    """Keys such as "P@1", for each metric at each k. A name that already has its k is kept as it is."""
    ks = sorted(set(ks))
    keys = [key for name in metrics for key in ([name] if "@" in name else [f"{name}@{k}" for k in ks])]
    for key in keys:
        parse_metric(key)
    return list(dict.fromkeys(keys))


def parse_metric(key: str) -> tuple[Metric, int]:
    """The metric and the k that a key such as "PSP@5" names."""
    name, _, k = key.rpartition("@")
    if not (name and k.isdecimal() and 1 <= int(k) <= MAX_DEPTH):
        raise InputError(f"'{key}' is not a metric at a k from 1 to {MAX_DEPTH:,}; write it as in PSP@5")
    return registry().instance("metrics", name), int(k)


def lower_is_better(key: str) -> bool:
    # A plugin's metric need not inherit from `Metric`.
    return bool(getattr(parse_metric(key)[0], "lower_is_better", False))


def deepest(keys: Iterable[str]) -> int:
    return max((parse_metric(key)[1] for key in keys), default=1)


def outcome_of(ranking: Ranking, truth: csr_array, dataset: Dataset) -> Outcome:
    """The outcome of a ranking of the data set's test rows."""
    weights, counts = dataset.label_space.inverse_propensities, label_counts(dataset.train.labels)
    return Outcome(ranking, truth, weights, label_counts=counts, groups=dataset.test_groups)


def score(outcome: Outcome, keys: Sequence[str]) -> dict[str, float]:
    outcome = replace(outcome, ranking=outcome.ranking.top(deepest(keys)))
    parsed = {key: parse_metric(key) for key in keys}
    return {key: float(metric.value(outcome, k)) for key, (metric, k) in parsed.items()}


def evaluate(
    ranking: Ranking | Any,
    dataset: Dataset,
    *,
    reveal: protocol.Level = 0,
    seed: int = 0,
    metrics: Sequence[str] = DEFAULT_METRICS,
    k: int | Sequence[int] = DEFAULT_KS,
) -> dict[str, float]:
    """Score predictions for a data set's test rows, as a run would.

    The revealed labels and the excluded pairs are first removed from the ranking.

    Args:
        ranking: A `Ranking`, or a sparse or dense rows × labels matrix of scores, in the order of the test rows.
        dataset: The data set.
        reveal: The percentage of each row's labels that the predictor was shown, or "given".
        seed: The seed that chose the revealed labels.
        metrics: Names such as "PSP", which are scored at each `k`, or keys such as "PSP@5".
        k: One cut-off or several.

    Returns:
        Each metric as a fraction, such as {"P@1": 0.63, ...}.

    Raises:
        InputError: A metric or the level is unknown, or the ranking is malformed.
    """
    keys = metric_keys([metrics] if isinstance(metrics, str) else metrics, [k] if isinstance(k, int) else k)
    trial = protocol.trial(dataset, protocol.parse_level(reveal), seed)
    depth = deepest(keys)
    if not isinstance(ranking, Ranking):
        ranking = Ranking.from_scores(ranking, depth + int(trial.removed.sum(axis=1).max()))
    protocol.check(ranking, len(dataset.test), dataset.label_space.size, "the predictions")
    kept = protocol.remove(ranking, trial.removed, depth)
    return score(outcome_of(kept, trial.truth, dataset), keys)
