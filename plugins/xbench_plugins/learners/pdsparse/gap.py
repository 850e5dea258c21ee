"""The duality gap, which bounds how far the objective is from its least value."""

import numpy as np

from xbench_plugins.kernels.arrays import Csr, Floats, Ids
from xbench_plugins.kernels.jit import fast_kernel
from xbench_plugins.learners.pdsparse.duals import Duals
from xbench_plugins.learners.pdsparse.tables import Tables
from xbench_plugins.learners.pdsparse.visits import Objective, score_labels


@fast_kernel
def sum_gaps(features: Csr, tables: Tables, duals: Duals, rows: Ids, rivals: Floats, objective: Objective) -> float:
    """The rows' share of the gap, given the best score among each one's inactive labels.

    A row's share is C times its loss, less the violations of its active labels weighted by their duals.
    """
    gap = 0.0
    for place, row in enumerate(rows):
        span = slice(features.starts[row], features.starts[row + 1])
        active = slice(duals.starts[row], duals.starts[row] + duals.sizes[row])
        ids, labels, sizes = features.ids[span], duals.labels[active], duals.values[active]
        cells, scores = np.empty(len(ids) * len(labels), np.int64), np.empty(len(labels), np.float32)
        score_labels(tables, ids, features.values[span], labels, objective.l1, cells, scores)
        worst_positive, best_negative = np.inf, rivals[place]
        for at in range(len(scores)):
            score = scores[at]
            if at < duals.positives[row]:
                worst_positive, gap = min(worst_positive, score), gap + sizes[at] * (score - 1.0)
            else:
                best_negative, gap = max(best_negative, score), gap - sizes[at] * score
        gap += objective.cost * max(1 + best_negative - worst_positive, 0.0)
    return gap
