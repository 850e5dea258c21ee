"""Putting similar labels side by side, by balanced spherical 2-means (Prabhu and others 2018, Parabel)."""

import numpy as np
from scipy import sparse

from xbench_plugins.kernels.arrays import Ids, Offsets, unit_rows
from xbench_plugins.learners.warmtree.search import row_products

_ROUNDS = 6


def bisect(points: sparse.csr_array, depth: int, random: np.random.Generator) -> Ids:
    """An order of the points in which each of the `even_bounds` for 2, 4, ... 2^depth parts holds one cluster."""
    order = np.arange(points.shape[0], dtype=np.int32)
    for level in range(depth):
        order = _halve_clusters(points, order, 2**level, random)
    return order


def even_bounds(count: int, parts: int) -> Offsets:
    return np.arange(parts + 1) * count // parts


def _halve_clusters(points: sparse.csr_array, order: Ids, clusters: int, random: np.random.Generator) -> Ids:
    """Sort each cluster so that its two halves are clusters themselves."""
    bounds, halves = even_bounds(len(order), clusters), even_bounds(len(order), 2 * clusters)
    sizes = np.diff(bounds)
    cluster = np.repeat(np.arange(clusters), sizes)
    filled = np.arange(sizes.max()) < sizes[:, None]
    members = np.full(filled.shape, -1, np.int32)
    order = order[np.lexsort((random.random(len(order)), cluster))]
    centres = points[order[halves[:-1]]]
    for _ in range(_ROUNDS):
        members[filled] = order
        margins = row_products(centres[1::2] - centres[::2], points, members)[filled]
        order = order[np.lexsort((margins, cluster))]
        membership = sparse.csr_array((np.ones(len(order), np.float32), order, halves), (2 * clusters, len(order)))
        centres = unit_rows(membership @ points)
    return order
