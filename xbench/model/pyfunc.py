"""What `mlflow.pyfunc.load_model` calls. Saved models name this module, so it must never move."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException

from xbench.errors import InputError
from xbench.model import Model, load_model
from xbench.model.mlflow_files import KNOWN_COLUMN

# The server answers requests in threads, and a learner need not be thread-safe.
_predicting = threading.Lock()


@dataclass(frozen=True)
class _PyfuncModel:
    model: Model

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Return a row for each row of the input, with a list of `labels` and a list of their `scores`."""
        inputs, known = model_input, None
        if isinstance(inputs, pd.DataFrame) and KNOWN_COLUMN in inputs:
            known = [self._labels_in(cell) for cell in inputs[KNOWN_COLUMN]]
            inputs = inputs.drop(columns=KNOWN_COLUMN) if inputs.shape[1] > 1 else None
        try:
            with _predicting:
                rows = self.model.predict(inputs, known, (params or {}).get("k"))
        except InputError as error:  # so that the server answers 400 with the message, and no traceback
            raise MlflowException.invalid_parameter_value(str(error)) from error
        columns = {
            "labels": [[label for label, _ in row] for row in rows],
            "scores": [[score for _, score in row] for row in rows],
        }
        return pd.DataFrame(columns, index=getattr(model_input, "index", None))

    def get_raw_model(self) -> Model:
        return self.model

    def _labels_in(self, cell: Any) -> list[Any]:
        if pd.api.types.is_list_like(cell):
            return list(cell)
        return [] if pd.isna(cell) else self.model._predictor.split_names(str(cell))


def _load_pyfunc(path: str) -> _PyfuncModel:
    return _PyfuncModel(load_model(path))
