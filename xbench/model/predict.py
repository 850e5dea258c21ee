"""From a person's input to a model's queries, and from its ranking to label names."""

import difflib
import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from xbench import protocol
from xbench.data import prepare_rows
from xbench.dataset import Rows
from xbench.errors import InputError
from xbench.learner import Learner
from xbench.matrices import as_features, as_labels, empty
from xbench.ranking import PAD, Ranking
from xbench.registry.discovery import learner_name
from xbench.scoring import MAX_DEPTH

if TYPE_CHECKING:
    from xbench.model import Model

Known: TypeAlias = Iterable[Iterable[str | int]] | sparse.sparray | sparse.spmatrix

logger = logging.getLogger(__name__)


def queries_for(model: "Model", inputs: Any, known: Known | None) -> Rows:
    """Rows ready to rank, from texts, a matrix of features or nothing, and from the labels known for each."""
    size = model.label_space.size
    labels = None if known is None else known_matrix(model, known)
    if inputs is None:
        if labels is None:
            raise InputError("there is nothing to predict from; give texts, features or known labels")
        count = labels.shape[0]
        return Rows(empty(count, model.features), labels, [""] * count if model.learner.needs_text else None)
    texts = texts_in(inputs)
    features = as_features(inputs) if texts is None else empty(len(texts), 0)
    count, width = features.shape
    if labels is not None and labels.shape[0] != count:
        raise InputError(f"there are {count} rows but known labels for {labels.shape[0]}; give a list for each row")
    if texts is None and width != model.features:
        raise InputError(f"the rows have {width:,} features, but the model was trained on {model.features:,}")
    if texts and model.featuriser is None and not model.learner.needs_text:
        wanted = f"rows of {model.features:,} features" if model.features else "known labels"
        raise InputError(f"the model was not trained on texts, so it cannot read them; give it {wanted}")
    if model.featuriser is None and texts is not None:
        features = empty(count, model.features)
    rows = Rows(features, empty(count, size) if labels is None else labels, texts)
    return prepare_rows(rows, model.featuriser, model.read_options) if count else rows


def texts_in(inputs: Any) -> list[str] | None:
    """The texts, if that is what the input is: one text, or a list, array or column of them."""
    if isinstance(inputs, str):
        return [inputs]
    if hasattr(inputs, "columns") and any(isinstance(cell, str) for cell in _first_row(inputs)):
        if len(inputs.columns) > 1:
            raise InputError(f"the table has {len(inputs.columns)} columns; give its texts alone, as in table['text']")
        inputs = np.asarray(inputs)[:, 0]
    if sparse.issparse(inputs) or getattr(inputs, "ndim", 1) != 1 or not isinstance(inputs, Iterable):
        return None
    items = list(inputs)
    strays = [row for row, item in enumerate(items) if not isinstance(item, str)]
    if 0 < len(strays) < len(items):
        raise InputError(f"row {strays[0]} is {items[strays[0]]!r:.40}, not a text; write '' for a row that has none")
    return None if strays else items


def _first_row(table: Any) -> Iterable[Any]:
    """Cut before it is converted, as a table of features may be large."""
    return np.asarray(getattr(table, "iloc", table)[:1]).flat


def known_matrix(model: "Model", known: Known) -> csr_array:
    size = model.label_space.size
    if sparse.issparse(known):
        matrix = as_labels(known, "the known labels")
        if matrix.shape[1] != size:
            raise InputError(f"the known labels have {matrix.shape[1]:,} columns, but the model has {size:,} labels")
        return matrix
    if isinstance(known, np.ndarray) and known.ndim == 2 and known.dtype.kind in "biuf":
        raise InputError("an array of known labels could hold ids or flags; give lists of names, or a sparse matrix")
    rows = [_label_ids(row, model) for row in known]
    starts = np.cumsum([0, *map(len, rows)])
    labels = np.array([label for row in rows for label in row], np.int32)
    return as_labels(csr_array((np.ones(len(labels)), labels, starts), shape=(len(rows), size)))


def predictions(model: "Model", queries: Rows, k: int) -> list[list[tuple[str, float]]]:
    ranking, names = rank_new_labels(model.learner, queries, k), model.label_names
    if not model.learner.needs_text and (blind := _rows_without_evidence(queries)):
        logger.warning("%d of %d rows have no feature or label that the model knows", blind, len(queries))
    return [
        [(names[label], score) for label, score in zip(labels, scores, strict=True) if label != PAD]
        for labels, scores in zip(ranking.labels.tolist(), ranking.scores.tolist(), strict=True)
    ]


def rank_new_labels(learner: Learner, queries: Rows, k: int) -> Ranking:
    """The k best labels of each query that are not among its known ones."""
    if not 1 <= k <= MAX_DEPTH:
        raise InputError(f"k must be from 1 to {MAX_DEPTH:,}, not {k}")
    return protocol.rank_in_batches(learner.rank, queries, queries.labels, k, learner_name(type(learner)))


def _rows_without_evidence(queries: Rows) -> int:
    return int((((queries.features != 0).sum(axis=1) == 0) & (np.diff(queries.labels.indptr) == 0)).sum())


def _label_ids(row: Any, model: "Model") -> list[int]:
    if isinstance(row, str) or not isinstance(row, Iterable):
        raise InputError(f"known labels need a list for each row, as in [[{row!r}], []]")
    return [_label_id(str(name), model) for name in row]


def _label_id(name: str, model: "Model") -> int:
    if (label := model._label_index.find(name)) is not None:
        return label
    close = difflib.get_close_matches(name, set(model.label_names) - {name}, n=1)
    mend = f"did you mean '{close[0]}'?" if close else "leave it out"
    raise InputError(f"'{name}' is not the name of exactly one of the model's labels; {mend}")
