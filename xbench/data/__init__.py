"""From a name or a path to a `Dataset`, and from a file to rows to predict for."""

from xbench.data.features import prepare_rows
from xbench.data.load import load_dataset
from xbench.data.prediction_inputs import read_rows

__all__ = ["load_dataset", "prepare_rows", "read_rows"]
