"""Low-rank empirical risk minimisation for multi-label learning."""

from typing import Annotated

from annotated_types import Ge, Le
from scipy.sparse import csr_array

import xbench
from xbench_plugins.learners.factors.bilinear import BilinearLearner, label_features


class LEML(BilinearLearner):
    """A linear model whose weights have low rank, W = U Vᵀ, fitted by alternating least squares.

    Yu, Jain, Kar and Dhillon, "Large-scale Multi-label Learning with Missing Labels", 2014: the case of squared loss
    with no label missing. Rows are scaled to unit length and gain a constant feature. Revealed labels are not used.
    """

    factors: Annotated[int, Ge(1), Le(4096), xbench.Tune(32, 512, log=True)] = 256
    """The highest rank that the weights may have."""
    iterations: Annotated[int, Ge(1)] = 5
    """How many times U, and then V, is fitted."""
    regularisation: Annotated[float, Ge(1e-6), Le(1e9), xbench.Tune(0.1, 30, log=True)] = 2.0
    """The weight λ of ‖U‖² + ‖V‖²."""
    solver_steps: Annotated[int, Ge(1)] = 5
    """The maximum number of conjugate gradient steps in each fit of U."""

    def _label_features(self, space: xbench.LabelSpace) -> csr_array:
        return label_features(xbench.LabelSpace(space.size), with_ids=True)
