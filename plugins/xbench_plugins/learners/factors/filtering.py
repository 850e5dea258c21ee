"""Assumed-density filtering for Matchbox: each observation updates independent Gaussian beliefs, and is then dropped.

A row's traits are s = Uᵀx and a label's are t = Vᵀz. The row has the label if s·t, plus noise of variance 1, is
above zero. Every entry of U and V has a mean and a variance.
"""

import math
from typing import NamedTuple

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.jit import fast_kernel
from xbench_plugins.kernels.randomness import Stream
from xbench_plugins.learners.factors.sampling import Noise, draw_negative, query_stream

# The probit is close to the logistic function of this many times its argument.
_LOGIT_PER_PROBIT = 1.7


class Side(NamedTuple):
    features: Csr
    beliefs: Floats
    """features × 2 × traits: for each feature, its means and then its variances."""


class Sampling(NamedTuple):
    noise: Noise
    negatives: int
    own_variance: Floats
    """The variance of the part of a row's traits that its features do not explain."""


@fast_kernel
def filter_rows(positives: Csr, order: Ids, rows: Side, labels: Side, sampling: Sampling, stream: Stream) -> float:
    """One pass. Returns the mean log loss of the observations, each predicted before its update."""
    (urn, offsets), negatives, own_variance = sampling
    scratch = np.empty((4, 2, len(own_variance)), np.float32)
    s, s_before, t, t_before = scratch[0], scratch[1], scratch[2], scratch[3]
    loss, count = 0.0, 0
    for row in order:
        row_labels = positives.ids[positives.starts[row] : positives.starts[row + 1]]
        _row_traits(rows, row, own_variance, s_before)
        _copy(s_before, s)
        for label in row_labels:
            for draw in range(1 + negatives):
                target = draw_negative(stream, urn, row_labels) if draw else label
                if target >= 0:
                    _traits(labels, target, t_before)
                    _copy(t_before, t)
                    loss += _observe(s, t, -1.0 if draw else 1.0, offsets[target])
                    _update_features(labels, target, t_before, t)
                    count += 1
        # One update of the row's features for all its observations saves a loop over them for each.
        _update_features(rows, row, s_before, s)
    return loss / max(count, 1)


@fast_kernel
def label_traits(labels: Side) -> Floats:
    """labels × 2 × traits: the belief in each label's t."""
    traits = np.empty((len(labels.features.starts) - 1, 2, labels.beliefs.shape[2]), np.float32)
    for label in range(len(traits)):
        _traits(labels, label, traits[label])
    return traits


@fast_kernel
def query_traits(
    revealed: Csr, first: int, block: Floats, rows: Side, traits: Floats, sampling: Sampling, seed: int
) -> None:
    """The mean of s for the queries from `first` on, once they have observed their revealed labels."""
    (urn, offsets), negatives, own_variance = sampling
    scratch = np.empty((2, 2, len(own_variance)), np.float32)
    s, t = scratch[0], scratch[1]
    for row in range(first, first + len(block)):
        row_labels = revealed.ids[revealed.starts[row] : revealed.starts[row + 1]]
        stream = query_stream(seed, row_labels)
        _row_traits(rows, row, own_variance, s)
        for label in row_labels:
            for draw in range(1 + negatives):
                target = draw_negative(stream, urn, row_labels) if draw else label
                if target >= 0:
                    _copy(traits[target], t)
                    _observe(s, t, -1.0 if draw else 1.0, offsets[target])
        for trait in range(len(own_variance)):
            block[row - first, trait] = s[0, trait]


@fast_kernel
def _observe(s: Floats, t: Floats, sign: float, offset: np.float32) -> float:
    """Condition both beliefs on the sign of s·t plus noise, taken as Gaussian with its true mean and variance."""
    mean, variance = np.float32(0), np.float32(1)
    for k in range(s.shape[1]):
        mean += s[0, k] * t[0, k]
        variance += s[0, k] ** 2 * t[1, k] + t[0, k] ** 2 * s[1, k] + s[1, k] * t[1, k]
    deviation = math.sqrt(variance)
    # Far in the tail the ratio below would be 0 / 0.
    margin = max(sign * (float(mean) / deviation - float(offset) / _LOGIT_PER_PROBIT), -8.0)
    likelihood = 0.5 * math.erfc(-margin / math.sqrt(2))
    # φ/Φ, which gives the mean and the variance of a truncated Gaussian.
    hazard = math.exp(-(margin**2) / 2) / math.sqrt(2 * math.pi) / likelihood
    shift = np.float32(sign * hazard / deviation)
    shrink = np.float32(hazard * (hazard + margin) / variance)
    for k in range(s.shape[1]):
        # Each trait's covariance with the product.
        of_s, of_t = s[1, k] * t[0, k], t[1, k] * s[0, k]
        s[0, k] += shift * of_s
        s[1, k] -= shrink * of_s**2
        t[0, k] += shift * of_t
        t[1, k] -= shrink * of_t**2
    return -math.log(likelihood)


@fast_kernel
def _traits(side: Side, row: int, traits: Floats) -> None:
    """The belief in the weighted sum of a row's, or a label's, features."""
    (starts, ids, values, _), beliefs = side
    traits[:] = 0
    for at in range(starts[row], starts[row + 1]):
        feature, value = np.uint32(ids[at]), values[at]
        for k in range(traits.shape[1]):
            traits[0, k] += value * beliefs[feature, 0, k]
            traits[1, k] += value * value * beliefs[feature, 1, k]


@fast_kernel
def _row_traits(rows: Side, row: int, own_variance: Floats, traits: Floats) -> None:
    _traits(rows, row, traits)
    for k in range(len(own_variance)):
        traits[1, k] += own_variance[k]


@fast_kernel
def _update_features(side: Side, row: int, before: Floats, after: Floats) -> None:
    """Propagate a change in the belief in a sum to its terms, by their covariance with it. Overwrites `after`."""
    (starts, ids, values, _), beliefs = side
    for k in range(after.shape[1]):
        # A constant trait has no variance, and no change.
        variance = before[1, k] + np.float32(1e-12)
        after[0, k] = (after[0, k] - before[0, k]) / variance
        after[1, k] = (after[1, k] - before[1, k]) / variance**2
    for at in range(starts[row], starts[row + 1]):
        feature, value = np.uint32(ids[at]), values[at]
        for k in range(after.shape[1]):
            covariance = value * beliefs[feature, 1, k]
            beliefs[feature, 0, k] += covariance * after[0, k]
            beliefs[feature, 1, k] += covariance**2 * after[1, k]


@fast_kernel
def _copy(source: Floats, target: Floats) -> None:
    for k in range(source.shape[1]):
        target[0, k], target[1, k] = source[0, k], source[1, k]
