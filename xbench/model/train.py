"""Preparing a learner and a data set for `Model.train`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from xbench.data import load_dataset
from xbench.dataset import Dataset, Rows
from xbench.errors import InputError, Unsupported
from xbench.learner import Learner
from xbench.matrices import empty
from xbench.registry.discovery import learner_name
from xbench.specs.parse import build_learner, reconfigure, settings_of
from xbench.task import Task, ignore


def inductive(learner: Learner | str) -> Learner:
    """Return an unfitted copy with `transductive` switched off, so that it can rank rows that it has never seen."""
    learner = build_learner(learner) if isinstance(learner, str) else learner
    name = learner_name(type(learner))
    switches = [key for key in settings_of(learner) if key.rpartition(".")[2] == "transductive"]
    learner = reconfigure(learner, dict.fromkeys(switches, False), name)
    if learner.transductive:
        raise InputError(f"{name} must see its queries while it fits, so it makes no model; choose another learner")
    return learner


def fitted_copy(learner: Learner, dataset: Dataset, progress: Callable[[int, int], None] | None) -> Learner:
    copy = inductive(learner)
    try:
        copy.set_up()
        copy.fit(Task.of(dataset, progress=progress or ignore))
    except Unsupported as reason:
        raise InputError(f"{learner_name(type(learner))} declines {dataset.name}: {reason}") from reason
    return copy


def with_all_rows(dataset: Dataset) -> Dataset:
    """Add the test rows to the training rows. A vocabulary is learnt again, from all the texts."""
    train, test = dataset.train, dataset.test
    test_labels = test.labels if dataset.known is None else test.labels + dataset.known
    labels = sparse.vstack([train.labels, test_labels])
    texts = None if train.texts is None or test.texts is None else [*train.texts, *test.texts]
    if dataset.featuriser is not None and sparse.issparse(train.features):
        features = empty(labels.shape[0], 0)
    else:
        stack = sparse.vstack if sparse.issparse(train.features) else np.vstack
        features = stack([train.features, test.features])
    rows = Rows(features, labels, texts)
    # A data set needs a test row, though nothing will look at it.
    whole = replace(
        dataset,
        train=rows,
        test=rows.take(slice(1)),
        excluded=None,
        known=None,
        split_keys=None,
        test_groups=None,
        validation=None,
    )
    if features.shape[1] == train.features.shape[1]:
        return whole
    return replace(load_dataset(replace(whole, featuriser=None)), read_options=dataset.read_options)
