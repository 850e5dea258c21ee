from typing import Annotated, Self

from scipy.sparse import diags_array
from sklearn.preprocessing import normalize

import xbench


class Centroids(xbench.Learner):
    """Ranks labels by the cosine between a row and each label's centroid, favouring frequent labels."""

    prior: Annotated[float, xbench.Tune(0.0, 1.0)] = 0.2
    """How much a label's frequency counts."""

    needs_features = True

    def fit(self, task: xbench.Task) -> Self:
        labels = task.train.labels.T
        self.centroids_ = diags_array(labels.sum(axis=1) ** self.prior) @ normalize(labels @ task.train.features)
        return self

    def rank(self, queries: xbench.Rows, k: int) -> xbench.Ranking:
        return xbench.Ranking.from_scores(queries.features @ self.centroids_.T, k)
