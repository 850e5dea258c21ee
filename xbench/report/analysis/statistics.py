"""Intervals and paired tests for a metric that is a ratio of sums over test rows.

Test rows are the sampling unit. Several seeds are averaged within each row, never counted as more rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

Vector = NDArray[np.float64]

ALPHA = 0.05
_RESAMPLES = 2000
# Rows are split at random into this many groups, and the bootstrap draws whole groups. The sums vary just as they
# would if it drew rows, and its cost does not grow with the test set.
_GROUPS = 1000


@dataclass(frozen=True, eq=False)
class Terms:
    """What the statistics need of a metric's per-row terms, for one seed or for the mean of several."""

    value: float
    influence: NDArray[np.float32]
    """Each row's influence on the value, by the delta method. For a plain mean it is the row's term minus that mean."""
    group_sums: NDArray[np.float32]
    """Seeds × (numerator, denominator) × groups."""

    @classmethod
    def of(cls, numerators: Vector, denominators: Vector) -> Self:
        rows, total = len(numerators), float(np.sum(denominators))
        value = float(np.sum(numerators)) / total if total else 0.0
        influence = (numerators - value * denominators) * (rows / total if total else 0.0)
        sums = [np.bincount(_groups(rows), weights=terms) for terms in (numerators, denominators)]
        return cls(value, influence.astype(np.float32), np.array([sums], np.float32))

    @classmethod
    def mean(cls, seeds: Sequence[Self]) -> Self:
        return cls(
            sum(seed.value for seed in seeds) / len(seeds),
            np.sum([seed.influence for seed in seeds], axis=0) / np.float32(len(seeds)),
            np.concatenate([seed.group_sums for seed in seeds]),
        )

    def as_sample(self, value: float, share: float) -> Self:
        """Terms that stand for a larger test set with this value, of whose rows these are that share."""
        shrinkage = np.float32(np.sqrt(share))
        numerators, denominators = self.group_sums[:, 0], self.group_sums[:, 1]
        numerators = value * denominators + shrinkage * (numerators - self.value * denominators)
        return type(self)(value, shrinkage * self.influence, np.stack([numerators, denominators], axis=1))


def intervals(metrics: Sequence[Terms]) -> list[tuple[float, float]]:
    """The 95% percentile bootstrap interval of each. Numerators and denominators are resampled together."""
    if not metrics:
        return []
    sums = np.concatenate([terms.group_sums for terms in metrics])
    groups = sums.shape[2]
    resampled = (sums.reshape(-1, groups) @ _draws(groups)).reshape(len(sums), 2, _RESAMPLES)
    numerators, denominators = resampled[:, 0], resampled[:, 1]
    ratios = np.divide(numerators, denominators, out=np.zeros_like(numerators), where=denominators != 0)
    seeds = np.split(ratios, np.cumsum([len(terms.group_sums) for terms in metrics[:-1]], dtype=int))
    in_order = np.sort([each.mean(axis=0) for each in seeds], axis=1)
    tail = round(_RESAMPLES * ALPHA / 2)
    return [
        (min(float(values[tail - 1]), terms.value), max(float(values[-tail]), terms.value))
        for values, terms in zip(in_order, metrics, strict=True)
    ]


def difference(before: Terms, after: Terms) -> tuple[float, float]:
    """The 95% paired bootstrap interval of `after` minus `before`."""
    change = after.value - before.value
    # A mean over seeds of both, once each side is weighted so that the mean is their difference.
    seeds = len(before.group_sums) + len(after.group_sums)
    weighted = [
        terms.group_sums * np.array([[sign * seeds / len(terms.group_sums)], [1]], np.float32)
        for sign, terms in ((-1, before), (1, after))
    ]
    return intervals([Terms(change, after.influence - before.influence, np.concatenate(weighted))])[0]


def paired_p_values(metrics: Sequence[Terms]) -> Vector:
    """A matrix of two-sided p-values, from the paired t-test of each two on the same rows."""
    influences = np.array([terms.influence for terms in metrics], np.float64)
    values = np.array([terms.value for terms in metrics])
    rows = influences.shape[1]
    if rows < 2:
        return np.ones((len(metrics), len(metrics)))
    products = influences @ influences.T
    squares = np.maximum(products.diagonal()[:, None] + products.diagonal() - 2 * products, 0)
    gaps = np.abs(values[:, None] - values)
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.where(gaps > 1e-12, gaps / np.sqrt(squares / (rows * (rows - 1))), 0)
    # Three rows that all differ alike have no variance, yet chance gives them one time in four.
    return np.maximum(2 * stdtr(rows - 1, -t), 0.5 ** (rows - 1))


def holm(p_values: Vector) -> Vector:
    """Holm's correction: the chance that any true null gets an adjusted p-value under α is at most α."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def adjusted_p_values(metrics: Sequence[Terms]) -> Vector:
    """`paired_p_values`, corrected over all pairs: the best is picked after the fact, so any pair might be shown."""
    pairs = np.triu_indices(len(metrics), 1)
    adjusted = np.ones((len(metrics), len(metrics)))
    adjusted[pairs] = adjusted.T[pairs] = holm(paired_p_values(metrics)[pairs])
    return adjusted


@lru_cache(maxsize=1)
def _groups(rows: int) -> NDArray[np.int64]:
    return np.random.default_rng(0).permutation(rows) % _GROUPS


@lru_cache(maxsize=1)
def _draws(groups: int) -> NDArray[np.float32]:
    """How often each group (down) is drawn in each resample (across). Seeded, so that a report repeats."""
    drawn = np.random.default_rng(1).integers(groups, size=(_RESAMPLES, groups), dtype=np.int32)
    return np.array([np.bincount(each, minlength=groups) for each in drawn], np.float32).T
