"""Alternating least squares on a matrix of ones (weight c) and zeros (weight 1).

With the other side's vectors Y fixed, a row's vector x solves

    (YᵀY + λI + (c − 1) Σ y yᵀ) x = c Σ y,    the sums being over the row's ones.

The first two terms are the same for every row. In the basis that makes them the identity ("whitened"), a step of
conjugate gradients costs the row's ones times the factors, not the factors squared, and far fewer steps are needed.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from xbench_plugins.kernels.arrays import Csr, Doubles, Floats
from xbench_plugins.kernels.dense import add_scaled, dot, even_blocks, gram, set_scaled, transform
from xbench_plugins.kernels.jit import fast_kernel
from xbench_plugins.kernels.threads import map_threads

# A row's products with square matrices take about as long as this many of its ones.
_ROW_COST = 6


class Side(NamedTuple):
    """The rows' vectors, or the labels': `coordinates @ basis`. They stay in the basis in which they were solved."""

    coordinates: Floats
    basis: Floats
    gram: Doubles
    """The Gram matrix of the vectors."""


def new_side(vectors: Floats, threads: int) -> Side:
    return Side(vectors, np.eye(vectors.shape[1], dtype=np.float32), gram(vectors, vectors, threads))


def whiten(fixed: Side, regularisation: float, threads: int) -> tuple[Floats, Floats, Floats]:
    """Y R⁻ᵀ, R and R⁻¹, where R Rᵀ = YᵀY + λI. A solved vector x is whitened as x R, which preserves every score."""
    root = _cholesky(fixed.gram, regularisation).astype(np.float32)
    inverse = lapack.strtri(root, lower=True)[0]
    return transform(fixed.coordinates, fixed.basis @ inverse.T, threads), root, inverse


def _cholesky(gram: Doubles, regularisation: float) -> Doubles:
    """With a tiny λ and more factors than the data can fill, rounding outweighs λ, which is then raised to cover it."""
    ridge = max(regularisation, 1e-6 * np.trace(gram))
    try:
        return np.linalg.cholesky(gram + ridge * np.eye(len(gram)))
    except np.linalg.LinAlgError:
        return np.linalg.cholesky(gram + (ridge - 2 * np.linalg.eigvalsh(gram)[0]) * np.eye(len(gram)))


def improve_side(
    positives: Csr, side: Side, fixed: Side, confidence: float, regularisation: float, steps: int, threads: int
) -> tuple[Side, float]:
    """Move a side, in place, towards its least-squares solution. Returns it, and the whole loss."""
    whitened, root, inverse = whiten(fixed, regularisation, threads)
    change = side.basis @ root

    def improve(rows: slice) -> tuple[Floats, float]:
        block = side.coordinates[rows] @ change
        loss = solve_rows(positives, rows.start, block, whitened, confidence, steps)
        side.coordinates[rows] = block
        return block.T @ block, loss

    grams, losses = zip(*map_threads(improve, even_blocks(positives, _ROW_COST), threads), strict=True)
    whitened_gram = np.sum(grams, axis=0, dtype=np.float64)
    improved = Side(side.coordinates, inverse, inverse.T @ whitened_gram @ inverse)
    return improved, sum(losses) + regularisation * np.trace(fixed.gram)


@fast_kernel
def solve_rows(positives: Csr, first: int, block: Floats, fixed: Floats, confidence: float, steps: int) -> float:
    """Conjugate gradients on the whitened vectors of the rows from `first` on. Returns their share of the loss."""
    width = block.shape[1]
    residual, direction, product = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    alpha = np.float32(confidence - 1)
    loss = 0.0
    for row in range(len(block)):
        x, others = block[row], positives.ids[positives.starts[first + row] : positives.starts[first + row + 1]]
        if not len(others):
            x[:] = 0
            continue
        set_scaled(residual, -1, x)
        loss += float(dot(x, x))
        for other in others:
            y = fixed[np.uint32(other)]
            score = dot(x, y)
            add_scaled(residual, confidence - alpha * score, y)
            loss += confidence - 2 * confidence * float(score) + float(alpha * score * score)
        set_scaled(direction, 1, residual)
        error = dot(residual, residual)
        tolerance = max(1e-10 * float(error), 1e-30)
        for _ in range(steps):
            if error <= tolerance:
                break
            set_scaled(product, 1, direction)
            for other in others:
                y = fixed[np.uint32(other)]
                add_scaled(product, alpha * dot(direction, y), y)
            step = error / dot(direction, product)
            add_scaled(x, step, direction)
            add_scaled(residual, -step, product)
            loss -= float(step * error)
            previous_error = error
            error = dot(residual, residual)
            beta = error / previous_error
            for at in range(width):
                direction[at] = residual[at] + beta * direction[at]
    return loss
