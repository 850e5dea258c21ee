"""Alternating least squares on a matrix of ones (weight c) and zeros (weight 1).

With the other side's vectors Y held, a row's vector x solves

    (YᵀY + λI + (c − 1) Σ y yᵀ) x = c Σ y,    the sums being over the row's ones.

The first two terms are the same for every row. In the basis that makes them the identity ("whitened"), a step of
conjugate gradients costs the row's ones times the factors, not the factors squared, and far fewer steps are needed.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from xbench_plugins.kernels.arrays import Csr, Doubles, Floats
from xbench_plugins.kernels.dense import add_scaled, dot, even_blocks, set_scaled, transform
from xbench_plugins.kernels.jit import fast_kernel
from xbench_plugins.kernels.threads import map_threads

# A row's three changes of basis take about as long as this many of its ones.
_ROW_COST = 8


class Side(NamedTuple):
    """The vectors of the rows, or of the labels, with their Gram matrix."""

    vectors: Floats
    gram: Doubles


def whitening(gram: Doubles, regularisation: float) -> tuple[Floats, Floats]:
    """R and its inverse, where R Rᵀ = YᵀY + λI. Held vectors are whitened by R⁻ᵀ and solved ones by R."""
    # Below this, rounding in the Gram matrix could outweigh λ and leave no Cholesky factor.
    ridge = max(regularisation, 1e-6 * np.trace(gram))
    root = np.linalg.cholesky(gram + ridge * np.eye(len(gram)))
    return root.astype(np.float32), lapack.dtrtri(root, lower=True)[0].astype(np.float32)


def improve_side(
    ones: Csr, vectors: Floats, held: Side, confidence: float, regularisation: float, steps: int, threads: int
) -> tuple[Side, float]:
    """Move `vectors`, in place, towards their least-squares solution. Returns their side, and the whole loss."""
    root, inverse = whitening(held.gram, regularisation)
    whitened = transform(held.vectors, inverse.T, threads)

    def improve(rows: slice) -> tuple[Floats, float]:
        block = vectors[rows] @ root
        loss = solve_rows(ones, rows.start, block, whitened, confidence, steps)
        block = np.matmul(block, inverse, out=vectors[rows])
        return block.T @ block, loss

    grams, losses = zip(*map_threads(improve, even_blocks(ones, _ROW_COST), threads), strict=True)
    return Side(vectors, np.sum(grams, axis=0, dtype=np.float64)), sum(losses) + regularisation * np.trace(held.gram)


@fast_kernel
def solve_rows(ones: Csr, first: int, block: Floats, held: Floats, confidence: float, steps: int) -> float:
    """Conjugate gradients on the whitened vectors of the rows from `first` on. Returns their share of the loss."""
    width = block.shape[1]
    residual, direction, image = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    extra = np.float32(confidence - 1)
    loss = 0.0
    for row in range(len(block)):
        x, own = block[row], ones.ids[ones.starts[first + row] : ones.starts[first + row + 1]]
        if not len(own):
            x[:] = 0
            continue
        set_scaled(residual, -1, x)
        loss += float(dot(x, x))
        for other in own:
            y = held[np.uint32(other)]
            score = dot(x, y)
            add_scaled(residual, confidence - extra * score, y)
            loss += confidence - 2 * confidence * float(score) + float(extra * score * score)
        set_scaled(direction, 1, residual)
        error = dot(residual, residual)
        enough = max(1e-10 * float(error), 1e-30)
        for _ in range(steps):
            if error <= enough:
                break
            set_scaled(image, 1, direction)
            for other in own:
                y = held[np.uint32(other)]
                add_scaled(image, extra * dot(direction, y), y)
            step = error / dot(direction, image)
            add_scaled(x, step, direction)
            add_scaled(residual, -step, image)
            loss -= float(step * error)
            before, error = error, dot(residual, residual)
            kept = error / before
            for at in range(width):
                direction[at] = residual[at] + kept * direction[at]
    return loss
