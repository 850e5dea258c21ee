"""Inductive matrix completion."""

from typing import Annotated

from annotated_types import Ge, Le
from scipy.sparse import csr_array

import xbench
from xbench_plugins.learners.factors.bilinear import BilinearLearner, label_features


class IMC(BilinearLearner):
    """Scores a row's features x and a label's features z by x W Hᵀ z, fitted by alternating least squares.

    Jain and Dhillon, "Provable Inductive Matrix Completion", 2013. A label that a row lacks counts as an observed
    zero. Both kinds of features are scaled to unit length, and rows gain a constant one. Where labels have no
    features each gets one of its own, and the model is LEML's. Revealed labels are not used.
    """

    factors: Annotated[int, Ge(1), Le(4096), xbench.Tune(32, 512, log=True)] = 128
    """The columns of W and of H."""
    iterations: Annotated[int, Ge(1)] = 5
    """How many times W, and then H, is fitted."""
    regularisation: Annotated[float, Ge(1e-6), Le(1e9), xbench.Tune(0.1, 30, log=True)] = 2.0
    """The weight λ of ‖W‖² + ‖H‖²."""
    solver_steps: Annotated[int, Ge(1)] = 5
    """The maximum number of conjugate gradient steps in each fit of W or H."""
    label_ids: bool = True
    """Whether each label also gets a feature of its own, which tells apart labels with similar features."""

    def _label_features(self, space: xbench.LabelSpace) -> csr_array:
        return label_features(space, self.label_ids)
