"""Reading another tool's predictions as a rows × labels matrix, in which a label that was not scored is not stored."""

import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array

from xbench.dataset import LabelSpace
from xbench.errors import InputError
from xbench.external.read_text import LabelsAre, Row, read_text_scores, scores_of_rows
from xbench.matrices import entry_rows
from xbench.ranking import PAD
from xbench.storage.streams import check_size, open_data, open_text

_DAMAGE = (ValueError, KeyError, TypeError, EOFError, IndexError, NotImplementedError, MemoryError, zipfile.BadZipFile)


def read_scores(
    path: Path, rows: int, space: LabelSpace, labels_are: LabelsAre | None = None, encoding: str | None = None
) -> csr_array:
    """Read predictions as text, npz or npy, whichever the file's contents show. docs/data.md lists the forms."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the file of predictions in it")
    if not path.exists():
        raise InputError(f"there is no file {path}; check the path")
    with open_data(path) as file:
        if not file.peek().startswith((b"PK\x03\x04", b"\x93NUMPY")):
            return _checked(read_text_scores(open_text(path, encoding, file), path, rows, space, labels_are), path)
        contents = io.BytesIO(file.read())
    try:
        scores = _read_arrays(contents, path, rows, space, labels_are)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path} holds no scores ({error}); write them with scipy.sparse.save_npz") from error
    return _checked(scores, path)


def _read_arrays(contents: io.BytesIO, path: Path, rows: int, space: LabelSpace, kind: LabelsAre | None) -> csr_array:
    shape = (rows, space.size)
    arrays = np.load(contents, allow_pickle=False)
    if isinstance(arrays, np.ndarray):
        return _from_array(arrays, path, rows, space, kind)
    check_size(path, sum(member.file_size for member in arrays.zip.infolist()), contents.getbuffer().nbytes)
    if "format" in arrays:
        _check_shape(tuple(arrays["shape"].tolist()), shape, path)
        contents.seek(0)
        return _from_sparse(sparse.load_npz(contents))
    if "labels" in arrays and "scores" in arrays:
        return _from_top(arrays["labels"], arrays["scores"], path, shape)
    if len(arrays) != 1:
        raise ValueError(f"its arrays are {', '.join(arrays) or 'none'}")
    return _from_array(arrays[arrays.files[0]], path, rows, space, kind)


def _from_array(array: NDArray[Any], path: Path, rows: int, space: LabelSpace, kind: LabelsAre | None) -> csr_array:
    """A lone array holds every label's score, or else each row's best labels in order, as ids or names."""
    is_whole = array.dtype.kind in "iu"
    is_full = array.shape in ((rows, space.size), (space.size, rows))
    if not (array.dtype.kind == "U" or (is_whole and (kind or not is_full))):
        if is_whole and array.shape[1] == space.size > 2 and (np.sort(array) == np.arange(space.size)).all():
            raise InputError(f"{path} may hold scores or ranked ids; give --labels-are ids, or save scores as floats")
        return _from_dense(array, path, (rows, space.size))
    if array.ndim not in (1, 2):
        raise ValueError(f"it has {array.ndim} dimensions")
    padding = str(PAD) if is_whole else ""
    ranked = ([label for label in map(str, row) if label != padding] for row in array.reshape(len(array), -1).tolist())
    parsed = (Row(number, labels, range(len(labels), 0, -1)) for number, labels in enumerate(ranked, 1))
    return scores_of_rows(parsed, path, rows, space, kind)


def _from_sparse(matrix: Any) -> csr_array:
    if hasattr(matrix, "check_format"):
        matrix.check_format()  # SciPy trusts stored indices
    # Through COO, by hand, since SciPy's own conversions would add up a repeated label's scores.
    entries = matrix.tocoo()
    order = np.argsort(entries.row, kind="stable")
    starts = np.searchsorted(entries.row[order], np.arange(matrix.shape[0] + 1))
    return csr_array((_real(entries.data[order]), entries.col[order], starts), shape=matrix.shape)


def _from_dense(scores: NDArray[Any], path: Path, shape: tuple[int, int]) -> csr_array:
    _check_shape(scores.shape, shape, path)
    return _from_top(np.broadcast_to(np.arange(shape[1], dtype=np.int32), shape), scores, path, shape)


def _from_top(labels: NDArray[Any], scores: NDArray[Any], path: Path, shape: tuple[int, int]) -> csr_array:
    if labels.ndim != 2 or labels.shape != scores.shape or labels.dtype.kind not in "iu":
        raise InputError(f"{path}: `labels` must be whole numbers of the shape of `scores`, rows × k")
    _check_shape((len(labels), shape[1]), shape, path)
    outside = (labels < PAD) | (labels >= shape[1])
    if outside.any():
        row = outside.any(axis=1).argmax()
        raise InputError(f"{path}: row {row} has a label id outside 0 to {shape[1] - 1}; count from 0, and pad with -1")
    ranked = labels != PAD
    return csr_array((_real(scores[ranked]), labels[ranked], np.append(0, ranked.sum(axis=1).cumsum())), shape=shape)


def _real(scores: NDArray[Any]) -> NDArray[np.float64]:
    return scores.astype(np.float64, casting="same_kind")


def _check_shape(found: tuple[int, ...], expected: tuple[int, int], path: Path) -> None:
    if found != expected:
        advice = "transpose them" if found[::-1] == expected else "check that they were made for these rows and labels"
        raise InputError(f"{path} has scores of the shape {found}, not {expected}, rows × labels; {advice}")


def _checked(scores: csr_array, path: Path) -> csr_array:
    scores.sort_indices()
    rows = entry_rows(scores)
    repeats = np.append(False, (np.diff(scores.indices) == 0) & (np.diff(rows) == 0))
    problems = {
        "repeats label {}; score each once": repeats,
        "scores label {} NaN; leave it out": np.isnan(scores.data),
    }
    for problem, entries in problems.items():
        if entries.any():
            first = entries.argmax()
            raise InputError(f"{path}: row {rows[first]}, counting from 0, {problem.format(scores.indices[first])}")
    return scores
