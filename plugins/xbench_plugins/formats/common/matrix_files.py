"""Reading a matrix that SciPy or NumPy saved, without trusting the file."""

import io
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import xbench
from xbench_plugins.formats.common.file_names import plain_name
from xbench_plugins.formats.common.limits import check_limit
from xbench_plugins.formats.common.text import first_bytes


def read_matrix(path: Path, columns: str) -> Any:
    """A sparse or dense matrix, whose `columns` are "features" or "labels"."""
    source: Path | io.BytesIO = path
    is_npz = first_bytes(path).startswith(b"PK")
    if plain_name(path) != path.name.lower():
        with xbench.Format.open(path) as file:
            source = io.BytesIO(file.read())
    try:
        matrix = _from_npz(source, path) if is_npz else np.load(source, allow_pickle=False)
        if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
            raise ValueError(f"it has {matrix.ndim} dimensions, of {matrix.dtype}")
        check_limit(matrix.shape[0], "rows", path)
        check_limit(matrix.shape[1], columns, path)
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)  # converting one whose indices are wrong could crash
    except xbench.InputError:
        raise
    except (ValueError, TypeError, KeyError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        cause = "it holds pickled objects, which are never loaded" if "pickle" in str(error) else error
        raise xbench.InputError(
            f"{path} is not a matrix of numbers ({cause}); save it with scipy.sparse.save_npz or numpy.save"
        ) from error
    return matrix


def _from_npz(source: Path | io.BytesIO, path: Path) -> Any:
    with np.load(source, allow_pickle=False) as arrays:
        xbench.Format.check_size(path, sum(member.file_size for member in arrays.zip.infolist()), path.stat().st_size)
        if len(arrays.files) == 1:
            return np.asarray(arrays[arrays.files[0]])
    if isinstance(source, io.BytesIO):
        source.seek(0)
    return sparse.load_npz(source)
