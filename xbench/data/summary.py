"""The summary that `xbench data info` prints: a data set's shape, its label frequencies, and warnings."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from xbench.data.doubts import dataset_doubts, row_hashes
from xbench.dataset import Dataset, Rows, label_counts

_TAIL_BANDS = ((0, 0), (1, 1), (2, 5), (6, 20), (21, 100), (101, None))
_NEAR_UNIT_LENGTH = (0.5, 2.0)
_BLOCK_ROWS = 2**14
_WARNINGS = {
    "test_rows_also_in_training": "test rows with the same features as a training row: {:,}. "
    "They reward memorisation; if rows come in groups, split by --split group:COLUMN",
    "rows_without_features": "rows with no features: {:,}. Only their revealed labels can tell them apart",
    "train_rows_without_labels": "training rows with no labels: {:,}",
    "test_rows_without_labels": "test rows with no labels: {:,}. Each scores 0 in P@k and nDCG@k",
    "test_labels_unseen_in_training": "labels that occur in the test rows and never in training: {:,}",
    "rows_far_from_unit_length": "rows far from unit length: {:,}. "
    "The learners' defaults suit unit rows; try --scale-rows",
}


def summarise(dataset: Dataset) -> dict[str, Any]:
    """Summarise a data set as JSON values. The means and the label frequencies are those of the training rows."""
    train, space = dataset.train, dataset.label_space
    rows, features = train.features.shape
    nonzeros = train.features.nnz if isinstance(train.features, csr_array) else int(np.count_nonzero(train.features))
    counts = label_counts(train.labels)
    checks = _checks(dataset, counts)
    return {
        "name": dataset.name,
        "fingerprint": dataset.fingerprint,
        "train_rows": rows,
        "test_rows": len(dataset.test),
        "validation_rows": len(dataset.validation or ()),
        "features": features,
        "labels": space.size,
        "features_per_row": nonzeros / rows,
        "density": nonzeros / rows / features if features else 0.0,
        "labels_per_row": train.labels.nnz / rows,
        "rows_per_label": train.labels.nnz / space.size,
        "has_texts": train.texts is not None,
        "has_label_names": space.names is not None,
        "has_label_texts": space.texts is not None,
        "label_features": None if space.features is None else space.features.shape[1],
        "excluded_pairs": None if dataset.excluded is None else dataset.excluded.nnz,
        "known_pairs": None if dataset.known is None else dataset.known.nnz,
        "propensity_a": dataset.propensity_a,
        "propensity_b": dataset.propensity_b,
        "tail": [_band(counts, low, high) for low, high in _TAIL_BANDS],
        "checks": checks,
        "warnings": [_WARNINGS[name].format(count) for name, count in checks.items() if count],
        "doubts": dataset_doubts(dataset),
        "test_groups": None if dataset.test_groups is None else len(np.unique(dataset.test_groups)),
    }


def _band(counts: NDArray[np.int64], low: int, high: int | None) -> dict[str, Any]:
    """The labels that are on `low` to `high` training rows, and their share of all (row, label) pairs."""
    within = counts[(counts >= low) & (counts <= (np.inf if high is None else high))]
    share = int(within.sum()) / max(1, int(counts.sum()))
    return {"min_rows": low, "max_rows": high, "labels": len(within), "share_of_pairs": share}


def _checks(dataset: Dataset, counts: NDArray[np.int64]) -> dict[str, int]:
    train_hashes, test_hashes = row_hashes(dataset.train.features), row_hashes(dataset.test.features)
    lengths = np.concatenate([_lengths(dataset.train), _lengths(dataset.test)])
    shortest, longest = _NEAR_UNIT_LENGTH
    found = {
        "test_rows_also_in_training": np.isin(test_hashes[test_hashes != 0], train_hashes),
        "rows_without_features": (lengths == 0) & (dataset.train.features.shape[1] > 0),
        "train_rows_without_labels": np.diff(dataset.train.labels.indptr) == 0,
        "test_rows_without_labels": np.diff(dataset.test.labels.indptr) == 0,
        "test_labels_unseen_in_training": (counts == 0) & (label_counts(dataset.test.labels) > 0),
        "rows_far_from_unit_length": (lengths > 0) & ((lengths < shortest) | (lengths > longest)),
    }
    return {name: int(flags.sum()) for name, flags in found.items()}


def _lengths(rows: Rows) -> NDArray[np.float64]:
    """The Euclidean length of each row's features."""
    lengths = np.empty(len(rows))
    for start in range(0, len(rows), _BLOCK_ROWS):
        span = slice(start, start + _BLOCK_ROWS)
        block = csr_array(rows.features[span])
        lengths[span] = np.sqrt(block.astype(np.float64).power(2).sum(axis=1))
    return lengths
