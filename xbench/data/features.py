"""What the loader does for every format and source: features from texts, and rows of unit length."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from xbench.data.featurisers import Embeddings, TfIdf, unit_rows
from xbench.dataset import Dataset, Featuriser, LabelSpace, Rows
from xbench.errors import InputError
from xbench.sources import ReadOptions

log = logging.getLogger(__name__)


def needs_featurising(dataset: Dataset, options: ReadOptions) -> bool:
    if dataset.train.texts is not None and dataset.test.texts is not None:
        return bool(options.embeddings) or not dataset.train.features.shape[1]
    if options.embeddings:
        raise InputError(f"{dataset.name} has no texts to embed; leave out --embeddings")
    return False


def with_features(dataset: Dataset, options: ReadOptions) -> Dataset:
    if needs_featurising(dataset, options):
        dataset = _featurised(dataset, options.embeddings)
    elif options.label_file:
        dataset = replace(dataset, label_space=_with_label_features(dataset.label_space, None))
    if options.scale_rows:
        resolved = {**dataset.read_options, "scale_rows": True}
        dataset = replace(dataset, train=_scaled(dataset.train), test=_scaled(dataset.test), read_options=resolved)
    return dataset


def prepare_rows(rows: Rows, featuriser: Featuriser | None, trained_with: Mapping[str, Any]) -> Rows:
    """New rows, with the features that a data set with this featuriser and these `read_options` would give them."""
    if featuriser is not None and rows.texts is not None and not rows.features.shape[1]:
        rows = _with(rows, featuriser.transform(rows.texts))
    return _scaled(rows) if trained_with.get("scale_rows") else rows


def _featurised(dataset: Dataset, model: str | None) -> Dataset:
    texts, test_texts = dataset.train.texts or (), dataset.test.texts or ()
    featuriser: Featuriser
    features: Any
    if model:
        log.info("%s: features are the embeddings of %s", dataset.name, model)
        # By its full path, so that a saved model finds a local one from any folder.
        featuriser = embeddings = Embeddings(str(Path(model).resolve()) if Path(model).is_dir() else model)
        features = embeddings.transform(texts)
    else:
        embeddings = None
        featuriser, features = TfIdf.fit(texts)
    return replace(
        dataset,
        train=_with(dataset.train, features),
        test=_with(dataset.test, featuriser.transform(test_texts)),
        label_space=_with_label_features(dataset.label_space, embeddings),
        featuriser=featuriser,
    )


def _with_label_features(space: LabelSpace, embeddings: Embeddings | None) -> LabelSpace:
    """The labels get their own TF-IDF vocabulary, as the words of a name need not occur in any row's text."""
    texts = _descriptions(space) if space.features is None else None
    if not texts:
        return space
    features: Any = embeddings.transform(texts) if embeddings else TfIdf.fit(texts, keep_rare=True)[1]
    return replace(space, features=features)


def _descriptions(space: LabelSpace) -> Sequence[str] | None:
    """Each label's name and text, unless they are only numbers, which make useless features."""
    parts = [part for part in (space.names, space.texts) if part is not None]
    texts = [" ".join(pieces) for pieces in zip(*parts, strict=True)]
    return texts if any(letter.isalpha() for text in texts for letter in text) else None


def _scaled(rows: Rows) -> Rows:
    return _with(rows, unit_rows(rows.features))


def _with(rows: Rows, features: Any) -> Rows:
    return replace(rows, features=features)
