"""From texts to features. A featuriser is saved as JSON and arrays, so that new texts get the same columns."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from xbench.errors import InputError
from xbench.matrices import as_csr, empty
from xbench.storage.atomic import read_versioned, write_json
from xbench.storage.serialize import READ_ERRORS, load_arrays, save_arrays

FORMAT, VERSION = "xbench-featuriser", 1
MAX_WORDS = 500_000
# With fewer texts than this, even a word that occurs once is worth a column.
_FEW_TEXTS = 1000

# Saved models depend on these patterns: a change to one needs a new VERSION.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, Japanese and Chinese
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # vowel signs, which \w leaves out
_ASCII_WORD = re.compile(r"[a-z0-9]+(?:\+\+|#)?")
_WORD = re.compile(rf"(?:[^\W_{_UNSPACED}]|[{_MARKS}])+(?:\+\+|#)?")
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")


def words(text: str) -> list[str]:
    """Runs of letters and digits, in lower case. A script with no spaces gives its characters and their pairs."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    text = unicodedata.normalize("NFKC", text).casefold()
    runs = _UNSPACED_RUN.findall(text)
    return _WORD.findall(text) + [run[at : at + n] for run in runs for n in (1, 2) for at in range(len(run) - n + 1)]


@dataclass(frozen=True, eq=False)
class TfIdf:
    """(1 + ln count) × idf for each word of the vocabulary, with each row scaled to unit length."""

    vocabulary: Sequence[str]
    idf: NDArray[np.float32]

    @classmethod
    def fit(cls, texts: Sequence[str], keep_rare: bool = False) -> tuple[Self, csr_array]:
        """Return the fitted featuriser, and the features of these texts."""
        from sklearn.feature_extraction.text import CountVectorizer

        if not any(map(words, texts)):
            raise InputError("the training texts hold no words; name the columns of text with --text-columns")
        counter = CountVectorizer(analyzer=words, dtype=np.float32)
        counts = counter.fit_transform(texts)
        frequency = np.bincount(counts.indices, minlength=counts.shape[1])
        least = 1 if keep_rare or len(texts) < _FEW_TEXTS else min(2, frequency.max())
        commonest = np.argsort(-frequency, kind="stable")[:MAX_WORDS]
        kept = np.sort(commonest[frequency[commonest] >= least])
        idf = 1 + np.log((1 + len(texts)) / (1 + frequency[kept]))
        fitted = cls(counter.get_feature_names_out()[kept].tolist(), idf.astype(np.float32))
        return fitted, fitted._weighted(counts[:, kept])

    def transform(self, texts: Sequence[str]) -> csr_array:
        return self._weighted(self._counter.transform(texts)) if len(texts) else empty(0, len(self.vocabulary))

    def save(self, folder: Path) -> None:
        save_arrays(folder / "featuriser.npz", {"idf": self.idf})
        _write_header(folder, kind="tf-idf", vocabulary=list(self.vocabulary))

    @cached_property
    def _counter(self) -> Any:
        from sklearn.feature_extraction.text import CountVectorizer

        return CountVectorizer(analyzer=words, vocabulary=self.vocabulary, dtype=np.float32)

    def _weighted(self, counts: Any) -> csr_array:
        matrix = as_csr(counts, "the counts of words")
        matrix.data = ((1 + np.log(matrix.data, dtype=np.float64)) * self.idf[matrix.indices]).astype(np.float32)
        return unit_rows(matrix)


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


def load_featuriser(folder: Path) -> TfIdf | Embeddings:
    """Load the featuriser that `save` wrote in the folder."""
    header = read_versioned(folder / "featuriser.json", FORMAT, VERSION)
    try:
        if header["kind"] == "embeddings":
            return Embeddings(str(header["model"]))
        idf = load_arrays(folder / "featuriser.npz")["idf"]
        return TfIdf(header["vocabulary"], idf.reshape(len(header["vocabulary"])))
    except READ_ERRORS as error:
        raise InputError(f"the featuriser in {folder} is damaged ({error!r}); restore it from a copy") from error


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
