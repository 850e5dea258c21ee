import numpy as np

import xbench


class Hit(xbench.Metric):
    """The share of rows with a true label in their top k."""

    def terms(self, outcome: xbench.Outcome, k: int) -> tuple[np.ndarray, np.ndarray]:
        found = outcome.hits[:, :k].any(axis=1)
        return found.astype(float), np.ones(len(found))
