"""From texts to features. A featuriser is saved as JSON and arrays, so that new texts get the same columns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array

from xbench.data.columns import ColumnEncoder
from xbench.data.words import count_words, split_words
from xbench.errors import InputError
from xbench.matrices import empty, keep_entries
from xbench.storage.atomic import read_versioned, write_json
from xbench.storage.serialize import READ_ERRORS, load_arrays, save_arrays

FORMAT, VERSION = "xbench-featuriser", 1
MAX_WORDS = 500_000
# With fewer texts than this, even a word that occurs once is worth a column.
_FEW_TEXTS = 1000


@dataclass(frozen=True, eq=False)
class TfIdf:
    """(1 + ln count) × idf for each word of the vocabulary, with each row scaled to unit length."""

    vocabulary: Sequence[str]
    idf: NDArray[np.float32]

    @classmethod
    def fit(cls, texts: Sequence[str], keep_rare: bool = False) -> tuple[Self, csr_array]:
        """Return the fitted featuriser, and the features of these texts."""
        if not any(map(split_words, texts)):
            raise InputError("the training texts hold no words; name the columns of text with --text-columns")
        found, counts = count_words(texts)
        frequency = np.bincount(counts.indices, minlength=len(found))
        least = 1 if keep_rare or len(texts) < _FEW_TEXTS else min(2, frequency.max())
        alphabetical = np.array(sorted(np.flatnonzero(frequency >= least).tolist(), key=found.__getitem__))
        commonest = np.argsort(-frequency[alphabetical], kind="stable")[:MAX_WORDS]
        kept = alphabetical[np.sort(commonest)]
        idf = 1 + np.log((1 + len(texts)) / (1 + frequency[kept]))
        fitted = cls([found[word] for word in kept.tolist()], idf.astype(np.float32))
        columns = np.full(len(found), -1, np.int32)
        columns[kept] = np.arange(len(kept))
        return fitted, fitted._from_counts(counts, columns)

    def transform(self, texts: Sequence[str]) -> csr_array:
        if len(texts) <= 1:
            return self._transform_one(texts[0]) if len(texts) else empty(0, len(self.vocabulary))
        found, counts = count_words(texts)
        return self._from_counts(counts, np.array([self._column_of.get(word, -1) for word in found], np.int32))

    def save(self, folder: Path) -> None:
        save_arrays(folder / "featuriser.npz", {"idf": self.idf})
        _write_header(folder, kind="tf-idf", vocabulary=list(self.vocabulary))

    @cached_property
    def _column_of(self) -> dict[str, int]:
        return {word: column for column, word in enumerate(self.vocabulary)}

    def _from_counts(self, counts: csr_array, column_of: NDArray[np.int32]) -> csr_array:
        """`column_of` gives each counted word's place in the vocabulary, or -1."""
        known = keep_entries(counts, (column_of >= 0)[counts.indices])
        shape = (counts.shape[0], len(self.vocabulary))
        # Transposing twice sorts each row's indices, in linear time.
        matrix = csr_array((known.data, column_of[known.indices], known.indptr), shape=shape).tocsc().tocsr()
        matrix.data = self._weights(matrix.data, matrix.indices)
        return unit_rows(matrix)

    def _transform_one(self, text: str) -> csr_array:
        """The same result without the fixed costs of Arrow and SciPy, which dominate a served prediction."""
        counts = Counter(map(self._column_of.get, split_words(text)))
        columns = sorted(column for column in counts if column is not None)
        indices = np.array(columns, np.int32)
        weights = self._weights(np.array([counts[column] for column in columns], np.float32), indices)
        values = weights / np.sqrt(np.square(weights, dtype=np.float64).sum(keepdims=True))
        starts = np.array([0, len(columns)], np.int32)
        return csr_array((values.astype(np.float32), indices, starts), shape=(1, len(self.vocabulary)))

    def _weights(self, counts: NDArray[np.float32], columns: NDArray[np.int32]) -> NDArray[np.float32]:
        return ((1 + np.log(counts, dtype=np.float64)) * self.idf[columns]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Embeddings:
    """Dense rows of unit length from a sentence-transformer. Only its name is saved."""

    model: str

    def transform(self, texts: Sequence[str]) -> NDArray[np.float32]:
        vectors = self._encoder.encode(list(texts) or [""], normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vectors, np.float32)[: len(texts)]

    def save(self, folder: Path) -> None:
        _write_header(folder, kind="embeddings", model=self.model)

    @cached_property
    def _encoder(self) -> Any:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError:
            raise InputError("embeddings need an extra; run: pip install 'xbench-xmc[embeddings]'") from None
        try:
            # Weights in PyTorch's own format are pickles.
            return SentenceTransformer(self.model, trust_remote_code=False, model_kwargs={"use_safetensors": True})
        except (OSError, ValueError) as error:
            raise InputError(
                f"the sentence-transformer '{self.model}' cannot be loaded ({str(error).strip().splitlines()[0]}); "
                "give the name or the folder of a model with safetensors weights, such as all-MiniLM-L6-v2"
            ) from error


@dataclass(frozen=True, eq=False)
class TextAndColumns:
    """The features of a row's text, if it has one, followed by those of its numeric and category columns."""

    text: TfIdf | Embeddings | None
    columns: ColumnEncoder

    def transform(self, texts: Sequence[str], columns: Mapping[str, NDArray[Any]] | None = None) -> Any:
        of_columns = self.columns.transform(columns or {})
        return side_by_side(self.text.transform(texts) if self.text else None, of_columns)

    def save(self, folder: Path) -> None:
        if self.text:
            (folder / "text").mkdir(exist_ok=True)
            self.text.save(folder / "text")
        encoding = {"numeric": self.columns.numeric, "categories": self.columns.categories}
        _write_header(folder, kind="text-and-columns", has_text=bool(self.text), **encoding)


def load_featuriser(folder: Path) -> Any:
    """Load the featuriser that `save` wrote in the folder."""
    header = read_versioned(folder / "featuriser.json", FORMAT, VERSION)
    try:
        if header["kind"] == "embeddings":
            return Embeddings(str(header["model"]))
        if header["kind"] == "text-and-columns":
            text = load_featuriser(folder / "text") if header["has_text"] else None
            return TextAndColumns(text, ColumnEncoder(header["numeric"], header["categories"]))
        idf = load_arrays(folder / "featuriser.npz")["idf"]
        return TfIdf(header["vocabulary"], idf.reshape(len(header["vocabulary"])))
    except InputError:
        raise
    except READ_ERRORS as error:
        raise InputError(f"the featuriser in {folder} is damaged ({error!r}); restore it from a copy") from error


def side_by_side(text: Any, columns: csr_array) -> Any:
    """Join the features of texts, if there are any, to those of columns. Dense ones stay dense."""
    if text is None:
        return columns
    return sparse.hstack([text, columns], "csr") if sparse.issparse(text) else np.hstack([text, columns.toarray()])


def unit_rows(features: Any) -> Any:
    """Sparse or dense rows scaled to unit length. An empty row stays empty."""
    if not isinstance(features, csr_array):
        lengths = np.linalg.norm(features.astype(np.float64), axis=1, keepdims=True)
        return (features / np.where(lengths > 0, lengths, 1)).astype(np.float32)
    parts = (features.indices, features.indptr)
    squares = csr_array((np.square(features.data, dtype=np.float64), *parts), shape=features.shape)
    values = features.data / np.repeat(np.sqrt(squares.sum(axis=1)), np.diff(features.indptr))
    return csr_array((values.astype(np.float32), *parts), shape=features.shape)


def _write_header(folder: Path, **fields: Any) -> None:
    write_json(folder / "featuriser.json", {"format": FORMAT, "version": VERSION, **fields})
