"""From a table's numeric and category columns to features."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from xbench.errors import InputError

NUMERIC, CATEGORY = "numeric:", "category:"
"""The prefixes under which `Rows.columns` holds a table's columns: floats with NaN for a gap, and strings."""
_QUANTILES = 101


def feature_columns(columns: Mapping[str, Any]) -> list[str]:
    return sorted(name for name in columns if name.startswith((NUMERIC, CATEGORY)))


@dataclass(frozen=True, eq=False)
class ColumnEncoder:
    """A number becomes its quantile among the training rows, from -1 to 1, and a category becomes a 1 in its column.

    Quantiles keep an outlier or a large unit from outweighing the text. For the same reason all values are divided by
    the square root of the number of columns, which bounds a row's length by 1, the length of its text's features.
    """

    numeric: Mapping[str, Mapping[str, list[float]]]
    """For each column, increasing `values` and the `levels` that they map to."""
    categories: Mapping[str, list[str]]

    @classmethod
    def fit(cls, columns: Mapping[str, NDArray[Any]]) -> Self:
        names = feature_columns(columns)
        numeric = {name: _quantiles(columns[name]) for name in names if name.startswith(NUMERIC)}
        categories = {name: sorted(set(columns[name].tolist()) - {""}) for name in names if name not in numeric}
        return cls(numeric, categories)

    @property
    def names(self) -> list[str]:
        return [*self.numeric, *self.categories]

    @property
    def sources(self) -> list[str]:
        """The table's column that each feature is made from."""
        widths = dict.fromkeys(self.numeric, 2) | {name: len(values) for name, values in self.categories.items()}
        return [name.partition(":")[2] for name, width in widths.items() for _ in range(width)]

    def transform(self, columns: Mapping[str, NDArray[Any]]) -> csr_array:
        """A numeric column gives two features, the second of which marks a gap. An unseen category gives none."""
        if missing := [name.partition(":")[2] for name in self.names if name not in columns]:
            raise InputError(f"the model also reads the columns {', '.join(missing)}; give a table that has them")
        places, values, width = [], [], 0
        for name, scale in self.numeric.items():
            is_gap = np.isnan(columns[name])
            places.append(width + is_gap)
            values.append(np.where(is_gap, 1, np.interp(columns[name], scale["values"], scale["levels"])))
            width += 2
        for name, place_of in self._places.items():
            found = np.array([place_of.get(value, -1) for value in columns[name].tolist()], np.int64)
            places.append(width + found)
            values.append(found >= 0)
            width += len(place_of)
        scaled = (np.array(values, np.float64) / np.sqrt(len(values))).astype(np.float32)
        column, row = np.nonzero(scaled)
        return csr_array((scaled[column, row], (row, np.array(places)[column, row])), shape=(scaled.shape[1], width))

    @cached_property
    def _places(self) -> dict[str, dict[str, int]]:
        return {name: {value: at for at, value in enumerate(values)} for name, values in self.categories.items()}


def _quantiles(numbers: NDArray[np.float64]) -> dict[str, list[float]]:
    """A value that fills several quantiles maps to the middle of them."""
    present = numbers[~np.isnan(numbers)]
    if not len(present):
        return {"values": [0.0], "levels": [0.0]}
    quantiles = np.quantile(present, np.linspace(0, 1, _QUANTILES))
    values, first, counts = np.unique(quantiles, return_index=True, return_counts=True)
    levels = (2 * first + counts - 1) / (_QUANTILES - 1) - 1
    return {"values": values.tolist(), "levels": levels.tolist()}
