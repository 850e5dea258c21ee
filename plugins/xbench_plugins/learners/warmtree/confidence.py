"""Scores that can be compared between rows.

The network shares a row's labels out among its candidates, so a row with twenty sure labels gives each less than a row
with one doubtful label does. A logistic regression undoes that with an offset for each row.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

import xbench
from xbench_plugins.kernels.arrays import Doubles, Floats
from xbench_plugins.learners.warmtree.reranker import Examples, Prediction, Reranker, sigmoid

_MOST_ROWS = 3000
_DEPTH = 8
_PENALTY = 10.0
_NEWTON_STEPS = 8
_LEAST_SLOPE = 0.1
_TIE_BREAK = 1 - 1e-5


@xbench.stored_as("warmtree.Confidence")
class Confidence(NamedTuple):
    """The log-odds that a label is true: `slope` times the logarithm of its share, plus its row's offset."""

    slope: float
    weights: Floats
    """Of the row's summary, in the offset."""

    @classmethod
    def fit(cls, network: Reranker, examples: Examples) -> Self:
        """Fit to the best candidates of some rows, which are the ones that a threshold will meet."""
        rows = np.unique(np.linspace(0, len(examples.prior) - 1, _MOST_ROWS).astype(np.intp))
        evidence, prior, targets, _ = examples.take(rows)
        prediction = network.predict(evidence, prior)
        shares, summary = prediction.shares, _summary(prediction)
        best = np.argsort(-shares, axis=1)[:, :_DEPTH]
        row, rank = np.nonzero(np.isfinite(np.take_along_axis(prior, best, axis=1)))
        place = best[row, rank]
        inputs = np.column_stack([np.log(shares[row, place], dtype=np.float64), summary[row]])
        slope, *weights = _logistic_regression(inputs, targets[row, place] > 0)
        return cls(max(float(slope), _LEAST_SLOPE), np.array(weights, np.float32))

    def scores(self, shares: Floats, prediction: Prediction) -> Floats:
        """Scores from 0 to 1 for each row's ranked labels, which have these shares.

        The ranking favours rare labels, so a likelier label may come later. It then scores just below the one before.
        """
        offsets = (_summary(prediction) * self.weights).sum(axis=1, keepdims=True)
        chances = sigmoid(self.slope * np.log(shares.clip(1e-30)) + offsets)
        return np.minimum.accumulate(chances, axis=1) * _TIE_BREAK ** np.arange(shares.shape[1], dtype=np.float32)


def _summary(prediction: Prediction) -> Floats:
    """What a row's offset is computed from.

    These are the means of the evidence and of the last hidden layer, weighted by the shares, and how concentrated the
    shares are. A 1 follows, for the intercept.
    """
    shares, (centred, *_, hidden) = prediction
    means = [(shares[:, None] @ layer)[:, 0] for layer in (centred, hidden)]
    concentration = np.log(np.column_stack([shares.max(axis=1), np.square(shares).sum(axis=1)]))
    return np.hstack([*means, concentration, np.ones((len(shares), 1), np.float32)])


def _logistic_regression(inputs: Doubles, hits: NDArray[np.bool_]) -> Doubles:
    """By Newton's method. Importing scikit-learn for it would take longer than the fit."""
    weights = np.zeros(inputs.shape[1])
    for _ in range(_NEWTON_STEPS):
        chances = sigmoid(inputs @ weights)
        scaled = inputs * np.sqrt(chances * (1 - chances))[:, None]
        curvature = scaled.T @ scaled + _PENALTY * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, inputs.T @ (chances - hits) + _PENALTY * weights)
    return weights
