"""What a consistent state of each built-in learner looks like in version 1 of the format, which has no checksums.

Kernels do not check their indices, so a short array or a stray id would crash the process or change the predictions
without a word. These checks cover shapes, types, ids and NaN. They cannot tell one plausible number from another.
The format is frozen, and so is this file: it describes what was saved, whatever the learners have since become.
"""

from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse

Size = int | None
"""A length that is required, or None for any."""


def check(learner: str, attributes: Mapping[str, Any]) -> None:
    """Raise `ValueError` unless a learner's parameters and fitted attributes agree with each other."""
    if learner in _CHECKS:
        features, labels = attributes["_fitted_widths_"]
        _CHECKS[learner](SimpleNamespace(**attributes), features, labels)


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _shape(found: tuple[int, ...], wanted: tuple[Size, ...]) -> tuple[int, ...]:
    agrees = len(found) == len(wanted) and all(size in (None, own) for own, size in zip(found, wanted, strict=True))
    _require(agrees, f"an array has the shape {found} instead of {wanted}".replace("None", "any"))
    return found


def _values(array: Any, *shape: Size, kind: str = "f") -> tuple[int, ...]:
    _require(array.dtype.kind == kind, f"an array has the wrong type, {array.dtype}")
    _require(kind != "f" or not np.isnan(array).any(), "an array holds NaN")
    return _shape(array.shape, shape)


def _ids(array: Any, limit: int, count: Size = None, distinct: bool = False) -> int:
    _values(array, count, kind="i")
    _require(not len(array) or (array.min() >= 0 and array.max() < limit), f"an id is outside 0 to {limit - 1}")
    _require(not distinct or len(np.unique(array)) == len(array), "an id is repeated")
    return len(array)


def _offsets(array: Any, count: Size, first: int, last: int) -> None:
    _values(array, count, kind="i")
    _require(array[0] == first and array[-1] == last and (np.diff(array) >= 0).all(), "offsets are out of order")


def _matrix(matrix: sparse.csr_array, rows: Size, columns: Size) -> tuple[int, ...]:
    """A SciPy matrix. Its indices were checked when it was read."""
    _values(matrix.data, None)
    return _shape(matrix.shape, (rows, columns))


def _kernel_matrix(matrix: Any, rows: int, columns: int) -> None:
    _require(matrix.columns == columns, f"a matrix has {matrix.columns} columns instead of {columns}")
    entries = _ids(matrix.ids, columns)
    _values(matrix.values, entries)
    _offsets(matrix.starts, rows + 1, 0, entries)


def _vector_index(index: Any, count: Size, width: Size, limit: int) -> tuple[int, ...]:
    count, width = _values(index.vectors, count, width)
    _values(index.lengths, count)
    _ids(index.ids, limit, count, distinct=True)
    return count, width


# Baselines, linear models and wrappers


def _popularity(state: Any, features: int, labels: int) -> None:
    _ids(state.labels_, labels, labels, distinct=True)
    _values(state.shares_, labels)


def _co_occurrence(state: Any, features: int, labels: int) -> None:
    _matrix(state.conditionals_, labels, labels)
    _values(state.shares_, labels)


def _knn(state: Any, features: int, labels: int) -> None:
    rows, _ = _matrix(state.labels_, None, labels)
    _matrix(state.columns_, features + labels, rows)
    _values(state.shares_, labels)
    _values(state.idf_, labels)


def _linear(state: Any, features: int, labels: int) -> None:
    rows, _ = _matrix(state.weights_, None, labels)
    _require(rows in (features, features + 1), f"the weights have {rows} rows for {features} features")


def _rff(state: Any, features: int, labels: int) -> None:
    _values(state.directions_, features, state.frequencies)


def _sklearn(state: Any, features: int, labels: int) -> None:
    """The classifiers are in another file, so it is the adapter that compares their number with `labels_`."""
    _ids(np.concatenate([state.certain_, state.labels_]), labels, distinct=True)


def _sleec(state: Any, features: int, labels: int) -> None:
    _values(state.shares_, labels)
    rows, _ = _matrix(state.labels_, None, labels)
    clusters = sum(_values(centroids, features, None)[1] for centroids in state.centroids_)
    _require(len(state.clusters_) == clusters, "the clusters and their centroids differ in number")
    for cluster in state.clusters_:
        _, width = _values(cluster.weights, _ids(cluster.features, features, distinct=True), None)
        _vector_index(cluster.embedded, None, width, rows)


# Factor models


def _bilinear(state: Any, features: int, labels: int) -> None:
    _, width = _values(state.weights_, features + 1, None)
    _vector_index(state.index_, labels, width, labels)


def _implicit(state: Any, features: int, labels: int) -> None:
    _values(state.label_factors_, labels, state.factors)


def _fold_in(state: Any, labels: int, width: int) -> None:
    _values(state.seen_, labels, kind="b")
    _vector_index(state.index_, labels, width, labels)
    _ids(state.places_, labels, labels, distinct=True)


def _noise(noise: Any, labels: int) -> None:
    _ids(noise.urn, labels)
    _values(noise.offsets, labels)
    # An offset is the logarithm of its label's share of the urn, plus a constant.
    counts = np.bincount(noise.urn, minlength=labels)
    _require(counts.all() and np.ptp(np.log(counts) - noise.offsets) < 1e-5, "the sampling weights disagree")


def _svdpp(state: Any, features: int, labels: int) -> None:
    _fold_in(state, labels, state.factors + 1)
    _values(state.implied_, labels, state.factors + 1)
    _noise(state.noise_, labels)


def _matchbox(state: Any, features: int, labels: int) -> None:
    *_, width = _values(state.beliefs_, features + 1, 2, None)
    _values(state.label_traits_, labels, 2, width)
    _vector_index(state.index_, labels, width, labels)
    _noise(state.noise_, labels)


# Forests


def _fastxml(state: Any, features: int, labels: int) -> None:
    forest = state.forest_
    (nodes,) = _values(forest.skips, None, kind="i")
    _ids(forest.roots, nodes, state.trees)
    _kernel_matrix(forest.planes, nodes, features + 1)
    _kernel_matrix(forest.leaves, nodes, labels)
    # Every node is a root or a child, exactly once, and a child comes after its parent.
    splits = np.flatnonzero(forest.skips)
    reached = np.sort(np.concatenate([forest.roots, splits + 1, splits + forest.skips[splits]]))
    _require((forest.skips >= 0).all() and np.array_equal(reached, np.arange(nodes)), "the nodes do not form trees")


def _tail(tail: Any, columns: int, labels: int) -> None:
    _kernel_matrix(tail.centroids, labels, columns)
    _values(tail.squared_norms, labels)


def _pfastrexml(state: Any, features: int, labels: int) -> None:
    _fastxml(state, features, labels)
    _tail(state.tail_, features + 1, labels)


def _early_fusion(state: Any, features: int, labels: int) -> None:
    _, width = _matrix(state.label_vectors_, labels, None)
    _pfastrexml(state, features + width, labels)


def _late_fusion(state: Any, features: int, labels: int) -> None:
    _matrix(state.label_vectors_, labels, state.on_z_._fitted_widths_[0])
    _pfastrexml(state, features, labels)


def _swiftxml(state: Any, features: int, labels: int) -> None:
    _, width = _matrix(state.label_vectors_, labels, None)
    _fastxml(state, features + 1 + width, labels)
    columns = state.tail_.centroids.columns
    _require(columns in (features + 1, features + width + 2), f"the centroids have {columns} columns")
    _tail(state.tail_, columns, labels)


# WarmTree


def _warmtree(state: Any, features: int, labels: int) -> None:
    _values(state.boosts_, labels)
    _values(state.scaling_.label_idf, labels)
    _values(state.scaling_.factors, features)
    if state.scaling_.centre is not None:
        _values(state.scaling_.centre, features)
        features += 1
    width = sum(1 + _source(source, features, labels) for source in state.sources_)
    _values(state.reranker_.centre, width)
    for weights, biases in zip(state.reranker_.weights, state.reranker_.biases, strict=True):
        _, width = _values(weights, width, None)
        _values(biases, width)
    _require(width == 1, "the network has no single output")


def _source(source: Any, features: int, labels: int) -> int:
    """Check one source of candidates, and return how many numbers it gives the network."""
    widths = {"features": features, "labels": labels, "joint": features + labels}
    match type(source).__name__:
        case "TreeSource":
            shape = source.tree.shape
            nodes = len(shape.first_child) - 1 + _ids(shape.labels, labels, distinct=True)
            _offsets(shape.first_child, None, 1, nodes)
            _matrix(source.tree.weights, widths[source.space] + 1, nodes)
            return 3
        case "Neighbours":
            rows, _ = _matrix(source.labels, None, labels)
            _sparse_index(source.search, rows, widths[source.space])
            return 6
        case "Partners":
            cues, _ = _matrix(source.together, labels if source.from_known else features, labels)
            _values(source.cue_counts, cues)
            _values(source.label_counts, labels)
            return 7
        case "Profiles":
            _sparse_index(source.search, labels, None if source.from_known else features)
            return 2
        case _:
            _values(source.counts, labels)
            _ids(source.commonest, labels, labels, distinct=True)
            return 2


def _sparse_index(index: Any, items: int, columns: Size) -> None:
    _, columns = _matrix(index.items, items, columns)
    _matrix(index.postings, columns, items)


_CHECKS: dict[str, Callable[[Any, int, int], None]] = {
    "popularity": _popularity,
    "co-occurrence": _co_occurrence,
    "knn": _knn,
    "one-vs-all": _linear,
    "dismec": _linear,
    "multiclass-svm": _linear,
    "pdsparse": _linear,
    "rff": _rff,
    "sklearn": _sklearn,
    "sleec-lite": _sleec,
    "leml": _bilinear,
    "imc": _bilinear,
    "implicit": _implicit,
    "wrmf": lambda state, features, labels: _fold_in(state, labels, state.factors),
    "bpr": lambda state, features, labels: _fold_in(state, labels, state.factors + 1),
    "svdpp": _svdpp,
    "matchbox": _matchbox,
    "fastxml": _fastxml,
    "pfastrexml": _pfastrexml,
    "pfastrexml-early": _early_fusion,
    "pfastrexml-late": _late_fusion,
    "swiftxml": _swiftxml,
    "warmtree": _warmtree,
}
