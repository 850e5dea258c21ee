"""The re-ranker: two hidden layers, trained by Adam on a softmax over each row's candidates.

A hidden label competes with the row's wrong candidates, and not with its other hidden labels (Gupta and others 2024).

The network adds to the candidates' prior and starts at zero, so with little to learn from it stays close to that.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import xbench
from xbench_plugins.kernels.arrays import Floats, Ids

_HIDDEN = (64, 24)
_BATCH_ROWS = 32
_RATE = 0.01
_DECAY = 0.2


class Examples(NamedTuple):
    """Rows whose hidden labels are known, each with at least one of them among its candidates."""

    evidence: Floats
    prior: Floats
    targets: Floats
    """Rows × candidates: the weight of a hidden label, and 0 for the others."""
    labels: Ids

    def take(self, rows: NDArray[np.integer]) -> "Examples":
        return Examples(self.evidence[rows], self.prior[rows], self.targets[rows], self.labels[rows])


class Prediction(NamedTuple):
    shares: Floats
    """Each candidate's share of its row's odds."""
    layers: list[Floats]
    """The centred evidence, and then each hidden layer."""


@xbench.stored_as("warmtree.Reranker")
class Reranker(NamedTuple):
    centre: Floats
    weights: list[Floats]
    biases: list[Floats]
    is_smooth: bool = False
    """Whether a hidden unit is x · sigmoid(x) (Elfwing and others 2018). In models of xbench 0.1 it is max(x, 0)."""

    def predict(self, evidence: Floats, prior: Floats) -> Prediction:
        """`evidence` is rows × candidates × inputs."""
        # A stack of rows is multiplied one row at a time, so the batch cannot change a row's rounding.
        (*layers, output), _ = self.activations(evidence)
        return Prediction(softmax(output[..., 0] + prior), layers)

    def activations(self, evidence: Floats) -> tuple[list[Floats], list[Floats]]:
        """The layers, and the factors by which the hidden ones scaled their sums."""
        layers: list[Floats] = [evidence - self.centre]
        gates: list[Floats] = []
        for weights, bias in zip(self.weights, self.biases, strict=True):
            layers.append(layers[-1] @ weights)
            layers[-1] += bias
            if weights is not self.weights[-1]:
                gates.append(sigmoid(layers[-1]) if self.is_smooth else np.sign(layers[-1]).clip(0))
                layers[-1] *= gates[-1]
        return layers, gates


def fit_reranker(examples: Examples, passes: int, random: np.random.Generator, log: Callable[..., None]) -> Reranker:
    network = _untrained(examples, random)
    parameters = [*network.weights, *network.biases]
    moments = [(np.zeros_like(values), np.zeros_like(values)) for values in parameters]
    rows = len(examples.targets)
    batches = -(-rows // _BATCH_ROWS)
    for done in range(passes if rows else 0):
        total = 0.0
        for step, batch in enumerate(np.array_split(random.permutation(rows), batches), done * batches):
            loss, gradients = loss_and_gradients(network, examples.take(batch))
            rate = _RATE * (1 - step / (passes * batches))
            for values, gradient, (mean, square) in zip(parameters, gradients, moments, strict=True):
                _adam_step(values, gradient, mean, square, rate, step + 1)
            total += loss
        log(done + 1, loss=total / rows)
    return network


def loss_and_gradients(network: Reranker, examples: Examples) -> tuple[float, list[Floats]]:
    """The summed cross-entropy, and its gradient in each weight matrix and then each bias."""
    layers, gates = network.activations(examples.evidence.reshape(-1, len(network.centre)))
    shares = softmax(layers.pop().reshape(examples.prior.shape) + examples.prior)
    wrong = shares * (examples.targets == 0)
    all_wrong = wrong.sum(axis=1, keepdims=True)
    loss = float((examples.targets * np.log1p(all_wrong / shares)).sum())
    pulls = examples.targets / (shares + all_wrong)
    error = (wrong * pulls.sum(axis=1, keepdims=True) - pulls * all_wrong).reshape(-1, 1)
    ones = np.ones(len(error), error.dtype)
    by_weights, by_biases = [], []
    for weights in reversed(network.weights):
        inputs = layers.pop()
        by_weights.append(inputs.T @ error)
        by_biases.append(ones @ error)
        if gates:
            gate, error = gates.pop(), np.dot(error, weights.T)
            error *= gate + inputs * (1 - gate)
    return loss, [*reversed(by_weights), *reversed(by_biases)]


def _untrained(examples: Examples, random: np.random.Generator) -> Reranker:
    width = examples.evidence.shape[2]
    centre = examples.evidence[:, :20].sum(axis=(0, 1), dtype=np.float64) / max(examples.targets[:, :20].size, 1)
    shapes = list(pairwise((width, *_HIDDEN, 1)))
    weights = [random.normal(0, shape[0] ** -0.5, shape).astype(np.float32) for shape in shapes]
    weights[-1][:] = 0
    biases = [np.zeros(outputs, np.float32) for _, outputs in shapes]
    return Reranker(centre.astype(np.float32), weights, biases, is_smooth=True)


def _adam_step(values: Floats, gradient: Floats, mean: Floats, square: Floats, rate: float, step: int) -> None:
    """Kingma and Ba's update, with decoupled weight decay."""
    mean += 0.1 * (gradient - mean)
    square += 0.01 * (gradient * gradient - square)
    direction = (mean / (1 - 0.9**step)) / (np.sqrt(square / (1 - 0.99**step)) + 1e-4)
    values -= rate * (direction + _DECAY * values)


def sigmoid(sums: NDArray[Any]) -> NDArray[Any]:
    """Several times as quick as SciPy's, which does not use SIMD."""
    odds = np.exp(np.minimum(sums, 40))
    return np.divide(odds, odds + 1, out=odds)


def softmax(logits: Floats) -> Floats:
    # The floor spares a row that is all padding from NaN, and the arithmetic from slow subnormal numbers.
    weights = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True, initial=-1e30), -50))
    return weights / weights.sum(axis=1, keepdims=True)
