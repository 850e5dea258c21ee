"""How often 95% intervals cover the truth, and how often equal learners are called different, by simulation.

    python -m benchmarks.coverage [TRIALS]

Each trial draws a test set and two equally good rankings of it, and scores them with the real metrics.
For cross-validation, each trial really trains two equally good learners in five folds.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from xbench import Outcome, Ranking, scoring
from xbench.report.analysis import statistics
from xbench.report.analysis.statistics import Terms, Vector

Ids = NDArray[np.int64]
Sizes = Callable[[np.random.Generator], Ids]
Classifier = Callable[[Vector, Ids, Vector], Ids]

KEYS = ("P@1", "P@5", "PSP@5")
LABELS = 8
WEIGHTS = np.geomspace(1, 12, LABELS)
DESIGNS: dict[str, Sizes] = {
    "50 groups of 1": lambda random: np.full(50, 1),
    "50 groups of 5": lambda random: np.full(50, 5),
    "50 groups of 20": lambda random: np.full(50, 20),
    "50 unequal groups": lambda random: np.ceil(random.lognormal(1, 1.5, 50)).astype(np.int64),
    "300 groups of 1": lambda random: np.full(300, 1),
    "300 groups of 5": lambda random: np.full(300, 5),
    "300 groups of 20": lambda random: np.full(300, 20),
    "300 unequal groups": lambda random: np.ceil(random.lognormal(1, 1.5, 300)).astype(np.int64),
}


def equal_learners(random: np.random.Generator, groups: Ids) -> Iterator[Outcome]:
    """Two equally good rankings. The rows of a group share most labels, their difficulty, and each learner's luck."""
    count, rows = groups.max() + 1, len(groups)
    chance = np.geomspace(0.6, 0.1, LABELS)
    shared, own = random.random((count, LABELS)) < chance, random.random((rows, LABELS)) < chance
    truth = np.where(random.random((rows, LABELS)) < 0.7, shared[groups], own)
    ease = random.normal(0.5, 1, count)[groups, None]
    for _ in range(2):
        luck = random.normal(size=(count, LABELS))[groups]
        scores = ease * truth + 0.8 * luck + 0.6 * random.normal(size=truth.shape)
        order = np.argsort(-scores, axis=1)[:, :5]
        yield Outcome(Ranking(order, np.take_along_axis(scores, order, 1)), csr_array(truth), WEIGHTS)


def simulate(sizes: Sizes, trials: int, *, use_groups: bool = True, seed: int = 0) -> dict[str, tuple[float, float]]:
    """For each metric, the share of intervals that cover its true value, and the share of false differences."""
    random = np.random.default_rng(seed)
    metrics = {key: scoring.parse_metric(key) for key in KEYS}
    true_values = scoring.score(next(equal_learners(random, np.arange(300_000))), KEYS)
    tallies = {key: np.zeros(2) for key in KEYS}
    for _ in range(trials):
        group_sizes = sizes(random)
        groups = np.repeat(np.arange(len(group_sizes)), group_sizes)
        blocks = statistics.blocks(len(groups), groups if use_groups else None)
        outcomes = list(equal_learners(random, groups))
        for key, (metric, k) in metrics.items():
            pair = [Terms.of(*terms, blocks) for outcome in outcomes if (terms := metric.terms(outcome, k))]
            covered = [low <= true_values[key] <= high for low, high in map(statistics.interval, pair)]
            tallies[key] += np.mean(covered), statistics.paired_p_values(pair)[0, 1] < statistics.ALPHA
    return {key: (covered / trials, different / trials) for key, (covered, different) in tallies.items()}


def nearest_centroid(train: Vector, labels: Ids, test: Vector) -> Ids:
    present = np.unique(labels)
    return present[cdist(test, [train[labels == label].mean(axis=0) for label in present]).argmin(axis=1)]


def nearest_neighbour(train: Vector, labels: Ids, test: Vector) -> Ids:
    return labels[cdist(test, train).argmin(axis=1)]


def cross_validated(random: np.random.Generator, classifier: Classifier, signal: float) -> Iterator[Terms]:
    """The pooled P@1 of two learners on 200 rows. Each sees its own noisy copy of the same features."""
    labels = random.integers(4, size=200)
    shared = signal * np.eye(4, 10)[labels] + 0.8 * random.normal(size=(200, 10))
    for _ in range(2):
        features = shared + 0.6 * random.normal(size=shared.shape)
        folds = []
        for test in np.split(np.arange(200), 5):
            hits = classifier(np.delete(features, test, 0), np.delete(labels, test), features[test]) == labels[test]
            folds.append(Terms.of(hits.astype(np.float64), np.ones(len(test)), test))
        yield Terms.pooled(folds)


def simulate_folds(classifier: Classifier, signal: float, trials: int) -> list[tuple[float, float]]:
    """The same two shares as `simulate`, first with xbench's variance and then with that of independent rows."""
    random = np.random.default_rng(0)
    pairs = [list(cross_validated(random, classifier, signal)) for _ in range(trials)]
    true_value = np.mean([terms.value for pair in pairs for terms in pair])
    rates = []
    for factor in (statistics.FOLD_VARIANCE_FACTOR, 1.0):
        scaled = [[replace(terms, variance_factor=factor) for terms in pair] for pair in pairs]
        covered = [low <= true_value <= high for low, high in (statistics.interval(first) for first, _ in scaled)]
        different = [statistics.paired_p_values(pair)[0, 1] < statistics.ALPHA for pair in scaled]
        rates.append((float(np.mean(covered)), float(np.mean(different))))
    return rates


def _print_row(name: str, rates: Iterable[tuple[float, float]]) -> None:
    print(f"| {name} | {' | '.join(f'{100 * a:.1f} / {100 * b:.1f}' for a, b in rates)} |", flush=True)


def main(trials: int = 2000) -> None:
    print(f"| Test set | {' | '.join(KEYS)} |\n|---|{'---|' * len(KEYS)}")
    rows = [(name, sizes, trials, True) for name, sizes in DESIGNS.items()]
    rows.append(("50 groups of 20, taken as independent rows", DESIGNS["50 groups of 20"], trials, False))
    for name, sizes, count, use_groups in rows:
        _print_row(name, simulate(sizes, count, use_groups=use_groups).values())
    print("\n| Five folds of 200 rows | Variance doubled | Not doubled |\n|---|---|---|")
    for classifier in (nearest_centroid, nearest_neighbour):
        for strength, signal in (("no", 0.0), ("weak", 0.7), ("strong", 2.0)):
            name = f"{classifier.__name__.replace('_', ' ')}, {strength} signal"
            _print_row(name, simulate_folds(classifier, signal, trials))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
