"""From a name or a path to a `Dataset`, and from a file to rows to predict for."""

from xbench.loading.features import prepare_rows
from xbench.loading.named import load_dataset
from xbench.loading.new_rows import read_rows

__all__ = ["load_dataset", "prepare_rows", "read_rows"]
